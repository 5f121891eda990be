// Package daemon decides when sources are looked at: on events, on a timer, and
// whenever events may have been lost.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/alert"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

const (
	// retryAfter is the poll interval while a source fails or sends no events.
	retryAfter = 2 * time.Second
	// drainTime bounds the last scan before stopping.
	drainTime = 3 * time.Second
	// readyTime bounds the wait for the first scans, which a dead source would prolong.
	readyTime = 10 * time.Second

	// maxFirstSweeps is how many may fail before what they found is announced.
	maxFirstSweeps = 5

	progressEvery = 10 * time.Second
	progressAbove = 20 // versions outstanding
)

// Watch is a source and its schedule. Zero intervals mean the defaults.
type Watch struct {
	Source        *capture.Source
	PollInterval  time.Duration
	SweepInterval time.Duration
}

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
		following.Go(func() { d.Alerter.Deliver(ctx) })
	}
	drained, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	if d.Mirror != nil {
		following.Go(func() { d.Mirror.Run(drained) })
	}

	if d.awaitTried(ctx); d.Ready != nil && ctx.Err() == nil {
		d.Ready()
	}
	for sleep(ctx, progressEvery) {
		if done, found := d.Recorder.Progress(); found-done > progressAbove {
			d.Log.Info("catching up", "versions_read", done, "versions_found", found)
		}
	}
	recording.Wait()
	d.Recorder.Ping()
	stopFollowing()
	following.Wait()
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

// Follow records the source until ctx ends. The last scan is the caller's.
func (w Watch) Follow(ctx context.Context, log *slog.Logger) { w.watcher(log).run(ctx) }

func (w Watch) watcher(log *slog.Logger) *watcher {
	return &watcher{Watch: w, log: log, missed: make(signal, 1), deaf: make(signal, 1), tried: make(signal, 1)}
}

// watcher runs one Watch, and is its backend's Listener.
type watcher struct {
	Watch

	log                 *slog.Logger
	looks               *looks
	missed, deaf, tried signal
	caughtUp            atomic.Bool // a sweep has got to its end, or kept failing
}

// signal wakes a loop. Raising it twice is the same as once.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (w *watcher) Changed(name string) { w.looks.request(name) }

func (w *watcher) Missed() { w.missed.raise() }

func (w *watcher) Deaf(reason string) {
	w.Source.Deaf(reason)
	w.deaf.raise()
}

func (w *watcher) run(ctx context.Context) {
	w.looks = newLooks(ctx, w.Source, w.Missed)
	waitForNotifier := func() {}
	if notifier, ok := w.Source.Backend().(backend.Notifier); ok {
		waitForNotifier = notifier.Notify(ctx, w)
	}
	var sweeping sync.WaitGroup
	w.poll(ctx, sync.OnceFunc(func() {
		w.log.Info("watching", "source", w.Source.Backend().Location().Name)
		sweeping.Go(func() { w.sweep(ctx) })
	}))
	waitForNotifier()
	sweeping.Wait()
	w.looks.wait()
}

// drain finds what an event on its way would have. Where versions are kept, it can wait.
func (w *watcher) drain(ctx context.Context) {
	if w.Source.Versioning() != backend.VersionsKept && !errors.Is(context.Cause(ctx), errReloading) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		_, _ = w.Source.Scan(ctx) // The source reports its own problems.
	}
}

// poll scans until ctx ends, and calls succeeded after each scan that worked.
func (w *watcher) poll(ctx context.Context, succeeded func()) {
	interval := cmp.Or(w.PollInterval, config.DefaultPollInterval)
	for failures := 0; ; {
		start := time.Now()
		unsettled, err := w.Source.Scan(ctx)
		took := time.Since(start)
		for _, name := range unsettled {
			w.looks.later(name)
		}

		wait := interval
		if err != nil {
			wait = backOff(retryAfter, failures, interval)
			failures++
		} else {
			failures = 0
			succeeded()
		}
		w.tried.raise()
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		case <-w.deaf:
			sleep(ctx, min(max(retryAfter, 10*took), wait))
		case <-w.missed:
			// Lost events come in storms. Rest, so that scans take at most half our time.
			sleep(ctx, min(took, interval))
		}
	}
}

func (w *watcher) sweep(ctx context.Context) {
	interval := cmp.Or(w.SweepInterval, config.DefaultSweepInterval)
	for failures := 0; ctx.Err() == nil; {
		if err := w.Source.Sweep(ctx); ctx.Err() == nil && (err == nil || failures >= maxFirstSweeps) {
			w.caughtUp.Store(true)
		}
		last := time.Now()
		if !w.Source.Behind() {
			failures = 0
		}
		for due := false; !due && sleep(ctx, min(retryAfter, interval)); {
			due = time.Since(last) >= interval || w.Source.Behind() && time.Since(last) >= backOff(retryAfter, failures, interval)
		}
		failures++
	}
}

func backOff(first time.Duration, failures int, limit time.Duration) time.Duration {
	return min(first<<min(failures, 20), limit)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
