package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfblackbox/tfblackbox/bench/workload"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestEveryVersionComesBack(t *testing.T) {
	random := make([]byte, 5<<20) // several chunks that do not compress
	must(rand.NewChaCha8([32]byte{}).Read(random))
	versions := slices.Collect(workload.Spec{Instances: 5, Serials: 520}.History(1)) // past a full copy
	versions = slices.Insert(versions, 10, []byte{}, versions[9][:500], random, random[1:], []byte(`{"version":5}`))

	l := newLab(t)
	var batch []snapshot.Version
	for i, data := range versions {
		batch = append(batch, l.version(data, i))
	}
	l.add(batch...)

	l = openLab(t, snapshot.Options{Dir: l.Dir()})
	snapshots, reader := l.history().Snapshots, l.NewReader()
	if len(snapshots) != len(versions) {
		t.Fatalf("got %d snapshots of %d", len(snapshots), len(versions))
	}
	for i, s := range snapshots {
		l.wantContent(reader, s, versions[i])
	}
	for n := range 40 {
		i := n * 211 % len(versions) // back and forth
		l.wantContent(reader, snapshots[i], versions[i])
	}
	var depth int
	if err := l.sql().QueryRow(`SELECT max(depth) FROM snapshots`).Scan(&depth); err != nil || depth != 500 {
		t.Errorf("the longest chain has %d deltas (%v)", depth, err)
	}
	if damage := l.damage(snapshot.VerifyOptions{}); damage != "" {
		t.Error(damage)
	}
}

