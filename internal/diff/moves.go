package diff

import (
	"maps"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// clue is one way to recognise an object at another address. It counts only
// for a key that one object has before, one has after, and no other has at all.
type clue struct {
	key         func(*tfstate.Object) string // "" if the object has none
	acrossTypes bool
	confirm     func(before, after *tfstate.Object) bool // may be nil
	// sketch, if set, is a part of a costly key. That is made only for the objects
	// that have a sketch in common.
	sketch func(*tfstate.Object) string
}

// clues are in order of strength.
var clues = []clue{
	{key: identity},
	{key: arn},
	{key: ID, confirm: mayBeSame},
	{key: ID, acrossTypes: true, confirm: func(b, a *tfstate.Object) bool {
		return mayBeSame(b, a) && (typeFamily(b) == typeFamily(a) || generatedID(b) && generatedID(a))
	}},
	{key: func(o *tfstate.Object) string {
		if !hasContent(o.Attributes) {
			return ""
		}
		return canonical(o.Attributes, rules{})
	}, confirm: mayBeSame, sketch: func(o *tfstate.Object) string { return canonical(o.Attributes.Get("id"), rules{}) }},
}

// resembling returns the objects that may have the key of one of the others.
func (c clue) resembling(objects, others []*tfstate.Object) []*tfstate.Object {
	if c.sketch == nil {
		return objects
	}
	sketches := make(map[string]bool, len(others))
	for _, o := range others {
		sketches[c.sketch(o)] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *tfstate.Object) bool { return !sketches[c.sketch(o)] })
}

// matcher finds moves among the objects that left an address and those that
// came to one, and takes them off its lists.
type matcher struct {
	after      *tfstate.State
	gone, come []*tfstate.Object
	found      []Change
}

func (m *matcher) moves() []Change {
	for _, c := range clues {
		if len(m.gone) > 0 && len(m.come) > 0 {
			m.accept(m.follow(c))
		}
	}
	if len(m.found) > 0 {
		m.accept(m.carriedAlong())
	}
	return m.found
}

func (m *matcher) accept(moves []Change) {
	taken := map[*tfstate.Object]bool{}
	for _, move := range moves {
		if move.Before.Address != move.After.Address {
			m.found, taken[move.Before], taken[move.After] = append(m.found, move), true, true
		}
	}
	m.gone, m.come = without(m.gone, taken), without(m.come, taken)
}

func (m *matcher) follow(c clue) []Change {
	type key struct{ resourceType, value string }
	keyOf := func(o *tfstate.Object) (k key) {
		if !o.Address.Data && o.Address.Deposed == "" {
			k.value = c.key(o)
		}
		if !c.acrossTypes {
			k.resourceType = o.Address.Type
		}
		return k
	}
	// sole maps each key to its object, or to nil if there are several.
	sole := func(objects []*tfstate.Object) map[key]*tfstate.Object {
		byKey := make(map[key]*tfstate.Object, len(objects))
		for _, o := range objects {
			k := keyOf(o)
			if _, several := byKey[k]; several || k.value == "" {
				o = nil
			}
			byKey[k] = o
		}
		return byKey
	}
	gone, candidates, types := sole(c.resembling(m.gone, m.come)), map[key]Change{}, map[string]bool{}
	arrived := map[tfstate.Address]bool{}
	for k, a := range sole(c.resembling(m.come, m.gone)) {
		if b := gone[k]; a != nil && b != nil && (c.confirm == nil || c.confirm(b, a)) {
			candidates[k], types[a.Address.Type], arrived[a.Address] = Change{Moved, b, a}, true, true
		}
	}
	if len(candidates) == 0 {
		return nil
	}

	for o := range m.after.ObjectsOf(func(h tfstate.Header) bool { return c.acrossTypes || types[h.Type] }) {
		if !arrived[o.Address] {
			delete(candidates, keyOf(o))
		}
	}
	return slices.Collect(maps.Values(candidates))
}

// carriedAlong finds what has no identity of its own, such as a data source or
// a deposed object, but stands unchanged in a module or instance that moved.
func (m *matcher) carriedAlong() []Change {
	modules, instances := map[string]string{}, map[tfstate.Address]tfstate.Address{}
	for _, move := range m.found {
		from, to := move.Before.Address, move.After.Address
		instances[from] = to
		if from.Module != to.Module && from.Type == to.Type && from.Name == to.Name {
			if other, ok := modules[from.Module]; !ok || to.Module < other { // The order of m.found must not matter.
				modules[from.Module] = to.Module
			}
		}
	}
	come := make(map[tfstate.Address]*tfstate.Object, len(m.come))
	for _, o := range m.come {
		come[o.Address] = o
	}
	var moves []Change
	for _, b := range m.gone {
		current := b.Address
		current.Deposed = ""
		to, ok := instances[current]
		if !ok {
			to = current
			to.Module, ok = modules[current.Module]
		}
		to.Deposed = b.Address.Deposed
		if a := come[to]; ok && a != nil && sameAttributes(b, a) {
			moves = append(moves, Change{Moved, b, a})
			delete(come, to)
		}
	}
	return moves
}
