package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// pairing is some objects that a plan destroys, and the new ones that they may be.
// With more than one on a side, it is ambiguous.
type pairing struct {
	gone, come []*tfplan.Change
	certain    bool        // by an id or a name, rather than by values
	declared   []diff.Move // the blocks that once made this move
}

func (p pairing) ambiguous() bool { return len(p.gone) > 1 || len(p.come) > 1 }

// pairer takes the changes that it pairs off its lists.
type pairer struct {
	gone, come []*tfplan.Change
	found      []pairing
	traits     map[*tfplan.Change]*traits
}

func (p *pairer) accept(pairings []pairing) {
	taken := map[*tfplan.Change]bool{}
	for _, pairing := range pairings {
		for _, change := range slices.Concat(pairing.gone, pairing.come) {
			taken[change] = true
		}
	}
	isTaken := func(change *tfplan.Change) bool { return taken[change] }
	p.gone, p.come, p.found = slices.DeleteFunc(p.gone, isTaken), slices.DeleteFunc(p.come, isTaken), append(p.found, pairings...)
}

func (p *pairer) traitsOf(change *tfplan.Change) *traits {
	if p.traits[change] == nil {
		values := change.After
		if change.Action == tfplan.Delete {
			values = change.Before
		}
		p.traits[change] = traitsOf(change.Address.Type, values, change.Unknown)
	}
	return p.traits[change]
}

// byContent pairs by the strongest evidence first.
func (p *pairer) byContent() {
	p.accept(soleOnes(p.sharing(existingObject), true))
	p.come = slices.DeleteFunc(p.come, func(change *tfplan.Change) bool { return change.Importing })
	p.accept(soleOnes(p.sharing(chosenNames), true))

	// Values cannot tell twins apart, but their names within a module can.
	p.accept(soleOnes(p.fitting(func(change *tfplan.Change, _ *traits) string { return change.Address.Name + string(change.Address.Key) }), false))
	// Nothing known fits anything, so it is compared only with what has nothing.
	var pairings []pairing
	for _, pairing := range p.fitting(func(_ *tfplan.Change, t *traits) string { return fmt.Sprint(t.bare) }) {
		pairings = append(pairings, pairing.byKey()...)
	}
	p.accept(pairings)
}

func soleOnes(pairings []pairing, certain bool) []pairing {
	pairings = slices.DeleteFunc(pairings, pairing.ambiguous)
	for i := range pairings {
		pairings[i].certain = certain
	}
	return pairings
}

// byKey settles the one ambiguity that is none: all instances of one resource fit
// those of another, which has the same keys.
func (p pairing) byKey() (pairings []pairing) {
	if len(p.gone) != len(p.come) {
		return []pairing{p}
	}
	for i, gone := range p.gone {
		from, to := gone.Address, p.come[i].Address
		if len(p.gone) > 1 && (from.Key != to.Key || from.ResourceAddress != p.gone[0].Address.ResourceAddress || to.ResourceAddress != p.come[0].Address.ResourceAddress) {
			return []pairing{p}
		}
		pairings = append(pairings, pairing{gone: p.gone[i : i+1], come: p.come[i : i+1]})
	}
	return pairings
}

// chosenNames identifies an object by name. Another alias of the provider, or
// another region, is another place.
func chosenNames(change *tfplan.Change) (keys []string) {
	values, names := change.After, possibleNames(change.Address.Type, change.After)
	if before, _ := change.Objects(); before != nil {
		values, names = change.Before, namesOf(before)
	}
	for _, name := range names {
		keys = append(keys, fmt.Sprintf("%q %q %q", change.Provider, values.Get("region").Str, name))
	}
	return keys
}

