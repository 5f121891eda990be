package daemon_test

import (
	"context"
	"iter"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
)

const (
	key = "app/terraform.tfstate"

	// Poll intervals. With never, only events and retries can make a test pass.
	often = 20 * time.Millisecond
	never = time.Hour
)

func TestMain(m *testing.M) { bt.Main(m) }

// start runs a daemon, and returns once it has tried each source.
func start(t *testing.T, poll time.Duration, backends ...backend.Backend) (rig *capturetest.Rig, stop func()) {
	rig = capturetest.New(t)
	var watches []daemon.Watch
	for _, b := range backends {
		watches = append(watches, daemon.Watch{Source: rig.Attach(b), PollInterval: poll})
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		(&daemon.Daemon{Log: rig.Log, Recorder: rig.Recorder, Auditor: &audit.Auditor{Archive: rig.Archive}, Watches: watches}).Run(ctx)
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	bt.Eventually(t, "the first scans", func() bool {
		sources, err := rig.Archive.Sources(ctx)
		return err == nil && len(sources) == len(backends)
	})
	return rig, stop
}

func watchDir(t *testing.T) (*bt.Dir, *capturetest.Rig) {
	t.Parallel()
	dir := bt.NewDir(t)
	rig, _ := start(t, never, dir.Backend(""))
	return dir, rig
}

func TestNewDirectoriesAreFollowed(t *testing.T) {
	dir, rig := watchDir(t)
	for _, key := range []string{
		strings.Repeat("d/", 100) + key, "terraform.tfstate.d/blue/terraform.tfstate", ".terragrunt-cache/a/b/terraform.tfstate", "prod/network",
	} {
		dir.Put(key, bt.State(1))
		rig.AwaitStory(dir.Name(key), "1")
		dir.Put(key, bt.State(2))
		rig.AwaitStory(dir.Name(key), "1 2")
	}
}

func TestRecreatedDirectory(t *testing.T) {
	dir, rig := watchDir(t)
	dir.Put(key, bt.State(1))
	rig.AwaitStory(dir.Name(key), "1")
	dir.Delete("app")
	rig.AwaitStory(dir.Name(key), "1 deleted")
	dir.Put(key, bt.State(2))
	rig.AwaitStory(dir.Name(key), "1 deleted 2")
	dir.Put(key, bt.State(3))
	rig.AwaitStory(dir.Name(key), "1 deleted 2 3")
}

func TestRenamedDirectory(t *testing.T) {
	dir, rig := watchDir(t)
	dir.Put("old/"+key, bt.State(1))
	rig.AwaitStory(dir.Name("old/"+key), "1")
	bt.Must(t, os.Rename(dir.Name("old"), dir.Name("new")))
	rig.AwaitStory(dir.Name("old/"+key), "1 deleted")
	rig.AwaitStory(dir.Name("new/"+key), "1")
	dir.Put("new/"+key, bt.State(2))
	rig.AwaitStory(dir.Name("new/"+key), "1 2")
}

func TestSourceThatComesAndGoes(t *testing.T) {
	t.Parallel()
	dir := bt.NewDir(t)
	rig, _ := start(t, never, dir.Backend("app"))
	for serial, story := range []string{"0", "0 1"} {
		rig.AwaitProblems("unreachable " + dir.Name("app"))
		dir.Put("staged/terraform.tfstate", bt.State(serial))
		bt.Must(t, os.Rename(dir.Name("staged"), dir.Name("app")))
		rig.AwaitStory(dir.Name(key), story)
		rig.AwaitProblems()
		bt.Must(t, os.Rename(dir.Name("app"), dir.Name(story)))
	}
}

func TestErroredStateOutlivesItsJob(t *testing.T) {
	dir, rig := watchDir(t)
	const errored = "job/infra/errored.tfstate"
	dir.Put(errored, bt.State(7))
	rig.AwaitStory(dir.Name(errored), "7") // by its event, as no poll would come in time
	dir.Delete("job")
	rig.AwaitStory(dir.Name(errored), "7 deleted")
}

func TestApplyIsOneRunAndATornEndIsKept(t *testing.T) {
	dir, rig := watchDir(t)
	unlock := dir.Lock(key, "ann")
	dir.Put(key, bt.State(1))
	rig.AwaitStory(dir.Name(key), "1/ann")
	dir.Put(key, bt.State(2))
	rig.AwaitStory(dir.Name(key), "1/ann 2/ann")
	dir.Put(key, bt.State(3)[:90])
	unlock()
	rig.AwaitStory(dir.Name(key), "1/ann 2/ann corrupt/ann")
	bt.Equal(t, "runs", len(rig.Histories(dir.Name(key))[0].Runs()), 1)
}

// silent is a backend whose events are all lost. A test speaks for it.
type silent struct {
	backend.Backend

	listener chan backend.Listener
}

func newSilent(dir *bt.Dir) silent { return silent{dir.Backend(""), make(chan backend.Listener, 1)} }

func (s silent) Notify(_ context.Context, l backend.Listener) func() {
	s.listener <- l
	return func() {}
}

func TestLostEventsAreMadeUpFor(t *testing.T) {
	for name, c := range map[string]struct {
		poll time.Duration
		then func(l backend.Listener, stop func())
	}{
		"by the timer":   {often, func(backend.Listener, func()) {}},
		"on an overflow": {never, func(l backend.Listener, _ func()) { l.Missed() }},
		"when stopping":  {never, func(_ backend.Listener, stop func()) { stop() }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := bt.NewDir(t)
			b := newSilent(dir)
			rig, stop := start(t, c.poll, b)
			dir.Put(key, bt.State(1))
			c.then(<-b.listener, stop)
			rig.AwaitStory(dir.Name(key), "1")
		})
	}
}

