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
	watches  *watches // nil if the system would not give us any
	listener backend.Listener
	warned   atomic.Bool // the listener has been told, during this listing, that it is deaf

	// After events were lost:
	stale     atomic.Bool // some watched directories may be gone
	gapQueued atomic.Bool // those from before the gap may still be in the channel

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
	switch ofLock, went := event.Name != state, event.Has(fsnotify.Remove|fsnotify.Rename); {
	case ofLock && went:
		w.locking.CompareAndSwap(state, locked, released)
	case ofLock:
		w.locking.Store(state, locked)
	case went:
		w.locking.Delete(state)
	case event.Has(fsnotify.Write | fsnotify.Create):
		w.locking.CompareAndSwap(state, released, writtenSince)
	}
}

func (w *watcher) wroteUnlocked(state string) bool {
	phase, _ := w.locking.Load(state)
	return phase == writtenSince && !w.gapQueued.Load()
}

// Notify implements backend.Notifier. A directory is watched from the first
// listing on.
func (b *Backend) Notify(ctx context.Context, l backend.Listener) (wait func()) {
	w := &watcher{listener: l}
	events, err := fsnotify.NewBufferedWatcher(1024)
	if err == nil {
		w.watches = newWatches(events)
	}
	if b.watcher.Store(w); err != nil {
		return func() {}
	}

	var running sync.WaitGroup
	// Apart from the events: until an error is taken, adding or removing a watch may block.
	running.Go(func() {
		for range events.Errors { // above all, the kernel's queue overflowing
			w.gapQueued.Store(true)
			w.stale.Store(true)
			l.Missed()
		}
	})
	running.Go(func() {
		defer events.Close()
		defer b.watcher.Store(nil)
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-events.Events:
				b.handle(ctx, w, event, &running)
				if w.gapQueued.Load() && len(events.Events) == 0 {
					w.locking.Clear()
					w.gapQueued.Store(false)
				}
			}
		}
	})
	return running.Wait
}

func (w *watcher) startListing() {
	w.warned.Store(false)
	if w.stale.Swap(false) {
		w.watches.removeFunc(gone)
	}
}

func (b *Backend) handle(ctx context.Context, w *watcher, event fsnotify.Event, running *sync.WaitGroup) {
	name := event.Name
	if event.Has(fsnotify.Remove|fsnotify.Rename) && w.watches.remove(name) && (event.Has(fsnotify.Rename) || name == b.root) {
		// No event comes for what went with it.
		w.watches.removeFunc(func(dir string) bool { return strings.HasPrefix(dir, name+"/") })
		w.listener.Missed()
		return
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
	if w.watches == nil {
		w.warn("file events are unavailable; raise fs.inotify.max_user_instances")
		return
	}
	if err := w.watches.add(dir); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) {
		w.warn("the system has run out of file watches; raise fs.inotify.max_user_watches, or exclude directories")
	} // Reading the directory reports any other cause.
}

func (w *watcher) warn(reason string) {
	if !w.warned.Swap(true) {
		w.listener.Deaf(reason)
	}
}