func TestFilesArePrivateAndHoldNoClearText(t *testing.T) {
	const canary = "canary-1f9d0c7b"
	l := newLab(t)
	l.add(l.version(state(1, canary), 0), l.version([]byte("corrupt "+canary), 1))
	if info := must(os.Stat(l.Dir())); info.Mode().Perm() != 0o700 {
		t.Errorf("the directory has mode %v", info.Mode())
	}
	for _, file := range must(filepath.Glob(l.Dir() + "/*")) {
		if info := must(os.Stat(file)); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", file, info.Mode())
		}
		if bytes.Contains(must(os.ReadFile(file)), []byte(canary)) {
			t.Errorf("%s holds clear text", file)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	for name, tt := range map[string]struct {
		spoil func(l lab, opts *snapshot.Options)
		want  string
	}{
		"missing key": {func(l lab, _ *snapshot.Options) { must(0, os.Remove(filepath.Join(l.Dir(), "key"))) }, "is missing"},
		"wrong key":   {func(_ lab, opts *snapshot.Options) { opts.Key = strings.Repeat("x", 40) }, "not the one"},
		"short key":   {func(_ lab, opts *snapshot.Options) { opts.Key = "x" }, "fewer than 32"},
		"newer schema": {func(l lab, _ *snapshot.Options) {
			must(l.sql().Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (99, 1)`))
		}, "upgrade tfblackbox"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			opts := snapshot.Options{Dir: l.Dir(), Create: true}
			tt.spoil(l, &opts)
			for range 2 { // The first attempt must not paper over it.
				if _, err := snapshot.Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), tt.want) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	if _, err := snapshot.Open(t.Context(), snapshot.Options{Dir: t.TempDir()}); !errors.Is(err, snapshot.ErrNoArchive) {
		t.Errorf("with no archive, got %v", err)
	}
}

func TestMovedDirectoryOpens(t *testing.T) {
	l := newLab(t)
	l.add(l.version(state(1, "a"), 0))
	must(0, l.Close())
	moved := filepath.Join(t.TempDir(), "odd ?#% name")
	must(0, os.Rename(l.Dir(), moved))
	l = openLab(t, snapshot.Options{Dir: moved})
	l.wantContent(l.NewReader(), l.history().Snapshots[0], state(1, "a"))
}

func TestManyWritersCreateAndShareOneArchive(t *testing.T) {
	const writers, each = 6, 15
	dir := filepath.Join(t.TempDir(), "new")
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			l := openLab(t, snapshot.Options{Dir: dir, Create: true})
			for i := range each {
				l.add(l.version(state(w*each+i, "shared", fmt.Sprint(w, i)), w*each+i))
			}
		})
	}
	group.Wait()
	result := must(openLab(t, snapshot.Options{Dir: dir}).Verify(t.Context(), snapshot.VerifyOptions{}))
	if result.Snapshots != writers*each || len(result.Damage) > 0 {
		t.Errorf("got %+v", result)
	}
}

func TestFailedWriteLeavesNoTrace(t *testing.T) {
	l := newLab(t)
	l.add(l.version(state(1, "a"), 0))
	failure := errors.New("injected")
	err := l.Write(t.Context(), func(tx *snapshot.Tx) error {
		_, _, err := tx.Add(l.version(state(2, "a", "b"), 1))
		return errors.Join(err, failure)
	})
	if !errors.Is(err, failure) {
		t.Fatal(err)
	}
	l.add(l.version(state(3, "b", "c"), 2))
	if got := l.serials(); !slices.Equal(got, []int64{1, 3}) || l.damage(snapshot.VerifyOptions{}) != "" {
		t.Errorf("got serials %v, damage %q", got, l.damage(snapshot.VerifyOptions{}))
	}
}

func TestReserveStopsRecordingButNotExport(t *testing.T) {
	l := newLab(t)
	l.add(l.version(state(1, "a"), 0))
	l = openLab(t, snapshot.Options{Dir: l.Dir(), MinFree: math.MaxInt64})
	err := l.Write(t.Context(), func(tx *snapshot.Tx) error {
		_, _, err := tx.Add(l.version(state(2, "a"), 1))
		return err
	})
	if !errors.Is(err, snapshot.ErrLowSpace) {
		t.Errorf("got %v", err)
	}
	must(0, l.Log(t.Context(), snapshot.Event{Action: snapshot.Export}))
	if events := must(l.Events(t.Context())); len(events) != 1 || events[0].Who == "" {
		t.Errorf("got events %+v", events)
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	for name, tt := range map[string]struct {
		sql, want string
		quick     bool
	}{
		"flipped byte": {sql: `UPDATE chunks SET sealed = unhex(substr(hex(sealed), 1, 40) || iif(substr(hex(sealed), 41, 1) = '0', '1', '0') || substr(hex(sealed), 42)) WHERE id = 3`, want: "chunk 3"},
		"swapped contents": {
			sql: `UPDATE chunks SET id = -id WHERE id IN (2, 3); UPDATE chunks SET id = 5 + id WHERE id < 0`, want: "chunk 2",
		},
		"deleted content":  {`DELETE FROM chunks WHERE id = 2`, "lost stored content", true},
		"deleted snapshot": {`DELETE FROM snapshots WHERE seq = 2`, "snapshot of journal entry 2 is missing", true},
		"deleted entry":    {`DELETE FROM journal WHERE seq = 2`, "lost the entries between 1 and 3", true},
		"cut off end":      {`DELETE FROM journal WHERE seq >= 4; DELETE FROM snapshots WHERE seq = 4`, "not the last", true},
		"reordered rows": {
			`UPDATE snapshots SET seq = -seq WHERE seq IN (2, 3); UPDATE snapshots SET seq = 5 + seq WHERE seq < 0`, "changed or moved", true,
		},
		"redated snapshot": {`UPDATE snapshots SET written = 1 WHERE seq = 3`, "changed or moved", true},
		"renamed state":    {`UPDATE states SET store = 'other'`, "changed or moved", true},
		"rewritten event":  {`UPDATE journal SET event = '{}' WHERE seq = 5`, "entry 5 was changed", true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			for i := range 4 {
				l.add(l.version(state(i, "a", fmt.Sprint(i)), i))
			}
			must(0, l.Log(t.Context(), snapshot.Event{Action: snapshot.Export}))
			must(l.sql().Exec(tt.sql))

			l = openLab(t, snapshot.Options{Dir: l.Dir()})
			if damage := l.damage(snapshot.VerifyOptions{Quick: tt.quick}); !strings.Contains(damage, tt.want) {
				t.Errorf("got %q", damage)
			}

			// Recording goes on, and does not hide what happened.
			v := l.version(state(9, "a"), 9)
			var s *snapshot.Snapshot
			l.write(func(tx *snapshot.Tx) (err error) { s, _, err = tx.Add(v); return err })
			l.wantContent(l.NewReader(), s, state(9, "a"))
			if l.damage(snapshot.VerifyOptions{}) == "" {
				t.Error("the damage no longer shows")
			}
		})
	}
}

func TestStatesAreToldApartByStore(t *testing.T) {
	l := newLab(t)
	for _, location := range []backend.Location{
		{Store: "minio:9000", Name: "s3://b/prod/k"}, {Name: "s3://b/prod/k"}, {Name: "s3://b/preprod/k"}, {Name: "/x/dev/k"}, {Name: "/x/dev2/k"},
	} {
		v := l.version(state(1), 0)
		v.Location = location
		l.add(v)
	}
	states := must(l.States(t.Context()))
	for typed, want := range map[string]string{
		"s3://b/prod/k": "s3://b/prod/k", "minio": "minio:9000:s3://b/prod/k", "dev": "/x/dev/k", "pre": "s3://b/preprod/k",
		"prod": "matches 2 states", "perprod": "nearest:\n  s3://b/preprod/k", "dev@lastest": "not a revision",
	} {
		if got, err := snapshot.Match(states, typed); got.String() != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v", typed, got, err)
		}
	}
}
