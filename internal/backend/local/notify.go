package local

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// watcher turns fsnotify's events, which know nothing of trees, into hints.
// Listings add the watches, so each one also repairs any that were lost.
type watcher struct {
	events   *fsnotify.Watcher // nil if the system would not give us one
	listener backend.Listener
	warned   atomic.Bool // the listener has been told, during this listing, that it is deaf

	dirs sync.Map // the watched directories, as a set
	// locking has a lockPhase for each state whose lock file we have heard of.
	locking sync.Map
}

// lockPhase is what the order of events says about a state's lock. A look can
// come too late to find the lock of a quick command, but its events cannot.
type lockPhase int

const (
	locked lockPhase = iota
	released
	writtenSince
)

func (w *watcher) followLock(state string, event fsnotify.Event) {
	switch ofLock, gone := event.Name != state, event.Has(fsnotify.Remove|fsnotify.Rename); {
	case ofLock && gone:
		w.locking.CompareAndSwap(state, locked, released)
	case ofLock:
		w.locking.Store(state, locked)
	case gone:
		w.locking.Delete(state)
	case event.Has(fsnotify.Write | fsnotify.Create):
		w.locking.CompareAndSwap(state, released, writtenSince)
	}
}

func (w *watcher) wroteUnlocked(state string) bool {
	phase, _ := w.locking.Load(state)
	return phase == writtenSince
}

// Notify implements backend.Notifier. A directory is watched from the first
// listing on.
func (b *Backend) Notify(ctx context.Context, l backend.Listener) (wait func()) {
	events, err := fsnotify.NewBufferedWatcher(1024)
	w := &watcher{events: events, listener: l}
	if b.watcher.Store(w); err != nil {
		return func() {}
	}

	var running sync.WaitGroup
	running.Go(func() {
		defer events.Close()
		defer b.watcher.Store(nil)
		for {
			select {
			case <-ctx.Done():
				return
			case <-events.Errors: // above all, the kernel's queue overflowing
				w.locking.Clear()
				l.Missed()
			case event := <-events.Events:
				b.handle(ctx, w, event, &running)
			}
		}
	})
	return running.Wait
}

func (b *Backend) handle(ctx context.Context, w *watcher, event fsnotify.Event, running *sync.WaitGroup) {
	name := event.Name
	if event.Has(fsnotify.Remove | fsnotify.Rename) {
		if _, wasDir := w.dirs.LoadAndDelete(name); wasDir && (event.Has(fsnotify.Rename) || name == b.root) {
			// No event comes for the files that went with it.
			w.removeBelow(name)
			w.listener.Missed()
			return
		}
	}
	if state, ok := lockedState(name); ok {
		name = state
	}
	if !b.Covers(name) {
		return
	}
	w.followLock(name, event)
	if event.Has(fsnotify.Create) && b.isTree() {
		if info, err := os.Lstat(name); err == nil && info.IsDir() {
			// It may be a whole checkout; the events of a running apply cannot wait for that.
			running.Go(func() {
				b.descend(ctx, name, func(e backend.Entry) bool {
					if strings.HasSuffix(e.Name, "/") {
						w.listener.Missed()
					} else {
						w.listener.Changed(e.Name)
					}
					return true
				})
			})
			return
		}
	}
	w.listener.Changed(name)
}

func (w *watcher) add(dir string) {
	if w.events == nil {
		w.warn("file events are unavailable; raise fs.inotify.max_user_instances")
		return
	}
	switch err := w.events.Add(dir); {
	case err == nil:
		w.dirs.Store(dir, nil)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE):
		w.warn("the system has run out of file watches; raise fs.inotify.max_user_watches, or exclude directories")
	} // Reading the directory reports any other cause.
}

func (w *watcher) warn(reason string) {
	if !w.warned.Swap(true) {
		w.listener.Deaf(reason)
	}
}

// removeBelow drops watches that would go on reporting under their old names.
func (w *watcher) removeBelow(dir string) {
	for key := range w.dirs.Range {
		if name, _ := key.(string); strings.HasPrefix(name, dir+"/") {
			w.dirs.Delete(name)
			_ = w.events.Remove(name) // It may be gone already.
		}
	}
}
