package diff

import (
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
)

// pair is the value at one place, before and after. Either may be absent.
type pair struct {
	before, after gjson.Result
	path          []step
	rules         rules
}

// step leads from a pair to one within it. An element of a list can have moved,
// so each side has its own name for it.
type step struct {
	before, after string
	index         bool
}

func (p pair) child(s step, before, after gjson.Result) pair {
	return pair{before, after, append(p.path, s), p.rules}
}

func (p pair) pathLength() (n int) {
	for _, s := range p.path {
		n += len(s.after)
	}
	return n
}

func (p pair) sides() (before, after secret.Path) {
	before, after = make(secret.Path, len(p.path)), make(secret.Path, len(p.path))
	for i, s := range p.path {
		before[i], after[i] = s.before, s.after
	}
	return before, after
}

func (p pair) equal() bool { return canonical(p.before, p.rules) == canonical(p.after, p.rules) }

// walker finds the smallest values that differ. It parses only what differs
// byte for byte. Neither function may keep a pair's path.
type walker struct {
	loose   bool
	enters  func(pair) bool // asked first; false leaves the pair alone
	differs func(pair)
}

func (w walker) walk(p pair) {
	if p.before.Raw == p.after.Raw || !w.enters(p) {
		return
	}
	p.rules.loose = w.loose
	outer := p
	p.before, p.after = p.rules.open(p.before), p.rules.open(p.after)
	p.rules.depth++
	// What appears or disappears is listed leaf by leaf, so that each can be masked.
	both := func(is func(gjson.Result) bool) bool {
		return (is(p.before) || p.before.Type == gjson.Null) && (is(p.after) || p.after.Type == gjson.Null) && (!isBlank(p.before) || !isBlank(p.after))
	}
	// JSON in a string is not the same as that JSON itself.
	quoted := func(v gjson.Result) bool { return outer.rules.unwrap(v).Type == gjson.String }
	alike := p.before.Type != gjson.JSON || p.after.Type != gjson.JSON || !p.rules.embedded || quoted(outer.before) == quoted(outer.after)
	switch {
	case alike && both(gjson.Result.IsObject):
		w.walkObjects(p)
	case alike && both(gjson.Result.IsArray), alike && p.rules.policy && (p.before.IsArray() || p.after.IsArray()):
		w.walkLists(p)
	case outer.equal():
	case p.before.Type == gjson.JSON && !isBlank(p.before), p.after.Type == gjson.JSON && !isBlank(p.after): // of different shapes
		w.walk(pair{before: outer.before, path: p.path, rules: outer.rules})
		w.walk(pair{after: outer.after, path: p.path, rules: outer.rules})
	default:
		outer.before, outer.after = outer.rules.unwrap(outer.before), outer.rules.unwrap(outer.after)
		w.differs(outer)
	}
}

func (w walker) walkObjects(p pair) {
	for _, m := range differingMembers(make([]member, 0, 16), p.before, p.after) {
		w.walk(p.child(step{before: m.name, after: m.name}, gjson.Parse(m.before), gjson.Parse(m.after)))
	}
}

// walkLists sets aside the elements that both sides have, so that an insertion
// does not show as a change to everything after it, and pairs up the rest.
func (w walker) walkLists(p pair) {
	old, next := elements(p.before), elements(p.after)
	same := 0
	for same < min(len(old), len(next)) && old[same] == next[same] {
		same++
	}
	old, next = old[same:], next[same:]
	for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	gone, come := unmatched(old, next, p.rules)
	for n := range max(len(gone), len(come)) {
		var before, after gjson.Result
		s := step{index: true}
		if n < len(gone) {
			before, s.before = gjson.Parse(old[gone[n]]), strconv.Itoa(same+gone[n])
			s.after = s.before
		}
		if n < len(come) {
			if after, s.after = gjson.Parse(next[come[n]]), strconv.Itoa(same+come[n]); s.before == "" {
				s.before = s.after
			}
		}
		w.walk(p.child(s, before, after))
	}
}

// unmatched returns the positions of the elements that only one side has.
// Without a schema a list cannot be told from a set, so if the others changed
// places, and order may matter, it returns every position.
func unmatched(old, next []string, r rules) (gone, come []int) {
	if len(old) == 0 || len(next) == 0 || len(old)+len(next) == 2 {
		return positions(old), positions(next)
	}
	waiting := map[string][]int{}
	for i, text := range canonicalElements(old, r) {
		waiting[text] = append(waiting[text], i)
	}
	var kept []int
	for j, text := range canonicalElements(next, r) {
		if at := waiting[text]; len(at) > 0 {
			kept, waiting[text] = append(kept, at[0]), at[1:]
		} else {
			come = append(come, j)
		}
	}
	if !r.unordered() && !slices.IsSorted(kept) {
		return positions(old), positions(next)
	}
	for _, at := range waiting {
		gone = append(gone, at...)
	}
	slices.Sort(gone)
	return gone, come
}

func positions(list []string) []int {
	all := make([]int, len(list))
	for i := range all {
		all[i] = i
	}
	return all
}
