package timeline

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/suggest"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Event is a change to one object, and the snapshot that made it.
type Event struct {
	diff.Entry

	Snapshot *snapshot.Snapshot
}

// Events returns every change to the objects within target, newest first. It
// follows them back through renames.
func (t *Timeline) Events(ctx context.Context, h *snapshot.History, target tfstate.Target) ([]Event, error) {
	tr := t.newTrail(target)
	steps := slices.Collect(tr.steps(ctx, h))
	viewer := diff.NewViewer(&tr.mask) // only now does it know every secret
	var events []Event
	for _, s := range steps {
		for _, c := range s.changes {
			events = append(events, Event{viewer.Entry(c, false), s.snapshot})
		}
	}
	if len(events) == 0 {
		return nil, tr.notFound(ctx, h)
	}
	return events, ctx.Err()
}

// trail follows the objects within a target back through a history.
type trail struct {
	*Timeline

	target tfstate.Target
	former map[tfstate.Address]bool // where they stood before they moved
	mask   secret.Mask              // of every version so far
	newest *tfstate.State           // set once the walk has begun

	formerResources map[tfstate.ResourceAddress]bool // derived from former; nil when stale
}

// step is what one snapshot did to the followed objects.
type step struct {
	snapshot *snapshot.Snapshot
	changes  []diff.Change
}

func (t *Timeline) newTrail(target tfstate.Target) *trail {
	return &trail{Timeline: t, target: target, former: map[tfstate.Address]bool{}}
}

func (tr *trail) steps(ctx context.Context, h *snapshot.History) iter.Seq[step] {
	return func(yield func(step) bool) {
		// The walk may start before the version that shows a value to be secret.
		unread, err := tr.learnStored(ctx, &tr.mask, h)
		if err != nil {
			tr.skip(h.Snapshots[0], err)
			return
		}
		var newer version
		for older := range tr.backward(ctx, h.Snapshots) {
			if tr.newest == nil {
				tr.newest = older.state
				if len(unread) == 0 {
					tr.mask.HasRecalled(older.state)
				}
				tr.mask.AddState(older.state)
			} else if changes := tr.between(older.state, newer.state); len(changes) > 0 && !yield(step{newer.Snapshot, changes}) {
				return
			}
			newer = older
		}
		if newer.state == nil || ctx.Err() != nil {
			return
		}
		first := step{snapshot: newer.Snapshot}
		for _, o := range tr.objects(newer.state) {
			first.changes = append(first.changes, diff.Change{Action: diff.Added, After: o})
		}
		if len(first.changes) > 0 {
			yield(first)
		}
	}
}

func (tr *trail) between(older, newer *tfstate.State) []diff.Change {
	gone, come := tfstate.Unshared(older, newer)
	tr.mask.AddPart(older, slices.Values(gone))
	if !slices.ContainsFunc(append(gone, come...), func(r tfstate.Resource) bool { return tr.concerns(r.Header()) }) {
		return nil
	}
	changes := slices.DeleteFunc(diff.Objects(older, newer), func(c diff.Change) bool {
		return !c.Within(tr.target) && (c.After == nil || !tr.former[c.After.Address])
	})
	// All leave before any arrives, as two may have changed places.
	for _, c := range changes {
		if c.Action == diff.Moved || c.Action == diff.Added {
			delete(tr.former, c.After.Address)
		}
	}
	for _, c := range changes {
		if c.Action == diff.Moved {
			tr.former[c.Before.Address] = true
		}
	}
	if len(changes) > 0 {
		tr.formerResources = nil
	}
	return changes
}

func (tr *trail) concerns(h tfstate.Header) bool {
	if tr.formerResources == nil {
		tr.formerResources = map[tfstate.ResourceAddress]bool{}
		for address := range tr.former {
			tr.formerResources[address.ResourceAddress] = true
		}
	}
	return tr.formerResources[h.ResourceAddress] || tr.target.Touches(h.ResourceAddress)
}

// objects returns the followed objects of the version that the walk has reached.
func (tr *trail) objects(state *tfstate.State) (objects []*tfstate.Object) {
	for o := range state.ObjectsOf(tr.concerns) {
		if tr.target.Contains(o.Address) || tr.former[o.Address] {
			objects = append(objects, o)
		}
	}
	return objects
}

func (tr *trail) notFound(ctx context.Context, h *snapshot.History) error {
	if skipped := tr.Skipped(); ctx.Err() == nil && tr.newest == nil && len(skipped) > 0 {
		return fmt.Errorf("cannot read %s: %s", h.State.Name, skipped[0].Reason)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return NoSuchAddress(tr.target, "any version of "+h.State.Name, tr.newest, &tr.mask)
}

// NoSuchAddress returns the error for a target that matches nothing, with the
// nearest addresses in state.
func NoSuchAddress(target tfstate.Target, where string, state *tfstate.State, mask *secret.Mask) error {
	var addresses []tfstate.Address
	for o := range state.Objects() {
		addresses = append(addresses, o.Address)
	}
	return fmt.Errorf("%s is not in %s%s", target, where, diff.NewViewer(mask).Redact(suggest.Nearest(string(target), addresses)))
}
