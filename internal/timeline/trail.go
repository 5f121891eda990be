package timeline

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/backend"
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
	steps, err := tr.steps(ctx, h)
	if err != nil {
		return nil, err
	}
	viewer := diff.NewViewer(&tr.mask)
	var events []Event
	for _, s := range steps {
		for _, c := range s.changes {
			events = append(events, Event{viewer.Entry(c, false), s.snapshot})
		}
	}
	if len(events) == 0 {
		return nil, tr.notFound(h)
	}
	return events, nil
}

// trail follows the objects within a target back through a history.
type trail struct {
	*Timeline

	target tfstate.Target
	// Where else they may have stood, and the resources of those addresses.
	origins         map[tfstate.Address]bool
	originResources map[tfstate.ResourceAddress]bool

	// These are set by the walk.
	maskMu sync.Mutex
	mask   secret.Mask // of every version
	behind bool        // the dossier does not have the secrets of every version
	newest *tfstate.State
}

// step is what one snapshot did to some objects.
type step struct {
	snapshot *snapshot.Snapshot
	changes  []diff.Change
}

func (t *Timeline) newTrail(target tfstate.Target) *trail {
	return &trail{Timeline: t, target: target, origins: map[tfstate.Address]bool{}, originResources: map[tfstate.ResourceAddress]bool{}}
}

// steps returns what happened to the followed objects, newest first. Deltas only
// apply forwards, so where an object came from must be known beforehand. Mostly
// the dossier tells; if not, a walk for all moves does.
func (tr *trail) steps(ctx context.Context, h *snapshot.History) ([]step, error) {
	stored, unread, err := tr.recall(ctx, &tr.mask, h, map[backend.Location]bool{})
	if err != nil {
		return nil, err
	}
	tr.behind = len(unread) > 0
	for _, address := range originsOf(tr.target, stored) {
		tr.watch(address)
	}
	steps, skipped := tr.walk(ctx, h, tr.watchesResource, tr.watches)
	followed, whole := tr.follow(steps)
	if !whole {
		moves, _ := tr.walk(ctx, h, diff.EveryResource, func(c diff.Change) bool { return c.Action == diff.Moved })
		tr.follow(moves)
		steps, skipped = tr.walk(ctx, h, tr.watchesResource, tr.watches)
		followed, _ = tr.follow(steps)
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.skipped = append(tr.skipped, skipped...)
	return followed, ctx.Err()
}

// walk returns the wanted changes to some resources, oldest first.
func (tr *trail) walk(
	ctx context.Context, h *snapshot.History, resources func(tfstate.ResourceAddress) bool, wanted func(diff.Change) bool,
) ([]step, []Skipped) {
	own := New(tr.archive, tr.keys) // so that what is skipped counts once
	steps, newest := eachStep(ctx, own, h.Snapshots, func(before, after version) (step, bool) {
		if tr.behind || tr.mask.Lacks(after.state) {
			tr.learnNew(before.state, after.state)
		}
		s := step{snapshot: after.Snapshot}
		for _, c := range diff.ObjectsOf(before.state, after.state, resources) {
			if wanted(c) {
				s.changes = append(s.changes, diff.Change{Action: c.Action, Before: c.Before.Copy(), After: c.After.Copy()})
			}
		}
		return s, len(s.changes) > 0
	})
	if newest.Snapshot == nil || ctx.Err() != nil {
		return nil, own.skipped
	}
	tr.newest = newest.state
	return steps, own.skipped
}

func (tr *trail) watch(origin tfstate.Address) {
	tr.origins[origin], tr.originResources[origin.ResourceAddress] = true, true
}

func (tr *trail) watches(c diff.Change) bool { return tr.concerns(c, tr.origins) }

// concerns reports whether a change lies within the target, or ends at one of
// some other addresses.
func (tr *trail) concerns(c diff.Change, others map[tfstate.Address]bool) bool {
	return c.Within(tr.target) || c.After != nil && others[c.After.Address]
}

func (tr *trail) watchesResource(resource tfstate.ResourceAddress) bool {
	return tr.originResources[resource] || tr.target.Touches(resource)
}

func (tr *trail) learnNew(before, after *tfstate.State) {
	tr.maskMu.Lock()
	defer tr.maskMu.Unlock()
	learnStep(&tr.mask, before, after)
}

// follow cuts steps, which are oldest first, down to those of the followed
// objects. If one came from an address that was not watched, it is from now on, and
// the result is not whole.
func (tr *trail) follow(steps []step) (followed []step, whole bool) {
	whole = true
	former := map[tfstate.Address]bool{} // where they stood before they moved
	for _, s := range slices.Backward(steps) {
		s.changes = slices.DeleteFunc(s.changes, func(c diff.Change) bool { return !tr.concerns(c, former) })
		// All leave before any arrives, as two may have changed places.
		for _, c := range s.changes {
			if c.Action == diff.Moved || c.Action == diff.Added {
				delete(former, c.After.Address)
			}
		}
		for _, c := range s.changes {
			if c.Action != diff.Moved {
				continue
			}
			former[c.Before.Address] = true
			if origin := c.Before.Address; !tr.origins[origin] && !tr.target.Contains(origin) {
				whole = false
				tr.watch(origin)
			}
		}
		if len(s.changes) > 0 {
			followed = append(followed, s)
		}
	}
	return followed, whole
}

func (tr *trail) notFound(h *snapshot.History) error {
	if skipped := tr.Skipped(); tr.newest == nil && len(skipped) > 0 {
		return fmt.Errorf("cannot read %s: %s", h.State.Name, skipped[0].Reason)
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
