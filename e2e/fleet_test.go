package e2e

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// gate returns another way to a server, which refuses writes of the state while shut.
func gate(t *testing.T, server *testlab.Server, shut *atomic.Bool) *testlab.Server {
	target, err := url.Parse(server.Endpoint)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if shut.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, key) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return &testlab.Server{Endpoint: front.URL}
}

func TestHistoryOutlivesItsRunners(t *testing.T) {
	l := newLab(t, "terraform", "tofu", "minio")
	server := l.minio()
	must(t, server.MakeBucket(t.Context(), "mirror"))
	var shut atomic.Bool
	front := gate(t, server, &shut)
	l = l.with(front.Env()...)
	identity := filepath.Join(t.TempDir(), "identity")
	recipient := strings.TrimSpace(string(l.run(binary, "mirror", "keygen", "-o", identity)))

	var errored []byte
	for i, job := range []struct{ actor, tool string }{{"first", "terraform"}, {"second", "tofu"}, {"third", "terraform"}} {
		machine := l.aside()
		runner := machine.in("checkout").as(job.actor).with("HOME="+machine.in("home").Dir, "TMPDIR="+machine.in("tmp").Dir,
			"TFBLACKBOX_MIRROR=s3://mirror/prod", "TFBLACKBOX_MIRROR_RECIPIENTS="+recipient)
		runner.write("backend.tf", s3Backend(front, bucket, lockfile))
		runner.write("main.tf", resources(i+1))
		runner.wrap(job.tool, "init")
		if shut.Store(job.actor == "third"); shut.Load() {
			runner.exits(1, "tfblackbox: rescued", binary, "run", "--", job.tool, "apply", "-auto-approve")
			errored = runner.read("errored.tfstate")
		} else {
			runner.wrap(job.tool, "apply", "-auto-approve")
		}
		if left := machine.run("find", ".", "-name", "*tfblackbox*"); len(left) > 0 {
			t.Errorf("the %s runner left %s", job.actor, left)
		}
		must(t, os.RemoveAll(machine.Dir))
	}
	shut.Store(false)

	// This machine has never read the bucket.
	l.run(binary, "mirror", "pull", "s3://mirror/prod", "--identity", identity)
	l.wantRuns(keyState, "1 first", "2 second")
	l.wantRuns("errored.tfstate", "3 third")
	if !bytes.Equal(l.run(binary, "export", "errored.tfstate"), errored) {
		t.Error("errored.tfstate did not arrive as it was")
	}
	l.fix(l.wantAlarms(audit.ErroredState)[0])
	l.wantAlarms()

	l.write("backend.tf", s3Backend(front, bucket, lockfile))
	l.write("main.tf", resources(3))
	l.run("terraform", "init")
	l.exits(0, "No changes", "terraform", "plan", "-detailed-exitcode", "-no-color")
	l.run(binary, "verify")
}
