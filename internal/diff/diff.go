// Package diff compares states by what they mean: which objects were added,
// removed, changed, replaced or moved, and in which attributes. It needs no
// provider schema. What it renders for people goes through a secret.Mask.
package diff

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Action is what happened to an object.
type Action string

// The actions. A moved object may have changed as well.
const (
	Added    Action = "added"
	Removed  Action = "removed"
	Changed  Action = "changed"
	Replaced Action = "replaced"
	Moved    Action = "moved"
)

// Symbol returns the sign that stands for an action in listings.
func (a Action) Symbol() string { return symbols[a] }

var symbols = map[Action]string{Added: "+", Removed: "-", Changed: "~", Replaced: "±", Moved: "→"}

// Change is the fate of one object. Before is nil if it was added, and After
// if it was removed.
type Change struct {
	Action        Action
	Before, After *tfstate.Object
}

// Object returns the object as it was last seen.
func (c Change) Object() *tfstate.Object {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Within reports whether either of the change's addresses lies in one of the
// targets. With no targets, every change does.
func (c Change) Within(targets ...tfstate.Target) bool {
	return len(targets) == 0 || slices.ContainsFunc(targets, func(t tfstate.Target) bool {
		return c.Before != nil && t.Contains(c.Before.Address) || c.After != nil && t.Contains(c.After.Address)
	})
}

// Objects returns the changes from one state to another, by address.
func Objects(before, after *tfstate.State) []Change { return ObjectsOf(before, after, EveryResource) }

// ObjectsOf is Objects for the changes with either end in a wanted resource.
// wanted may be called concurrently.
func ObjectsOf(before, after *tfstate.State, wanted func(tfstate.ResourceAddress) bool) []Change {
	return slices.DeleteFunc(candidates(before, after, wanted), func(c Change) bool { return c.Action == Changed && sameObject(c.Before, c.After) })
}

// EveryResource wants them all.
func EveryResource(tfstate.ResourceAddress) bool { return true }

// candidates is ObjectsOf, except that what is Changed may differ only in spelling.
func candidates(before, after *tfstate.State, wanted func(tfstate.ResourceAddress) bool) []Change {
	goneResources, comeResources := tfstate.Unshared(before, after)
	ours := func(r tfstate.Resource) bool { return wanted(r.Header().ResourceAddress) }
	changes, gone, come := inPlace(parseBoth(goneResources, comeResources, ours))
	// The other resources matter only if one could be the other end of a move.
	if len(gone) > 0 && len(comeResources) > 0 || len(come) > 0 && len(goneResources) > 0 {
		others := func(r tfstate.Resource) bool { return !ours(r) }
		_, otherGone, otherCome := inPlace(parseBoth(goneResources, comeResources, others))
		gone, come = append(gone, otherGone...), append(come, otherCome...)
	}
	m := &matcher{after: after, gone: gone, come: come}
	changes = append(changes, m.moves()...)
	gone, come = pairByAddress(m.gone, m.come, func(b, a *tfstate.Object) bool {
		changes = append(changes, Change{Replaced, b, a})
		return true
	})
	for _, o := range gone {
		changes = append(changes, Change{Action: Removed, Before: o})
	}
	for _, o := range come {
		changes = append(changes, Change{Action: Added, After: o})
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool {
		return !wanted(c.Object().Address.ResourceAddress) && (c.Action != Moved || !wanted(c.Before.Address.ResourceAddress))
	})
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(a.Object().Address.Compare(b.Object().Address), cmp.Compare(a.Action, b.Action))
	})
	return changes
}

// inPlace returns the objects that have stayed at their addresses, and the rest.
// An address that holds another object than before may be either end of a move.
func inPlace(gone, come []*tfstate.Object) (changes []Change, _, _ []*tfstate.Object) {
	gone, come = pairByAddress(gone, come, func(b, a *tfstate.Object) bool {
		if isReplacement(b, a) {
			return false
		}
		changes = append(changes, Change{Changed, b, a})
		return true
	})
	return changes, gone, come
}

func parseBoth(gone, come []tfstate.Resource, wanted func(tfstate.Resource) bool) (before, after []*tfstate.Object) {
	const worthSharing = 256
	if len(gone) < worthSharing {
		return parse(gone, wanted), parse(come, wanted)
	}
	var parsing sync.WaitGroup
	parsing.Go(func() { before = parse(gone, wanted) })
	after = parse(come, wanted)
	parsing.Wait()
	return before, after
}

func parse(resources []tfstate.Resource, wanted func(tfstate.Resource) bool) []*tfstate.Object {
	var objects []*tfstate.Object
	for _, r := range resources {
		if !wanted(r) {
			continue
		}
		for _, p := range r.Instances {
			objects = append(objects, r.Object(p))
		}
	}
	return objects
}

// pairByAddress offers take each pair at one address, and returns the objects
// that had no partner or were not taken.
func pairByAddress(gone, come []*tfstate.Object, take func(before, after *tfstate.Object) bool) (_, _ []*tfstate.Object) {
	at := make(map[tfstate.Address]*tfstate.Object, len(gone))
	for _, o := range gone {
		at[o.Address] = o
	}
	taken := map[*tfstate.Object]bool{}
	for _, a := range come {
		if b := at[a.Address]; b != nil && !taken[b] && take(b, a) {
			taken[a], taken[b] = true, true
		}
	}
	return without(gone, taken), without(come, taken)
}

func without(objects []*tfstate.Object, taken map[*tfstate.Object]bool) []*tfstate.Object {
	return slices.DeleteFunc(objects, func(o *tfstate.Object) bool { return taken[o] })
}

// sameObject reports whether there is nothing to show between two records.
func sameObject(b, a *tfstate.Object) bool {
	return len(bookkeeping(b, a)) == 0 && sameAttributes(b, a)
}

func sameAttributes(b, a *tfstate.Object) bool {
	same := true
	w := walker{loose: b.Flat || a.Flat, differs: func(pair) { same = false }}
	w.enters = func(pair) bool { return same }
	w.walk(pair{before: b.Attributes, after: a.Attributes})
	return same
}

// Counts is how many objects met each fate.
type Counts struct {
	Added    int `json:"added"`
	Changed  int `json:"changed"`
	Replaced int `json:"replaced"`
	Removed  int `json:"removed"`
	Moved    int `json:"moved"`
}

// Count tallies changes.
func Count(changes []Change) Counts {
	var c Counts
	for _, change := range changes {
		c.add(change.Action)
	}
	return c
}

func (c *Counts) add(action Action) {
	switch action {
	case Added:
		c.Added++
	case Changed:
		c.Changed++
	case Replaced:
		c.Replaced++
	case Removed:
		c.Removed++
	case Moved:
		c.Moved++
	}
}

// String returns, for example, "+2 ~1 -0 →3".
func (c Counts) String() string {
	s := fmt.Sprintf("+%d ~%d -%d", c.Added, c.Changed, c.Removed)
	if c.Replaced > 0 {
		s += fmt.Sprintf(" ±%d", c.Replaced)
	}
	if c.Moved > 0 {
		s += fmt.Sprintf(" →%d", c.Moved)
	}
	return s
}
