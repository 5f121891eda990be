package audit

import (
	"context"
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

// Apply accepts the open findings that the list covers. Its relative patterns
// see only the part of a location that is below one of the roots.
func (list Ignores) Apply(findings []Finding, roots []string) {
	for _, ignore := range list {
		for i := range findings {
			if f := &findings[i]; f.Status == Open && ignore.Covers(string(f.Rule), f.Location, roots, f.Place) {
				f.Status, f.Acceptance = Accepted, &Acceptance{Who: ignore.Origin, Reason: ignore.Reason, Expires: ignore.Expires}
			}
		}
	}
}

func (a *Auditor) ignore(ctx context.Context, findings []Finding) error {
	sources, err := a.Archive.Sources(ctx)
	roots := make([]string, len(sources))
	for i, source := range sources {
		roots[i] = source.Name
	}
	a.Ignores.Apply(findings, roots)
	return err
}
