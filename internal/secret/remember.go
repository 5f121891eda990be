package secret

import (
	"maps"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Of a value over maxRemembered, such as a whole file, only the two ends are
// remembered. Any text that holds it holds those.
const (
	maxRemembered = 16 << 10
	endSize       = 2 << 10
)

// Values returns the secrets that m knows, so that another Mask can be given
// them without reading their states again. It reports whether all are whole.
func (m *Mask) Values() (values []string, all bool) {
	all = true
	for _, value := range slices.AppendSeq(slices.Collect(maps.Keys(m.values.all)), maps.Keys(m.padded)) {
		if len(value) <= maxRemembered {
			values = append(values, value)
		} else {
			values, all = append(values, ends(value)...), false
		}
	}
	return values, all
}

func ends(value string) []string {
	return []string{strings.ToValidUTF8(value[:endSize], ""), strings.ToValidUTF8(value[len(value)-endSize:], "")}
}

// Recall adds what Values returned.
func (m *Mask) Recall(values []string, all bool) {
	for _, value := range values {
		m.Add(Hits{{Value: value}})
	}
	m.lacking = m.lacking || !all
}

// Lacks reports whether s can have secrets that were left out of those recalled.
// Those of an encrypted state are, without the passphrase.
func (m *Mask) Lacks(s *tfstate.State) bool { return m.lacking || s.Key != nil }

// HasRecalled says that the secrets of s were among those recalled. Unless some
// were left out, AddState need then not read it.
func (m *Mask) HasRecalled(s *tfstate.State) {
	if !m.Lacks(s) {
		m.recalled = append(m.recalled, s)
	}
}
