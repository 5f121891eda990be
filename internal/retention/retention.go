// Package retention takes snapshots out of an archive: by a policy, or to erase
// what they hold. docs/retention.md describes both.
package retention

import (
	"context"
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
func (p Plan) Apply(ctx context.Context, auditor *audit.Auditor, e snapshot.Event) error {
	// A removal raises no finding, but only if it is all that the rules have to catch up on.
	if _, err := auditor.Refresh(ctx); err != nil {
		return err
	}
	for _, r := range p {
		dossier, err := timeline.New(auditor.Archive, nil).Bequest(ctx, r.History, r.kept())
		if err == nil {
			err = auditor.Archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.Remove(r.History.State, r.Snapshots, e, dossier) })
		}
		if err != nil {
			return err
		}
	}
	_, err := auditor.Refresh(ctx)
	return err
}

func (r Removal) kept() []*snapshot.Snapshot {
	going := map[*snapshot.Snapshot]bool{}
	for _, s := range r.Snapshots {
		going[s] = true
	}
	return slices.DeleteFunc(slices.Clone(r.History.Snapshots), func(s *snapshot.Snapshot) bool { return going[s] })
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
