package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	// Each pack starts a state with a full copy, so a push waits for a lull, but
	// no longer than maxPushDelay. An apply then costs few packs.
	pushLull     = time.Second
	maxPushDelay = 20 * time.Second

	maxPushBackOff = time.Minute
	lastPushTime   = 10 * time.Second
)

// Pusher is the Mirror that pushes an archive. It shares nothing with the
// recorder but the archive, so it cannot hold that up, and it sends what other
// processes store as well.
type Pusher struct {
	mirror  *mirror.Mirror
	archive *snapshot.Archive
	log     *slog.Logger
}

// NewPusher checks the settings, and contacts nobody.
func NewPusher(ctx context.Context, settings config.Mirror, archive *snapshot.Archive, log *slog.Logger) (*Pusher, error) {
	m, err := mirror.Open(ctx, settings)
	return &Pusher{m, archive, log}, err
}

// Lag implements Mirror.
func (p *Pusher) Lag(ctx context.Context) (time.Duration, error) {
	lag, err := p.mirror.Lag(ctx, p.archive)
	return lag.Age, err
}

// Run implements Mirror. It ends with one more push, unless the next Daemon is
// waiting to record.
func (p *Pusher) Run(ctx context.Context) {
	for failures := 0; p.awaitLull(ctx); {
		if err := p.push(ctx); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			delay := wait.BackOff(retryAfter, failures, maxPushBackOff)
			p.log.Error("cannot push to the mirror", "reason", err, "retry_in", delay)
			wait.Sleep(ctx, delay)
			failures++
		}
	}
	if reloading(ctx) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPushTime)
	defer cancel()
	if err := p.push(ctx); err != nil {
		p.log.Error("the mirror is left behind until the next start", "reason", err)
	}
}

// awaitLull reports whether something was ready to be pushed before ctx ended.
func (p *Pusher) awaitLull(ctx context.Context) bool {
	for pending, waited := 0, time.Duration(0); wait.Sleep(ctx, pushLull); {
		lag, err := p.mirror.Lag(ctx, p.archive)
		// Even with nothing to send, a push moves the cursor past what was pulled.
		waited += pushLull
		if pending == 0 && lag.Pending > 0 {
			waited = pushLull
		}
		if err != nil || lag.Pending > 0 && lag.Pending == pending || waited >= maxPushDelay {
			return true // The push reports the error.
		}
		pending = lag.Pending
	}
	return false
}

func (p *Pusher) push(ctx context.Context) error {
	pushed, err := p.mirror.Push(ctx, p.archive)
	if pushed.Packs > 0 {
		p.log.Info("pushed", "mirror", p.mirror.String(), "packs", pushed.Packs, "snapshots", pushed.Snapshots, "bytes", pushed.Bytes)
	}
	return err
}
