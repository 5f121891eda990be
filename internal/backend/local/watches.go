package local

import (
	"os"
	"sync"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

// watches is the set of watched directories. A watch follows its directory when
// that is moved, but fsnotify goes on reporting it under the name that it was
// first added by. So each directory has one name here, and each name one directory.
type watches struct {
	events *fsnotify.Watcher

	mu    sync.Mutex
	dirs  map[string]inode
	names map[inode]string
}

type inode struct{ device, number uint64 }

func newWatches(events *fsnotify.Watcher) *watches {
	return &watches{events: events, dirs: map[string]inode{}, names: map[inode]string{}}
}

func (w *watches) add(name string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var stat unix.Stat_t
	if err := unix.Stat(name, &stat); err != nil {
		return err
	}
	dir := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Its type varies with the system.
	if w.dirs[name] != dir {
		w.drop(name)
		w.drop(w.names[dir])
	}
	// Even if we have it: a deleted directory's number may be used again.
	if err := w.events.Add(name); err != nil {
		return err
	}
	w.dirs[name], w.names[dir] = dir, name
	return nil
}

// remove reports whether name was watched.
func (w *watches) remove(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.drop(name)
}

func (w *watches) removeFunc(stale func(name string) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.dirs {
		if stale(name) {
			w.drop(name)
		}
	}
}

func (w *watches) drop(name string) bool {
	dir, ok := w.dirs[name]
	if ok {
		delete(w.dirs, name)
		delete(w.names, dir)
		_ = w.events.Remove(name) // It may be gone already.
	}
	return ok
}

func gone(name string) bool {
	_, err := os.Lstat(name)
	return absent(err)
}
