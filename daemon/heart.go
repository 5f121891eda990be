package daemon

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"
)

const beatEvery = 30 * time.Second

// heart beats only while a version that was read would get to be stored. A
// source that hangs does not stop it: a restart would not help that one, and
// would hurt the others.
type heart struct {
	watchdog time.Duration // how long the service manager waits for a beat; zero for ever
	beaten   func()        // may be nil
	last     atomic.Pointer[time.Time]
}

// stalled reports whether several beats have been missed.
func (d *Daemon) stalled() bool {
	return time.Since(*cmp.Or(d.heart.last.Load(), &d.started)) > 4*beatEvery
}

func (d *Daemon) beat(ctx context.Context) {
	h, interval := &d.heart, beatEvery
	if h.watchdog > 0 {
		interval = min(interval, h.watchdog/3)
	}
	for ok := true; ok; ok = wait.Sleep(ctx, interval) {
		d.Recorder.Flush()
		h.last.Store(new(time.Now()))
		if h.beaten != nil {
			h.beaten()
		}
	}
}
