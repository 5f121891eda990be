package audit

import (
	"slices"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// withdrawSpurious takes out of a verdict what the rules raise only because
// snapshots have been pruned or purged, and returns the rows that remember those.
// They are the findings that came up when nothing else had happened.
func (p *pass) withdrawSpurious(d snapshot.Due, old []Finding, v *verdict) (rows []snapshot.Finding) {
	was, wasSpurious := map[string]Status{}, map[string]bool{}
	for _, f := range old {
		was[f.ID] = f.Status
	}
	for _, f := range keep(p, p.Archive.Findings)(p.ctx, snapshot.FindingFilter{Subject: d.Subject, Spurious: true, Brief: true}) {
		wasSpurious[f.ID] = true
	}
	v.findings = slices.DeleteFunc(v.findings, func(f Finding) bool {
		rule, _ := f.Rule.Describe()
		// A new version shows how things really stand.
		lasts := wasSpurious[f.ID] && (!rule.passing || !d.Changed)
		raised := was[f.ID] == "" || was[f.ID] == Resolved && f.Status == Open
		spurious := rule.Topic != OnSecrets && (lasts || d.Removal && raised)
		if spurious {
			rows = append(rows, snapshot.Finding{ID: f.ID, Rule: string(f.Rule), Spurious: true})
		}
		return spurious
	})
	return rows
}
