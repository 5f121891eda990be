package local_test

import (
	"fmt"
	"os"
	"testing"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
)

// stalling holds up the events that follow the first, until it is released.
type stalling struct {
	hints

	released chan struct{}
}

func (s *stalling) Changed(name string) {
	s.hints.Changed(name)
	<-s.released
}

func stall(t *testing.T, dir *bt.Dir) (*local.Backend, *stalling) {
	s := &stalling{released: make(chan struct{})}
	b, err := local.New(dir.Name(""))
	bt.Must(t, err)
	t.Cleanup(b.Notify(t.Context(), s))
	bt.Must(t, bt.ListError(t.Context(), b))
	dir.Put("first", nil)
	s.await(t, dir.Name("first"))
	return b, s
}

// flood makes about n events. The kernel merges neighbours that are the same.
func flood(t *testing.T, dir *bt.Dir, n int) {
	dir.Put("0", nil)
	dir.Put("1", nil)
	for i := range n {
		bt.Must(t, os.Chmod(dir.Name(fmt.Sprint(i%2)), 0o600))
	}
}

// fsnotify reports this as an error, and holds its lock until that is taken.
func TestDirectoriesMovedAndThenDeleted(t *testing.T) {
	const trees = 50
	dir := bt.NewDir(t)
	for i := range trees {
		dir.Put(fmt.Sprint("tree", i, "/a/", state), nil)
	}
	_, s := stall(t, dir)
	flood(t, dir, 2000) // so that it is behind
	for i := range trees {
		aside := t.TempDir() + "/aside"
		bt.Must(t, os.Rename(dir.Name(fmt.Sprint("tree", i)), aside))
		bt.Must(t, os.RemoveAll(aside))
	}
	close(s.released)
	dir.Put(state, bt.State(1))
	s.await(t, dir.Name(state))
}

func TestListingRepairsWhatAnOverflowLost(t *testing.T) {
	var queue int
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	if _, err := fmt.Sscan(string(text), &queue); err != nil || queue > 100_000 {
		t.Skip("there is no inotify queue that a test could fill")
	}
	dir := bt.NewDir(t)
	for _, name := range []string{"a/deep/", "b/deep/", "held/"} {
		dir.Put(name+state, bt.State(1))
	}
	b, s := stall(t, dir)
	flood(t, dir, 900)
	dir.Lock("held/"+state, "ann")()
	flood(t, dir, 2*queue)
	bt.Must(t, os.Rename(dir.Name("a"), dir.Name("c")))
	bt.Must(t, os.Rename(dir.Name("b"), dir.Name("a")))
	close(s.released)
	s.await(t, missed)
	bt.Must(t, bt.ListError(t.Context(), b))

	for _, name := range []string{"a/deep/", "c/deep/", "held/"} {
		dir.Put(name+state, bt.State(2))
		s.await(t, dir.Name(name+state))
	}
	if b.Stat(t.Context(), dir.Name("held/"+state)).Unlocked {
		t.Error("a write passed as unlocked, though the events of its lock may have been lost")
	}
}
