package alert

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// The pause after a failure doubles from the one to the other.
const (
	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// courier empties one webhook's queue. It never gives up on an alert.
type courier struct {
	Webhook

	archive *snapshot.Archive
	log     *slog.Logger
	queued  wait.Signal
}

func (c *courier) run(ctx context.Context) {
	for pause := firstPause; ctx.Err() == nil; {
		var retry <-chan time.Time
		queued := c.queued // News is worth an attempt, even in a pause.
		switch sent, err := c.deliverNext(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			delay := pause
			if r, ok := errors.AsType[*refusal](err); ok && r.retryAfter > 0 {
				delay, queued = min(r.retryAfter, longestPause), nil
			}
			c.log.Warn("cannot deliver an alert", "reason", err, "retry_in", delay.String())
			retry, pause = time.After(delay), min(2*pause, longestPause)
		case sent:
			pause = firstPause
			continue
		}
		select {
		case <-ctx.Done():
		case <-queued:
		case <-retry:
		}
	}
}

func (c *courier) deliverNext(ctx context.Context) (sent bool, err error) {
	alert, err := c.archive.NextAlert(ctx, c.Name)
	if alert == nil {
		return false, err
	}
	var event Event
	if err == nil {
		err = json.Unmarshal(alert.Body, &event)
	}
	if err == nil {
		err = c.send(ctx, event)
	}
	if err != nil {
		// It may be this alert that is at fault, and the others would get through.
		if r, refused := errors.AsType[*refusal](err); refused && !r.busy() || errors.Is(err, snapshot.ErrDamaged) {
			err = errors.Join(err, c.archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.PutBack(alert) }))
		}
		return false, err
	}
	c.log.Info("alert delivered", "id", event.ID, "type", event.Type, "finding", alert.Finding)
	return true, c.archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.Delivered(alert) })
}
