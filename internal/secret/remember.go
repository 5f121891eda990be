package secret

import (
	"maps"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// maxRemembered leaves out whole files, which are recognised by what is in them.
const maxRemembered = 16 << 10

// Values returns the secrets that m knows, so that another Mask can be given
// them without reading their states again. It reports whether that is all of them.
func (m *Mask) Values() (values []string, all bool) {
	values = slices.AppendSeq(slices.Collect(maps.Keys(m.values.all)), maps.Keys(m.padded))
	n := len(values)
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) > maxRemembered })
	return values, len(values) == n
}

// Recall adds what Values returned.
func (m *Mask) Recall(values []string, all bool) {
	for _, value := range values {
		m.Add(Hits{{Value: value}})
	}
	m.lacking = m.lacking || !all
}

// Lacks reports whether s can have secrets that were left out of those recalled.
// Those of an encrypted state always are.
func (m *Mask) Lacks(s *tfstate.State) bool { return m.lacking || s.Key != nil }

// HasRecalled says that the secrets of s were among those recalled. Unless some
// were left out, AddState need then not read it.
func (m *Mask) HasRecalled(s *tfstate.State) {
	if !m.Lacks(s) {
		m.recalled = append(m.recalled, s)
	}
}
