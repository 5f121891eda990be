package mirror

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestRunnersThatShareABucketMakeOneHistory(t *testing.T) {
	t.Parallel()
	states, store := bt.NewVersionedBucket(t), s3mem.New()
	bt.Must(t, store.CreateBucket("packs"))
	var reads atomic.Int64
	packs := gofakes3.New(store).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut {
			reads.Add(1)
		}
		packs.ServeHTTP(w, r)
	}))
	defer server.Close()
	l := labAt(t, config.Mirror{URL: "s3://packs/fleet/", S3: s3.Options{Endpoint: server.URL}})
	for i, who := range []string{"ann", "bob", "cy"} {
		unlock, runner := states.Lock(key, who), capturetest.New(t)
		states.Put(key, bt.State(i+1))
		unlock()
		runner.Once(states.Backend(""))
		bt.Equal(t, "pushed", l.push(runner).Snapshots, i+1)
		bt.Equal(t, "lag", must(l.Lag(t.Context(), runner.Archive)), Lag{})
	}
	bt.Equal(t, "requests but PUT", reads.Load(), 0)
	merged := capturetest.New(t)
	bt.Equal(t, "pull", l.pull(merged), Pulled{Packs: 3, Snapshots: 3, Problems: []Problem{}})
	merged.WantStory(states.Name(key), "1/ann 2/bob 3/cy")
	bt.Equal(t, "second pull", l.pull(merged), Pulled{Known: 3, Problems: []Problem{}})
	bt.Equal(t, "two listings and three downloads", reads.Load(), 5)
	bt.Equal(t, "pushed on", l.push(merged), Pushed{})

	// Reading them itself makes them its own, and no more of them.
	merged.Once(states.Backend(""))
	merged.WantStory(states.Name(key), "1/ann 2/bob 3/cy")
	for _, s := range merged.Histories(states.Name(key))[0].Snapshots {
		bt.Equal(t, "origin", s.Origin, "")
	}
	bt.Equal(t, "count", must(merged.Archive.Overviews(t.Context()))[0].Snapshots, 3)
	wantSound(t, merged)
}

// Each runner finds what the last left, and goes on from there: in a bucket whose
// clock ticks once in several writes, and in a backend that `run` can only pull.
func TestAnyOrderOfPacksGivesTheSameArchive(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		l, pulledOnly := newLab(t), backend.Location{Name: "pg://prod"}
		serial, perTick := 1, rapid.IntRange(1, 4).Draw(rt, "writes a tick")
		for i := range rapid.IntRange(1, 3).Draw(rt, "runners") {
			runner, first := capturetest.New(t), serial
			serial += rapid.IntRange(0, 3).Draw(rt, "writes")
			lock := snapshot.Lock{Lock: backend.Lock{Key: fmt.Sprint(i), Acquired: epoch.Add(time.Duration(first/perTick) * time.Second)}, Status: snapshot.LockHeld, Until: snapshot.UntilFurtherNotice}
			for n := first; n <= serial; n++ {
				written := epoch.Add(time.Duration(n/perTick) * time.Second)
				s := must(runner.Store(version(prod, fmt.Sprint("v", n), written, bt.State(n))))
				imported := version(pulledOnly, "", time.Now(), bt.State(n))
				imported.Via = snapshot.ViaImport
				must(runner.Store(imported))
				if n == serial && rapid.Bool().Draw(rt, "released") {
					lock.Status, lock.Until = snapshot.LockReleased, written
				}
				bt.Must(t, runner.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
					bt.Must(t, tx.PutLock(prod, lock))
					bt.Must(t, tx.Observe(snapshot.Observation{Location: backend.Location{Name: "/w/plan"}, Aspect: snapshot.OfContent, Dir: "/w", Since: written, Facts: fmt.Appendf(nil, `{"seat":"%d"}`, n)}))
					return tx.Log(snapshot.Event{Action: snapshot.Ran, State: prod.String(), Snapshots: []snapshot.ID{s.ID}, Job: &snapshot.Job{Actor: fmt.Sprint(i)}})
				}))
				if n == serial || rapid.Bool().Draw(rt, "push") {
					l.push(runner)
				}
			}
		}
		inOrder, shuffled, trickle := capturetest.New(t), capturetest.New(t), newLab(t)
		trickle.identity = l.identity
		wantProblems(t, l.pull(inOrder))
		for _, file := range rapid.Permutation(l.files()).Draw(rt, "order") {
			bt.Must(t, os.Link(file, filepath.Join(trickle.String(), filepath.Base(file))))
			trickle.pull(shuffled)
		}
		head := must(shuffled.Archive.Head(t.Context()))
		if l.pull(shuffled); must(shuffled.Archive.Head(t.Context())) != head {
			rt.Fatal("the same packs from another mirror changed the journal")
		}
		if d := cmp.Diff(portrait(t, inOrder), portrait(t, shuffled)); d != "" {
			rt.Fatal(d)
		}
		for _, state := range []backend.Location{prod, pulledOnly} {
			h := shuffled.Histories(state.Name)[0]
			if len(h.Snapshots) != serial || !slices.IsSortedFunc(h.Snapshots, func(a, b *snapshot.Snapshot) int { return int(a.Serial - b.Serial) }) {
				rt.Fatalf("%s is %q after %d writes", state, shuffled.Story(state.Name), serial)
			}
		}
	})
}

