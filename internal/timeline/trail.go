package timeline

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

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
	steps := tr.steps(ctx, h)
	viewer := diff.NewViewer(&tr.mask)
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

	target  tfstate.Target
	watched map[string]bool // resources outside the target that they may have been in

	// These are set by the walk.
	maskMu sync.Mutex
	mask   secret.Mask // of every version
	newest *tfstate.State
}

// step is what one snapshot did to some objects.
type step struct {
	snapshot *snapshot.Snapshot
	changes  []diff.Change
}

func (t *Timeline) newTrail(target tfstate.Target) *trail {
	return &trail{Timeline: t, target: target, watched: map[string]bool{}}
}

// steps returns what happened to the followed objects, newest first. Deltas only
// apply forwards, so where an object came from has to be guessed beforehand.
// If that proves wrong, the history is read again.
func (tr *trail) steps(ctx context.Context, h *snapshot.History) []step {
	stored, err := tr.archive.Dossier(ctx, h.State)
	if err != nil {
		tr.skip(h.Snapshots[0], err)
		return nil
	}
	behind := len(recall(&tr.mask, stored, h)) > 0
	tr.guessOrigins(stored)
	for reader := tr.Timeline; ; reader = New(tr.archive, tr.keys) { // What it skips is counted once.
		steps, newest := compare(ctx, reader, h.Snapshots, func(before, after version) (step, bool) {
			if behind || tr.mask.Lacks(after.state) {
				tr.learnNew(before.state, after.state)
			}
			changes := diff.ObjectsOf(before.state, after.state, tr.watches)
			return step{after.Snapshot, changes}, len(changes) > 0
		})
		if newest.Snapshot == nil || ctx.Err() != nil {
			return nil
		}
		tr.newest = newest.state
		if steps, whole := tr.follow(steps); whole {
			return steps
		}
	}
}

// guessOrigins watches the resources from which the dossier knows of moves that
// lead to the target.
func (tr *trail) guessOrigins(stored snapshot.Dossier) {
	origins := map[string][]string{}
	var leads []string
	for from, to := range gjson.GetBytes(stored.Body, "moves").ForEach {
		if origins[to.Str] = append(origins[to.Str], from.Str); tr.target.Covers(to.Str) {
			leads = append(leads, from.Str)
		}
	}
	for i := 0; i < len(leads); i++ {
		address := leads[i]
		leads = append(leads, origins[address]...)
		delete(origins, address)
		// Any bracket may be where the instance's key starts.
		for end, c := range address + "[" {
			if c == '[' {
				tr.watched[address[:end]] = true
			}
		}
	}
}

func (tr *trail) watches(resource tfstate.ResourceAddress) bool {
	return tr.target.Touches(resource) || len(tr.watched) > 0 && tr.watched[resource.String()]
}

func (tr *trail) learnNew(before, after *tfstate.State) {
	_, come := tfstate.Unshared(before, after)
	tr.maskMu.Lock()
	defer tr.maskMu.Unlock()
	tr.mask.AddPart(after, slices.Values(come))
}

// follow cuts the steps of the watched resources, oldest first, down to those of
// the followed objects. If one came from elsewhere, that is watched from now on,
// and the result is not whole.
func (tr *trail) follow(steps []step) (followed []step, whole bool) {
	whole = true
	former := map[tfstate.Address]bool{} // where they stood before they moved
	for _, s := range slices.Backward(steps) {
		s.changes = slices.DeleteFunc(s.changes, func(c diff.Change) bool {
			return !c.Within(tr.target) && (c.After == nil || !former[c.After.Address])
		})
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
			if origin := c.Before.Address.ResourceAddress; !tr.watches(origin) {
				tr.watched[origin.String()], whole = true, false
			}
		}
		if len(s.changes) > 0 {
			followed = append(followed, s)
		}
	}
	return followed, whole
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
