package audit

import (
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// erroredFindings judges an errored.tfstate, whose own coming and going is no
// damage: what matters is whether its content reached a backend.
func (c *stateCase) erroredFindings() (findings []Finding) {
	for _, s := range c.results {
		if !s.Format.Whole() {
			continue
		}
		f := raiseAt(ErroredState, s)
		f.Evidence.LastGood, f.Fix = s.ID, command("restore", s.ID)
		f.say("Terraform could not save serial %d, with %s, to its backend", s.Serial, c.holding(s))
		for _, r := range c.relatives {
			if !r.State.Errored() {
				f.resolveBy(c.rescue(r.record, s))
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// rescue returns the result by which an errored state's content reached r, or nil.
func (c *stateCase) rescue(r *record, errored *snapshot.Snapshot) *snapshot.Snapshot {
	if restored := firstOf(r.results, func(s *snapshot.Snapshot) bool { return s.Restore != nil && s.Restore.Snapshots[0] == errored.ID }); restored != nil {
		return restored
	}
	since := errored.Written.Truncate(time.Second) // Some servers date to the second.
	later := slices.DeleteFunc(slices.Clone(r.results), func(s *snapshot.Snapshot) bool { return s.Written.Before(since) })
	return soonAfter(later, func(s *snapshot.Snapshot) bool {
		if s.Lineage == errored.Lineage && (s.Serial < errored.Serial || s.Serial == errored.Serial && c.differ(errored, s)) {
			return false
		}
		return c.keeps(errored, s)
	})
}
