// Package daemon decides when sources are looked at: on events, on a timer, and
// whenever events may have been lost.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/alert"
	"github.com/tfblackbox/tfblackbox/internal/capture"
)

const (
	// retryAfter is the poll interval while a source fails or sends no events.
	retryAfter = 2 * time.Second
	// drainTime bounds the last scan before stopping.
	drainTime = 3 * time.Second
	// lastWordTime bounds the last audit and alerts.
	lastWordTime = 5 * time.Second
	// readyTime bounds the wait for the first scans, which a dead source would prolong.
	readyTime = 10 * time.Second

	// maxFirstSweeps is how many may fail before what they found is announced.
	maxFirstSweeps = 5

	progressEvery = 10 * time.Second
	progressAbove = 20 // versions outstanding
)

// Mirror is a copy of the archive that the daemon keeps up to date.
type Mirror interface {
	// Run pushes until ctx ends, which it does once the last version is stored.
	Run(ctx context.Context)
	// Lag returns how long the oldest thing that is yet to be pushed has waited.
	Lag(ctx context.Context) (time.Duration, error)
}

// Daemon records its sources, and keeps the findings up to date.
type Daemon struct {
	Log      *slog.Logger
	Recorder *capture.Recorder
	Auditor  *audit.Auditor
	Watches  []Watch
	Alerter  *alert.Alerter // may be nil
	Mirror   Mirror         // likewise
	// Ready, if set, is called once every source has been tried, or has taken too long.
	Ready func()

	started  time.Time
	heart    heart
	watchers []*watcher
}

// Run records the sources until ctx ends. Trouble with a source is reported and
// retried, and never stops the others. It may be called once.
func (d *Daemon) Run(ctx context.Context) {
	var recording, following sync.WaitGroup
	for _, w := range d.Watches {
		d.watchers = append(d.watchers, w.watcher(d.Log))
	}
	for _, w := range d.watchers {
		recording.Go(func() { w.run(ctx); w.drain(ctx) })
	}
	d.Auditor.LookAround = d.lookAround
	recording.Go(func() { d.audit(ctx) })
	recording.Go(func() { d.beat(ctx) })

	if d.Alerter != nil {
		recording.Go(func() { d.Alerter.Deliver(ctx) })
	}
	drained, stopFollowing := context.WithCancelCause(context.WithoutCancel(ctx))
	if d.Mirror != nil {
		following.Go(func() { d.Mirror.Run(drained) })
	}

	if d.awaitTried(ctx); d.Ready != nil && ctx.Err() == nil {
		d.Ready()
	}
	for wait.Sleep(ctx, progressEvery) {
		if done, found := d.Recorder.Progress(); found-done > progressAbove {
			d.Log.Info("catching up", "versions_read", done, "versions_found", found)
		}
	}
	recording.Wait()
	d.Recorder.Flush()
	stopFollowing(context.Cause(ctx))
	if !reloading(ctx) {
		d.lastWord(ctx)
	}
	following.Wait()
}

// lastWord audits what the drain recorded, and tells of it: a short-lived runner
// has no next start.
func (d *Daemon) lastWord(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordTime)
	defer cancel()
	if d.Alerter == nil || len(d.Alerter.Webhooks()) == 0 {
		return
	}
	if err := errors.Join(d.refresh(ctx, new(announcement)), d.Alerter.Flush(ctx)); err != nil {
		d.Log.Warn("alerts wait for the next start", "reason", err)
	}
}

func (d *Daemon) awaitTried(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readyTime)
	defer cancel()
	for _, w := range d.watchers {
		select {
		case <-w.tried:
		case <-ctx.Done():
		}
	}
}
