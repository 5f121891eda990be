// Package daemon decides when sources are looked at: on events, on a timer, and
// whenever events may have been lost.
package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

const (
	// retryAfter is the poll interval while a source fails or sends no events.
	retryAfter = 2 * time.Second
	// drainTime bounds the last scan before stopping.
	drainTime = 3 * time.Second

	progressEvery = 10 * time.Second
	progressAbove = 20 // versions outstanding
)

// Watch is a source and its schedule. Zero intervals mean the defaults.
type Watch struct {
	Source        *capture.Source
	PollInterval  time.Duration
	SweepInterval time.Duration
}

// Daemon records its sources, and keeps the findings up to date.
type Daemon struct {
	Log      *slog.Logger
	Recorder *capture.Recorder
	Auditor  *audit.Auditor
	Watches  []Watch
}

// Run records the sources until ctx ends. Trouble with a source is reported and
// retried, and never stops the others.
func (d *Daemon) Run(ctx context.Context) {
	var running sync.WaitGroup
	d.Auditor.LookAround = d.lookAround
	running.Go(func() { d.audit(ctx) })
	for _, w := range d.Watches {
		running.Go(func() { w.Follow(ctx, d.Log) })
	}
	for sleep(ctx, progressEvery) {
		if done, found := d.Recorder.Progress(); found-done > progressAbove {
			d.Log.Info("catching up", "versions_read", done, "versions_found", found)
		}
	}
	running.Wait()
}

// Follow records the source until ctx ends. `run` uses it without a Daemon.
func (w Watch) Follow(ctx context.Context, log *slog.Logger) {
	(&watcher{Watch: w, log: log, missed: make(signal, 1), deaf: make(signal, 1)}).run(ctx)
}

// watcher runs one Watch, and is its backend's Listener.
type watcher struct {
	Watch

	log          *slog.Logger
	looks        *looks
	missed, deaf signal
}

// signal wakes the polling loop. Raising it twice is the same as once.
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

	// An event may have been on its way. Where versions are kept, it can wait.
	if w.Source.Versioning() != backend.VersionsKept {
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
		_ = w.Source.Sweep(ctx) // Behind says how it went.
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
