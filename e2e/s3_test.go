package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const (
	key      = "app/terraform.tfstate"
	source   = "s3://" + bucket
	keyState = source + "/" + key
)

const lockfile = "use_lockfile = true"

// s3Backend takes its DynamoDB endpoint, if it needs one, from the environment.
func s3Backend(server *testlab.Server, bucket, locking string) []byte {
	return fmt.Appendf(nil, `terraform {
  backend "s3" {
    bucket                      = %q
    key                         = %q
    region                      = %q
    endpoints                   = { s3 = %q }
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
    skip_region_validation      = true
    %s
  }
}
`, bucket, key, testlab.Region, server.Endpoint, locking)
}

func TestAppliesOnMinIO(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			l := newLab(t, tool, "minio")
			server := l.minio()
			l = l.with(server.Env()...)
			l.write("backend.tf", s3Backend(server, bucket, lockfile))
			l.run(tool, "init")
			apply := func(n int) {
				l.write("main.tf", resources(n))
				l.run(tool, "apply", "-auto-approve")
			}
			apply(1)
			l.run(tool, "workspace", "new", "blue")
			apply(2)
			blue := source + "/env:/blue/" + key

			// The environment names another endpoint, so only the directory vouches for this one.
			const elsewhere = "http://127.0.0.1:1"
			stranger := l.with("AWS_ENDPOINT_URL="+elsewhere, "AWS_ENDPOINT_URL_S3="+elsewhere)
			out, err := stranger.Command(t.Context(), binary, "snapshot", ".").CombinedOutput()
			if states := report[statusReport](l, "status").States; len(states) != 0 || !bytes.Contains(out, []byte("AWS_ENDPOINT_URL_S3")) {
				t.Errorf("an endpoint that nobody vouched for gave %v, with %v: %s", states, err, out)
			}
			l.run(binary, "snapshot", ".")
			if got, want := fmt.Sprint(report[statusReport](l, "status").States), fmt.Sprintf("[{%s} {%s}]", keyState, blue); got != want {
				t.Errorf("recorded %s, want %s", got, want)
			}

			// Only a notification can tell the daemon of this one.
			w := l.watch("--poll-interval=1h", source)
			apply(3)
			backendtest.Eventually(t, "the last apply, with its holder", func() bool {
				s := report[logReport](l, "log", blue).Snapshots[0]
				return s.Serial == 3 && s.Lock.Who != ""
			})
			must(t, w.Stop())
			for _, state := range []string{keyState, blue} {
				if lock := report[logReport](l, "log", state).Snapshots[0].Lock; lock.Operation != tfstate.OperationApply || !strings.Contains(lock.Who, "@") {
					t.Errorf("%s was last written under %+v, want an apply's lock", state, lock)
				}
			}
		})
	}
}

func holder(serial int) string { return fmt.Sprint("job-", serial) }

func (l lab) writeLocked(server *testlab.Server, first, last int) {
	for serial := first; serial <= last; serial++ {
		must(l.t, server.Put(l.t.Context(), bucket, key+".tflock", backendtest.LockInfo(holder(serial))))
		must(l.t, server.Put(l.t.Context(), bucket, key, backendtest.State(serial)))
		must(l.t, server.Delete(l.t.Context(), bucket, key+".tflock"))
	}
}

// wantWrites checks that the history is what writeLocked wrote, up to last. It
// returns how many of the writes name their holder.
func (l lab) wantWrites(last int) (attributed int) {
	l.t.Helper()
	snapshots := report[logReport](l, "log", keyState).Snapshots
	if len(snapshots) != last {
		l.t.Errorf("got %d snapshots, want %d", len(snapshots), last)
	}
	slices.Reverse(snapshots)
	for i, s := range snapshots {
		want := backendtest.State(i + 1)
		if s.SHA256 != digest(want) || i%100 == 0 && !bytes.Equal(l.run(binary, "export", s.ID), want) {
			l.t.Fatalf("snapshot %d is serial %d, or has other bytes", i+1, s.Serial)
		}
		// Where two holdings share a clock tick with the write, there is no answer.
		if s.Lock.Who == holder(i+1) {
			attributed++
		} else if s.Lock.Who != "" {
			l.t.Errorf("serial %d is blamed on %s", s.Serial, s.Lock.Who)
		}
	}
	l.t.Logf("%d of %d writes have their holder", attributed, last)
	l.run(binary, "verify")
	return attributed
}

func TestLongHistoryOnMinIO(t *testing.T) {
	l := newLab(t, "minio")
	server := l.minio()
	l = l.with(server.Env()...)
	caughtUp := func(n int) {
		backendtest.Eventually(t, fmt.Sprint(n, " snapshots"), func() bool { return len(report[logReport](l, "log", keyState).Snapshots) >= n })
	}

	l.writeLocked(server, 1, 200)
	w := l.watch(source)
	l.writeLocked(server, 201, 400)
	caughtUp(400)
	must(t, w.Stop())

	l.writeLocked(server, 401, 1150)
	w = l.watch(source)
	l.writeLocked(server, 1151, 1200)
	caughtUp(1200)
	must(t, w.Stop())
	attributed := l.wantWrites(1200)

	fresh := l.with("TFBLACKBOX_ARCHIVE=" + t.TempDir())
	fresh.run(binary, "snapshot", source)
	if atOnce := fresh.wantWrites(1200); attributed == 0 || atOnce != attributed {
		t.Errorf("the daemon found %d holders, and one pass over the same history %d", attributed, atOnce)
	}
}

func TestSeaweedFS(t *testing.T) {
	l := newLab(t, "weed")
	server := l.keep(l.aside().StartSeaweedFS(t.Context(), bucket))
	l = l.with(server.Env()...)
	problems := func() string {
		l.run(binary, "snapshot", source)
		return fmt.Sprint(report[statusReport](l, "status").Sources[0].Problems)
	}

	l.writeLocked(server, 1, 20)
	if got := problems(); got != "[]" {
		t.Errorf("a short history has problems: %s", got)
	}
	l.wantWrites(20)

	// Three entries each make this more than a page, which the server cannot list whole.
	l.writeLocked(server, 21, 400)
	if got, want := problems(), "[{incomplete-listing "+keyState+"}]"; got != want {
		t.Errorf("got problems %s, want %s", got, want)
	}
	if !bytes.Equal(l.run(binary, "export", keyState+"@latest"), backendtest.State(400)) {
		t.Error("the current version is not the newest snapshot")
	}
	log := report[logReport](l, "log", keyState)
	log.wantRisingSerials(t)
	t.Logf("recorded %d of 400 versions", len(log.Snapshots))
}
