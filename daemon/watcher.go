package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

// Watch is a source and its schedule. Zero intervals mean the defaults.
type Watch struct {
	Source        *capture.Source
	PollInterval  time.Duration
	SweepInterval time.Duration
}

// Follow records the source until ctx ends. The last scan is the caller's.
func (w Watch) Follow(ctx context.Context, log *slog.Logger) { w.watcher(log).run(ctx) }

func (w Watch) watcher(log *slog.Logger) *watcher {
	return &watcher{Watch: w, log: log, missed: wait.NewSignal(), deaf: wait.NewSignal(), tried: wait.NewSignal()}
}

// watcher runs one Watch, and is its backend's Listener.
type watcher struct {
	Watch

	log                 *slog.Logger
	looks               *looks
	missed, deaf, tried wait.Signal
	caughtUp            atomic.Bool // a sweep has got to its end, or kept failing
}

func (w *watcher) Changed(name string) { w.looks.request(name) }

func (w *watcher) Missed() { w.missed.Raise() }

func (w *watcher) Deaf(reason string) {
	w.Source.Deaf(reason)
	w.deaf.Raise()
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

// drain finds what an event on its way would have. Where versions are kept, it can delay.
func (w *watcher) drain(ctx context.Context) {
	if w.Source.Versioning() != backend.VersionsKept && !reloading(ctx) {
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

		delay := interval
		if err != nil {
			delay = wait.BackOff(retryAfter, failures, interval)
			failures++
		} else {
			failures = 0
			succeeded()
		}
		w.tried.Raise()
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		case <-w.deaf:
			wait.Sleep(ctx, min(max(retryAfter, 10*took), delay))
		case <-w.missed:
			// Lost events come in storms. Rest, so that scans take at most half our time.
			wait.Sleep(ctx, min(took, interval))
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
		for due := false; !due && wait.Sleep(ctx, min(retryAfter, interval)); {
			due = time.Since(last) >= interval || w.Source.Behind() && time.Since(last) >= wait.BackOff(retryAfter, failures, interval)
		}
		failures++
	}
}
