package audit

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

// Filter narrows a list of findings down. The zero value keeps all.
type Filter struct {
	// Period keeps what was open at some time within it.
	timeline.Period

	States  []string `json:"states,omitempty"` // by name
	Rules   []Rule   `json:"rules,omitempty"`
	AtLeast Severity `json:"severity"`
}

// Apply returns the findings that pass.
func (c Filter) Apply(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return f.Severity < c.AtLeast || len(c.Rules) > 0 && !slices.Contains(c.Rules, f.Rule) ||
			!c.Overlaps(f.At, f.ResolvedAt) || !c.Concerns(f.Location) && !c.Concerns(f.Evidence.Other)
	})
}

// Concerns reports whether a location is one of the states, or a file in the
// working directory of one.
func (c Filter) Concerns(location string) bool {
	return len(c.States) == 0 || slices.ContainsFunc(c.States, func(state string) bool {
		dir := artifact.Unit(artifact.Workdir(state, artifact.State))
		return location == state || filepath.IsAbs(state) && !strings.HasSuffix(strings.TrimSuffix(location, "/.terraform/terraform.tfstate"), ".tfstate") &&
			(location == dir || artifact.Unit(artifact.Workdir(location, "")) == dir)
	})
}

// Check returns an error for a filter that nothing could pass, which would look
// like a clean result. A survey has no history.
func (c Filter) Check(ofSurvey bool) error {
	if !c.Until.IsZero() && c.Until.Before(c.Since) {
		return errors.New("--until is before --since")
	}
	if ofSurvey && c.Period != (timeline.Period{}) {
		return errors.New("--since and --until are for the archive; paths are scanned as they are now")
	}
	for _, rule := range c.Rules {
		if err := rule.Check(); err != nil {
			return err
		}
		if topic := rule.Topic(); ofSurvey && topic != OnSecrets && topic != OnBackends && rule != NotScanned {
			return fmt.Errorf("%s needs a history, which a scan of paths has not; run `tfblackbox snapshot`, and audit without paths", rule)
		}
	}
	return nil
}
