package restore

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// nothingWritten is the Detail of a failure that left the state as it was.
const nothingWritten = "nothing was written"

// announce tells the journal what is about to be written.
func (p *Plan) announce(ctx context.Context, before *snapshot.Snapshot, sum snapshot.Digest) error {
	event := snapshot.Event{Action: snapshot.Restore, State: p.To.String(), Snapshots: []snapshot.ID{p.From.ID}, Revision: p.Revision, SHA256: sum}
	if before != nil {
		event.Snapshots = append(event.Snapshots, before.ID)
	}
	if len(p.Targets) > 0 {
		event.Detail = fmt.Sprint("only ", p.Targets)
	}
	return p.restorer.Archive.Log(ctx, event)
}

// retract tells the journal that the state does not hold what was announced.
func (p *Plan) retract(ctx context.Context, sum snapshot.Digest, untouched bool) error {
	event := snapshot.Event{Action: snapshot.RestoreFailed, State: p.To.String(), SHA256: sum}
	if untouched {
		event.Detail = nothingWritten
	}
	return p.restorer.Archive.Log(ctx, event)
}

// resume takes up a restore that broke off. By recording what it found, that
// restore moved @~1 and its like.
func (p *Plan) resume(ctx context.Context) error {
	events, err := p.restorer.Archive.Events(ctx)
	if p.broken = unfinished(p.past, events); p.broken != nil && p.broken.Revision == p.Revision {
		if meant := p.History.ByID(p.broken.Snapshots[0]); meant != nil && meant.ID != p.From.ID {
			p.From, p.Resumed = meant, true
		}
	}
	return err
}

// unfinished returns the last restore that may have touched a state, if nothing
// whole has been seen there since.
func unfinished(h *snapshot.History, journal []snapshot.Event) *snapshot.Event {
	var touching []snapshot.Event
	for _, e := range journal {
		switch n := len(touching); {
		case e.State != h.State.String(), e.Origin != "":
		case e.Action == snapshot.Restore:
			touching = append(touching, e)
		case e.Action == snapshot.RestoreFailed && e.Detail == nothingWritten && n > 0 && touching[n-1].SHA256 == e.SHA256:
			touching = touching[:n-1]
		}
	}
	if len(touching) == 0 {
		return nil
	}
	last := &touching[len(touching)-1]
	if slices.ContainsFunc(h.Snapshots, func(s *snapshot.Snapshot) bool { return s.Restorable() && s.Seen.After(last.At) }) {
		return nil
	}
	return last
}
