package secret

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// place is what a value's surroundings say about it.
type place struct {
	clue     clue
	marks    *pathSet      // the sensitive paths from here down
	resource *resourceRule // set only for a resource's own attributes

	marked   bool // at or below a sensitive path
	whole    bool // secret whatever it holds
	enclosed bool // below a value that is secret as a whole
	// descriptive is set under names such as "id" and "region". An enclosing
	// hit masks such a value here, but it is no secret elsewhere.
	descriptive bool
}

// document scans JSON text and returns its tree, or nil if it has none.
func (s *scanner) document(text string, at place) tree {
	if text == "" {
		return nil
	}
	start := len(s.nodes)
	nodes, ok := appendTree(s.nodes, text)
	if !ok {
		s.add(Hit{Kind: KindUnscanned})
		return nil
	}
	s.nodes = nodes
	s.value(nodes[start:], at)
	s.nodes = s.nodes[:start]
	return nodes[start:]
}

func (s *scanner) value(t tree, at place) {
	if inner := t.unwrap(); inner != nil {
		// An ordinary object can look like a wrapper; its marks then name "value".
		if marks := at.marks.below("value"); marks != nil && !at.marks.ends && inner.member("value") == nil {
			at.marks = marks
		}
		t = inner
	}
	if at.marks != nil && (at.marks.ends || !t.follows(at.marks)) {
		at.marked, at.whole, at.marks = true, true, nil
	}
	if len(t) == 1 {
		s.leaf(t[0].text, at)
		return
	}
	if at.whole {
		s.add(Hit{Kind: cmp.Or(at.clue.kind, KindSensitive), Marked: at.marked})
		at.whole, at.enclosed = false, true
	}
	if t[0].form == objectForm {
		s.object(t, at)
		return
	}
	previous := ""
	for i, element := range t.children() {
		step, inner := strconv.Itoa(i), at
		inner.marks = at.marks.below(step)
		if isFlag(previous) && !strings.HasPrefix(element.scalar(), "--") { // a command's arguments
			inner.clue = stronger(inner.clue, clueIn(previous))
		}
		s.descend(step, element, inner)
		previous = element.scalar()
	}
}

func isFlag(text string) bool {
	return strings.HasPrefix(text, "--") && only(text, alphanumeric|joiner)
}

// follows reports whether marks can be followed into t. If not, as with a set
// that is indexed by its elements, all of t counts as marked.
func (t tree) follows(marks *pathSet) bool {
	if t[0].form != listForm {
		return t[0].form == objectForm
	}
	for step := range marks.steps {
		if !only(step, digit) {
			return false
		}
	}
	return true
}

func (s *scanner) descend(step string, t tree, at place) {
	s.path = append(s.path, step)
	s.value(t, at)
	s.path = s.path[:len(s.path)-1]
}

func (s *scanner) object(t tree, at place) {
	// Two members can speak for the others: a label and a manifest's kind.
	label, rule := "", at.resource
	for _, member := range t.children() {
		if m := &member[0]; isLabel(m.key) {
			label = m.text
		} else if m.key == "kind" && m.text == "Secret" && rule == nil {
			rule = &kubernetesSecret
		}
	}
	var byRule clue
	if rule != nil {
		byRule = rule.clue(t)
	}
	for _, member := range t.children() {
		m := &member[0]
		if len(member) == 1 && m.text == "" {
			continue
		}
		inner := place{marks: at.marks.below(m.key), marked: at.marked, enclosed: at.enclosed}
		inner.clue, inner.descriptive = readName(m.key)
		switch {
		case isLabelled(m.key) && label != "":
			inner.clue = stronger(clueIn(label), clue{at.clue.kind, min(at.clue.strength, fair)})
		case isLabelled(m.key):
			inner.clue = at.clue
		case at.clue.strength == pointing:
			inner.clue.strength = min(inner.clue.strength, faint)
		case !inner.descriptive:
			inner.clue = stronger(inner.clue, at.clue.inherited())
		}
		if rule != nil && slices.Contains(rule.attributes, m.key) {
			inner.clue, inner.whole = stronger(byRule, inner.clue), true
		}
		s.descend(m.key, member, inner)
	}
}

// leaf scans a scalar: first for secrets inside it, then as a whole.
func (s *scanner) leaf(text string, at place) {
	if text == "" {
		return
	}
	before := len(s.hits)
	structured := s.layers < maxLayers && holdsJSON(text)
	if structured {
		s.layers++
		s.document(text, place{clue: at.clue.inherited(), marked: at.marked, enclosed: at.enclosed || at.whole})
		s.layers--
	} else {
		s.record(s.text(text), at.marked)
	}
	certainPart := false
	for i := before; i < len(s.hits); i++ {
		part := &s.hits[i]
		if part.Value == strings.TrimSpace(text) {
			// The shape names the kind, and the name can only add certainty.
			part.Value = text
			part.Certain = part.Certain || part.Kind != KindPasswordHash && at.clue.strength == strong && at.clue.judge(text) == certain
			return
		}
		certainPart = certainPart || part.Certain
	}
	if v := at.judge(text); at.whole || v != harmless && !structured {
		sure := v == certain && !structured && !certainPart // one secret, one finding
		s.add(Hit{Value: text, Kind: cmp.Or(at.clue.kind, KindSensitive), Certain: sure, Marked: at.marked})
	}
}

// judge weighs a scalar against its place.
func (at place) judge(text string) verdict {
	v := at.clue.judge(text)
	switch {
	case at.whole && at.marked && at.clue.strength != faint:
		// Providers mark whatever might be secret, so a mark alone proves little.
		return max(v, clue{KindSensitive, weak}.judge(text))
	case at.enclosed && !at.descriptive && !isTrivial(text):
		return max(v, doubtful)
	}
	return v
}
