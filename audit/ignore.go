package audit

import (
	"fmt"

	"github.com/tfblackbox/tfblackbox/internal/config"
)

// Ignores is the configuration's standing acceptances.
type Ignores []config.Ignore

// Check returns an error for one that names no rule.
func (list Ignores) Check() error {
	for _, ignore := range list {
		if err := Rule(ignore.Rule).Check(); err != nil && ignore.Rule != "*" {
			return fmt.Errorf("%s: %w", ignore.Origin, err)
		}
	}
	return nil
}

// Apply accepts the open findings that the list covers.
func (list Ignores) Apply(findings []Finding) {
	for _, ignore := range list {
		for i := range findings {
			if f := &findings[i]; f.Status == Open && ignore.Covers(string(f.Rule), f.Location, f.Place) {
				f.Status, f.Acceptance = Accepted, &Acceptance{Who: ignore.Origin, Reason: ignore.Reason, Expires: ignore.Expires}
			}
		}
	}
}