func TestAFleetMerges(t *testing.T) {
	t.Parallel()
	const runners, each, states = 200, 50, 10
	l, merged := newLab(t), capturetest.New(t)
	stack := func(i int) backend.Location { return backend.Location{Name: fmt.Sprint("s3://states/", i%states)} }
	content := func(i, serial int) []byte {
		return statetest.JSON(stack(i).Name, serial, fmt.Sprintf(`thing.a={"id":"%s","n":%d}`, stack(i), serial))
	}
	run := func(i int) {
		runner := must(snapshot.Open(t.Context(), snapshot.Options{Dir: t.TempDir(), Create: true, MinFree: 1}))
		defer runner.Close()
		bt.Must(t, runner.Write(t.Context(), func(tx *snapshot.Tx) error {
			for n := max(i/states*each, 1); n <= (i/states+1)*each; n++ { // from what the last one left
				if _, _, err := tx.Add(version(stack(i), fmt.Sprint("v", n), epoch.Add(time.Duration(n/3)*time.Second), content(i, n))); err != nil {
					return err
				}
			}
			return nil
		}))
		must(l.Push(t.Context(), runner))
	}
	for i := range runners {
		run(i * 7 % runners)
	}
	bt.Equal(t, "pull", l.pull(merged), Pulled{Packs: runners, Snapshots: runners * each, Problems: []Problem{}})
	for i := range states {
		h, reader := merged.Histories(stack(i).Name)[0], merged.Archive.NewReader()
		bt.Equal(t, "snapshots", len(h.Snapshots), runners*each/states)
		for n, s := range h.Snapshots {
			if !bytes.Equal(must(reader.Read(t.Context(), s)).Bytes(), content(i, n+1)) {
				t.Fatalf("%s has serial %d in place %d", h.State, s.Serial, n+1)
			}
		}
	}
	bt.Equal(t, "findings", len(findings(t, merged, audit.Query{})), 0)

	for _, file := range l.files() { // so that reading one again would show
		rewrite(t, file, func([]byte) []byte { return nil })
	}
	run(runners)
	bt.Equal(t, "next pull", l.pull(merged), Pulled{Packs: 1, Known: runners, Snapshots: each, Problems: []Problem{}})
}

func TestABadPackStopsNoOther(t *testing.T) {
	t.Parallel()
	l, runner, merged := newLab(t), capturetest.New(t), capturetest.New(t)
	for serial := 1; serial <= 8; serial++ {
		must(runner.Store(version(prod, fmt.Sprint(serial), epoch.Add(time.Duration(serial)*time.Second), bt.State(serial))))
		l.push(runner)
	}
	files, backup := l.files(), t.TempDir()
	bt.Must(t, os.CopyFS(backup, os.DirFS(l.String())))
	bt.Must(t, os.Remove(files[1]))
	rewrite(t, files[2], func(data []byte) []byte { return data[:len(data)-1] })
	rewrite(t, files[3], func(data []byte) []byte { data[len(data)-20] ^= 1; return data })
	rewrite(t, files[4], func([]byte) []byte { return []byte("password=hunter2\n") })
	rewrite(t, files[5], func([]byte) []byte { return must(os.ReadFile(files[0])) })
	bt.Must(t, os.WriteFile(filepath.Join(l.String(), "README"), nil, 0o600))
	labAt(t, config.Mirror{URL: l.String()}).push(runner)

	pulled := l.pull(merged)
	wantProblems(t, pulled, Damaged, Damaged, Damaged, Damaged, Missing, Undecryptable)
	if strings.Contains(fmt.Sprint(pulled), "hunter2") {
		t.Error("a problem quotes a pack")
	}
	merged.WantStory(prod.Name, "1 7 8")

	for _, file := range files {
		bt.Must(t, os.Rename(filepath.Join(backup, filepath.Base(file)), file))
	}
	wantProblems(t, l.pull(merged), Undecryptable)
	merged.WantProblems("pack-undecryptable")
	merged.WantStory(prod.Name, "1 2 3 4 5 6 7 8")
}