// exhaustible is a backend that, once given a listener, tells it in every
// listing that the watches have run out.
type exhaustible struct {
	silent

	told atomic.Pointer[backend.Listener]
}

func (e *exhaustible) List(ctx context.Context) iter.Seq2[backend.Entry, error] {
	if l := e.told.Load(); l != nil {
		(*l).Deaf("out of watches")
	}
	return e.silent.List(ctx)
}

func TestRunningOutOfWatchesIsStatedAndMadeUpFor(t *testing.T) {
	t.Parallel()
	dir := bt.NewDir(t)
	b := &exhaustible{silent: newSilent(dir)}
	rig, _ := start(t, never, b)
	l := <-b.listener
	b.told.Store(&l)
	l.Deaf("out of watches") // as for a directory that is new since the last scan
	rig.AwaitProblems("no-events " + dir.Name(""))
	dir.Put(key, bt.State(1))
	rig.AwaitStory(dir.Name(key), "1")
}

func TestServerThatGoesAwayStopsNoOther(t *testing.T) {
	t.Parallel()
	// Both have the same bucket and key.
	flaky, steady := bt.NewVersionedBucket(t), bt.NewVersionedBucket(t)
	flaky.Put(key, bt.State(1))
	rig, _ := start(t, often, flaky.Backend(""), steady.Backend(""))
	rig.AwaitStory(flaky.Name(key), "1")

	flaky.Stop()
	bt.Eventually(t, "the outage to be stated", func() bool { return strings.Contains(strings.Join(rig.Problems(), "\n"), "unreachable s3://") })
	flaky.Put(key, bt.State(2))
	flaky.Put(key, bt.State(3))
	steady.Put("other.tfstate", bt.State(1))
	rig.AwaitStory(steady.Name("other.tfstate"), "1")

	flaky.Restart()
	rig.AwaitStory(flaky.Name(key), "1 2 3")
	rig.AwaitProblems()
	steady.Put(key, bt.State(1))
	bt.Eventually(t, "a state at each endpoint", func() bool { return len(rig.Histories(steady.Name(key))) == 2 })
}

func TestFailedFirstCopyIsRetried(t *testing.T) {
	t.Parallel()
	bucket := bt.NewVersionedBucket(t)
	bucket.Put(key, bt.State(1))
	bucket.Put(key, bt.State(2))
	bucket.Inject(bt.Refuse(http.StatusForbidden, "AccessDenied").On(bt.GetVersion))
	rig, _ := start(t, never, bucket.Backend(""))
	rig.AwaitProblems("AccessDenied")
	bucket.Inject(nil)
	rig.AwaitStory(bucket.Name(key), "1 2")
	rig.AwaitProblems()
}

func TestOneDaemonPerArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	bt.Equal(t, "running before", daemon.Running(dir), false)
	release, err := daemon.Claim(t.Context(), dir)
	bt.Must(t, err)
	bt.Equal(t, "running", daemon.Running(dir), true)
	if _, err := daemon.Claim(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "another") {
		t.Errorf("a second claim gave %v", err)
	}
	bt.Must(t, release())
	bt.Equal(t, "running after", daemon.Running(dir), false)
}
