package page

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Links makes the addresses of the web pages. In a report, which stands alone,
// each is "".
type Links bool

// The two kinds.
const (
	Served  Links = true
	NoLinks Links = false
)

// To returns the address of a page with these names and values.
func (l Links) To(page string, pairs ...string) string {
	if l == NoLinks {
		return ""
	}
	query := url.Values{}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		if pairs[1] != "" {
			query.Set(pairs[0], pairs[1])
		}
	}
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String()
}

// State leads to a state's history.
func (l Links) State(state backend.Location) string {
	return l.To("/state", "name", state.Name, "store", state.Store)
}

// Resource leads to the history of an address.
func (l Links) Resource(state backend.Location, address string) string {
	return l.ResourceAt(state, address, "")
}

// ResourceAt leads to that history as it was at a snapshot. An address with a
// secret key leads to all that it belongs to.
func (l Links) ResourceAt(state backend.Location, address, snapshotID string) string {
	if before, _, masked := strings.Cut(address, secret.Redacted); masked {
		address = before[:max(strings.LastIndex(before, `["`), 0)]
	}
	return l.To("/resource", "name", state.Name, "store", state.Store, "address", address, "rev", snapshotID)
}

// Run leads to what the run that wrote a snapshot changed.
func (l Links) Run(id snapshot.ID) string { return l.To("/compare", "to", id.String()) }

// Resources leads to what a snapshot holds.
func (l Links) Resources(id snapshot.ID) string { return l.To("/resources", "rev", id.String()) }

// Finding leads to one.
func (l Links) Finding(f audit.Finding) string { return l.To("/finding", "id", f.ID) }

// Damage leads to the comparison that shows what a finding is about, if any does.
func (l Links) Damage(f audit.Finding) string {
	e := f.Evidence
	if from := cmp.Or(e.LastGood, e.Origin); from != 0 && e.Snapshot != 0 && from != e.Snapshot && f.Rule != audit.StateCorrupt {
		return l.To("/compare", "from", from.String(), "to", e.Snapshot.String())
	}
	return ""
}