func TestForgeriesDisplaceNothing(t *testing.T) {
	t.Parallel()
	const forger = "runner/f0"
	l, bucket, rig := newLab(t), bt.NewVersionedBucket(t), capturetest.New(t)
	state := backend.Location{Store: bucket.Backend("").Location().Store, Name: bucket.Name(key)}
	first := bucket.PutVersion(key, statetest.JSON("one", 1, "thing.a=a"))
	bucket.Put(key, []byte{})
	rig.Once(bucket.Backend(""))
	alarm := findings(t, rig, audit.Query{OnlyOpen: true, AtLeast: audit.High})
	bt.Equal(t, "alarms", len(alarm), 1)

	l.forge(forger, func(e *encoder) {
		e.claim(state, first, epoch, bt.State(66))
		e.event(snapshot.Event{Action: snapshot.Accept, Finding: alarm[0].ID, At: epoch})
		e.event(snapshot.Event{Action: snapshot.Restore, State: state.String(), Snapshots: []snapshot.ID{1}, SHA256: sha256.Sum256(nil), At: epoch})
		e.lock(snapshot.StateLock{State: state, Lock: snapshot.Lock{Lock: backend.Lock{Key: "k", Acquired: epoch}, Status: snapshot.LockReleased, Until: time.Now()}})
	})
	l.forge(forger, func(e *encoder) { e.claim(state, "future", time.Now().AddDate(1, 0, 0), bt.State(67)) })
	l.forge("", func(e *encoder) { e.claim(state, "anonymous", epoch, bt.State(68)) })
	l.forge(forger, func(e *encoder) { e.event(snapshot.Event{Action: snapshot.Restore, State: state.String(), At: epoch}) })
	l.forge(forger, func(e *encoder) { e.claim(state, "large", epoch, make([]byte, capturetest.MaxSize+1)) })
	wantProblems(t, l.pull(rig), Conflict, Damaged, Damaged, Refused, Refused)
	rig.WantStory(state.Name, "v4 empty")
	bt.Equal(t, "alarms", findings(t, rig, audit.Query{OnlyOpen: true, AtLeast: audit.High}), alarm)

	// Nor does one that comes before the real thing.
	next := newLab(t)
	id := bucket.PutVersion(key, bt.State(3))
	for _, serial := range []int{69, 70} {
		next.forge(forger, func(e *encoder) { e.claim(state, id, time.Now(), bt.State(serial)) })
	}
	wantProblems(t, next.pull(rig), Conflict)
	rig.WantStory(state.Name, "v4 empty 69 70")
	rig.Once(bucket.Backend(""))
	rig.WantStory(state.Name, "v4 empty 3")
	wantSound(t, rig)
}

func TestAPathBelongsToItsMachine(t *testing.T) {
	t.Parallel()
	l, dir, rig := newLab(t), bt.NewDir(t), capturetest.New(t)
	dir.Put(key, bt.State(1))
	rig.Once(dir.Backend(""))
	l.forge("elsewhere/1", func(e *encoder) { e.claim(backend.Location{Name: dir.Name(key)}, "", time.Now(), bt.State(2)) })
	wantProblems(t, l.pull(rig))
	histories := rig.Histories(dir.Name(key))
	bt.Equal(t, "stores", []string{histories[0].State.Store, histories[1].State.Store}, []string{"", "elsewhere"})
}

func TestObservationsKeepTheirFingerprints(t *testing.T) {
	t.Parallel()
	l, runner, merged := newLab(t), capturetest.New(t), capturetest.New(t)
	bt.Must(t, runner.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
		return tx.Observe(snapshot.Observation{Location: backend.Location{Name: "/w/plan"}, Aspect: snapshot.OfContent, Since: epoch, Facts: []byte("{}")})
	}))
	l.push(runner)
	l.pull(merged)
	bt.Equal(t, "fingerprints", must(merged.Archive.Fingerprints(t.Context(), "x")), []string{merged.Archive.Fingerprint("x"), runner.Archive.Fingerprint("x")})
}

func TestProblemsAreFindingsUntilMended(t *testing.T) {
	t.Parallel()
	l, runner, merged := newLab(t), capturetest.New(t), capturetest.New(t)
	open := func() []audit.Finding { return findings(t, merged, audit.Query{OnlyOpen: true}) }
	for serial := 1; serial <= 3; serial++ {
		must(runner.Store(version(prod, fmt.Sprint(serial), epoch.Add(time.Duration(serial)*time.Second), bt.State(serial))))
		l.push(runner)
	}
	files := l.files()
	rewrite(t, files[0], func(data []byte) []byte { return data[:len(data)-1] })
	wantProblems(t, l.pull(merged), Damaged)
	first := open()
	bt.Equal(t, "findings", len(first), 1)
	l.pull(merged)
	bt.Equal(t, "findings after another pull", open(), first)

	for _, file := range files {
		bt.Must(t, os.Remove(file))
	}
	must(l.Rewind(t.Context(), runner.Archive))
	l.push(runner)
	wantProblems(t, l.pull(merged))
	merged.WantStory(prod.Name, "1 2 3")
	bt.Equal(t, "findings once it is mended", len(open()), 0)
}

func TestAConflictLastsAsLongAsItsPack(t *testing.T) {
	t.Parallel()
	l, rig := newLab(t), capturetest.New(t)
	must(rig.Store(version(prod, "v", epoch, bt.State(1))))
	l.forge("runner/f0", func(e *encoder) { e.claim(prod, "v", epoch, bt.State(2)) })
	wantProblems(t, l.pull(rig), Conflict)
	wantProblems(t, l.pull(rig))
	rig.WantProblems("pack-conflict")
	bt.Must(t, os.Remove(l.files()[0]))
	l.pull(rig)
	rig.WantProblems()
}
