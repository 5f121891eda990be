// Package retention takes snapshots out of an archive: by a policy, or to erase
// what they hold. docs/retention.md describes both.
package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Removal is what is to go from one state.
type Removal struct {
	History   *snapshot.History
	Snapshots []*snapshot.Snapshot // oldest first
}

// Plan is the states that would lose something, by name.
type Plan []Removal

// Snapshots returns all that would go.
func (p Plan) Snapshots() (all []*snapshot.Snapshot) {
	for _, r := range p {
		all = append(all, r.Snapshots...)
	}
	return all
}

// Apply carries out a plan, each state in a transaction of its own, and brings
// the findings up to date. e is what the journal says of it. The files still
// have traces of the content until the archive is compacted.
//
// A state that has gained snapshots since it was planned is left alone, and
// returned as stale.
func (p Plan) Apply(ctx context.Context, auditor *audit.Auditor, e snapshot.Event) (done Plan, stale []snapshot.State, err error) {
	// A removal raises no finding, but only if it is all that the rules have to catch up on.
	if _, err := auditor.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	for _, r := range p {
		dossier, err := timeline.New(auditor.Archive, auditor.Keys).Bequest(ctx, r.History, r.kept(), e.Action)
		if err == nil {
			err = auditor.Archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.Remove(r.History, r.Snapshots, e, dossier) })
		}
		switch {
		case errors.Is(err, snapshot.ErrStale):
			stale = append(stale, r.History.State)
		case err != nil:
			return done, stale, err
		default:
			done = append(done, r)
		}
	}
	_, err = auditor.Refresh(ctx)
	return done, stale, err
}

// maxRounds is how often a removal is planned before a busy state makes it give up.
const maxRounds = 10

// pursue applies p, and then what replan returns, until that is nothing. It
// returns all that it removed.
func (p Plan) pursue(ctx context.Context, auditor *audit.Auditor, e snapshot.Event, replan func(stale []snapshot.State) (Plan, error)) (removed Plan, err error) {
	for round := 0; len(p) > 0 && err == nil; round++ {
		if round == maxRounds {
			return removed, fmt.Errorf("%s keeps gaining snapshots; wait until its run has ended", p[0].History.State)
		}
		done, stale, failure := p.Apply(ctx, auditor, e)
		if removed = append(removed, done...); failure != nil {
			return removed, failure
		}
		p, err = replan(stale)
	}
	return removed, err
}

func (r Removal) kept() []*snapshot.Snapshot {
	return without(r.History.Snapshots, r.Snapshots)
}

func without[T comparable](list, unwanted []T) []T {
	going := map[T]bool{}
	for _, item := range unwanted {
		going[item] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return going[item] })
}

// plan removes from each state the snapshots that choose picks.
func plan(ctx context.Context, archive *snapshot.Archive, states []snapshot.State, choose func(*snapshot.History) ([]*snapshot.Snapshot, error)) (Plan, error) {
	var p Plan
	for _, state := range states {
		h, err := archive.History(ctx, state)
		if err != nil {
			return nil, err
		}
		chosen, err := choose(h)
		if err != nil {
			return nil, err
		}
		if len(chosen) > 0 {
			p = append(p, Removal{h, chosen})
		}
	}
	return p, nil
}
