package secret

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Redacted stands in for a secret.
const Redacted = "(sensitive)"

// Mask holds the secret values seen so far. The zero value is ready to use.
// Hides and Redact may run concurrently, but not with Add or AddState.
type Mask struct {
	values  valueSet
	digests digestSet
	padded  map[string]bool // values as they were before trimming, which hash differently

	recalled []*tfstate.State // see HasRecalled
	lacking  bool

	seed maphash.Seed
	seen map[scanned]struct{}
}

// scanned identifies JSON text by its hash, so that no state is kept alive.
type scanned struct {
	hash uint64
	rule *resourceRule
}

// AddState adds the secrets of a state. It reads only the pieces that Mark has
// not cleared and that it has not read before, and marks them.
func (m *Mask) AddState(s *tfstate.State) {
	if !slices.Contains(m.recalled, s) {
		m.AddPart(s, s.Resources())
	}
}

// AddPart is AddState for the outputs and some of the resources: in a walk
// through a history, those that the last version did not have.
func (m *Mask) AddPart(s *tfstate.State, resources iter.Seq[tfstate.Resource]) {
	if outputs := s.Outputs(); m.firstSight(outputs.Raw, nil) {
		for name, output := range outputs.ForEach {
			m.Add(InOutput(name.Str, output))
		}
	}
	for _, hits := range inResources(resources, m.firstSight) {
		m.Add(hits)
	}
}

func (m *Mask) firstSight(text string, rule *resourceRule) bool {
	if m.seen == nil {
		m.seed, m.seen = maphash.MakeSeed(), map[scanned]struct{}{}
	}
	before := len(m.seen)
	m.seen[scanned{maphash.String(m.seed, text), rule}] = struct{}{}
	return len(m.seen) > before
}

// Add adds the values of hits, except those too common to be looked for
// elsewhere, such as "1", "true", a region or an ARN.
func (m *Mask) Add(hits Hits) {
	for _, hit := range hits {
		value := strings.TrimSpace(hit.Value)
		if isTrivial(value) {
			continue
		}
		if value != hit.Value && !m.padded[hit.Value] {
			if m.padded == nil {
				m.padded = map[string]bool{}
			}
			padded := strings.Clone(hit.Value)
			m.padded[padded] = true
			m.digests.add(padded)
		}
		if m.values.has(value) {
			continue
		}
		value = strings.Clone(value) // or it would keep its whole piece alive
		m.digests.add(value)
		m.values.add(value)
		m.values.add(strings.ReplaceAll(value, " ", "+")) // as in a query
		if decoded, ok := wholeBase64(value); ok && isText(decoded) {
			if text := strings.TrimSpace(string(decoded)); !isTrivial(text) {
				m.values.add(text)
			}
		}
	}
}

// Hides reports whether text is or holds a secret: whatever InText finds, or a
// known value, be it plain, escaped, encoded or hashed.
func (m *Mask) Hides(text string) bool { return len(m.find(text)) > 0 }

// Knows reports whether text holds a known value, in any disguise. Unlike Hides,
// it does not take what it cannot decode for one.
func (m *Mask) Knows(text string) bool {
	s := newScanner(len(text))
	defer s.finish()
	s.literal = true
	return len(m.known(s, text)) > 0
}

// Is reports whether text as a whole is a known value.
func (m *Mask) Is(text string) bool {
	text = strings.TrimSpace(text)
	return m.values.has(text) || len(text) > maxRemembered && m.values.has(strings.TrimSpace(ends(text)[0]))
}

// Redact replaces each secret part of text with Redacted.
func (m *Mask) Redact(text string) string {
	spans := m.find(text)
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var redacted strings.Builder
	end := 0
	for i, found := range spans {
		if i == 0 || found.start > end {
			redacted.WriteString(text[end:found.start])
			redacted.WriteString(Redacted)
		}
		end = max(end, found.end)
	}
	redacted.WriteString(text[end:])
	return redacted.String()
}

func (m *Mask) find(text string) []span {
	// Each search decodes the text, so each has its own allowance.
	forShapes, forValues := newScanner(len(text)), newScanner(len(text))
	defer forShapes.finish()
	defer forValues.finish()
	return append(forShapes.text(text), m.known(forValues, text)...)
}