// sharing links the changes that have a key in common.
func (p *pairer) sharing(keys func(*tfplan.Change) []string) []pairing {
	links, holders := linkage{}, map[string][]*tfplan.Change{}
	for _, gone := range p.gone {
		for _, key := range keys(gone) {
			holders[key] = append(holders[key], gone)
		}
	}
	for _, come := range p.come {
		for _, key := range keys(come) {
			for _, gone := range holders[key] {
				links.join(gone, come)
			}
			holders[key] = holders[key][:min(1, len(holders[key]))] // One now stands for all.
		}
	}
	return links.pairings(p.gone, p.come)
}

// lookalikes are changes with the same traits, which need only one comparison.
type lookalikes struct {
	traits  []trait // sorted
	changes []*tfplan.Change
}

func classify(changes []*tfplan.Change, traitsOf func(*tfplan.Change) []trait) (classes []*lookalikes) {
	byTraits := map[string]*lookalikes{}
	for _, change := range changes {
		list := slices.Compact(slices.Sorted(slices.Values(traitsOf(change))))
		key := fmt.Sprint(list)
		if byTraits[key] == nil {
			byTraits[key] = &lookalikes{traits: list}
			classes = append(classes, byTraits[key])
		}
		byTraits[key].changes = append(byTraits[key].changes, change)
	}
	return classes
}

// fitting links each new object to the old ones that it fits and that have the
// same label. It compares it only with those that share its rarest trait, which
// keeps the work close to linear.
func (p *pairer) fitting(label func(*tfplan.Change, *traits) string) []pairing {
	all := func(change *tfplan.Change) []trait {
		t := p.traitsOf(change)
		return slices.Concat(t.values, t.shape, []trait{trait(0).and(change.Address.Type).and(change.Provider).and(label(change, t))})
	}
	if len(p.gone) == 0 || len(p.come) == 0 {
		return nil
	}
	planned, wanted := classify(p.come, all), map[trait]bool{}
	for _, class := range planned {
		for _, t := range class.traits {
			wanted[t] = true
		}
	}
	holders := map[trait][]*lookalikes{}
	for _, class := range classify(p.gone, func(change *tfplan.Change) []trait {
		return slices.DeleteFunc(all(change), func(t trait) bool { return !wanted[t] }) // such as ids, which would set all apart
	}) {
		for _, t := range class.traits {
			holders[t] = append(holders[t], class)
		}
	}
	links, linked := linkage{}, map[*lookalikes]bool{}
	for _, come := range planned {
		rarest := slices.MinFunc(come.traits, func(a, b trait) int { return cmp.Compare(len(holders[a]), len(holders[b])) })
		for _, gone := range holders[rarest] {
			if hasAll(gone.traits, come.traits) {
				links.join(gone.changes[0], come.changes[0])
				linked[gone], linked[come] = true, true
			}
		}
	}
	for class := range linked {
		for _, change := range class.changes {
			links.join(change, class.changes[0])
		}
	}
	return links.pairings(p.gone, p.come)
}

// linkage is a union-find structure over the changes that have any link.
type linkage map[*tfplan.Change]*tfplan.Change

func (l linkage) root(change *tfplan.Change) *tfplan.Change {
	for l[change] != nil && l[change] != change {
		l[change] = l[l[change]]
		change = l[change]
	}
	return change
}

func (l linkage) join(a, b *tfplan.Change) {
	a, b = l.root(a), l.root(b)
	l[a], l[b] = b, b
}

func (l linkage) pairings(gone, come []*tfplan.Change) (pairings []pairing) {
	linked := slices.DeleteFunc(slices.Concat(gone, come), func(change *tfplan.Change) bool { return l[change] == nil })
	for _, group := range inOrder(linked, l.root) {
		split := slices.IndexFunc(group, func(change *tfplan.Change) bool { return change.Action != tfplan.Delete })
		pairings = append(pairings, pairing{gone: group[:split], come: group[split:]})
	}
	return pairings
}

// taintedIn returns the objects that would be replaced even if they were moved.
func taintedIn(state *tfstate.State) map[tfstate.Address]bool {
	tainted := map[tfstate.Address]bool{}
	for o := range state.Objects() {
		if o.Tainted {
			tainted[o.Address] = true
		}
	}
	return tainted
}
