// Package report compiles an audit into something to forward, and writes it in
// each format. docs/reports.md describes them. Nothing here ever sees a secret.
package report

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Report is an audit of an archive, or of some paths as they are now.
type Report struct {
	Generated time.Time     `json:"generated_at"`
	Version   string        `json:"tfblackbox_version"`
	Filter    audit.Filter  `json:"filter"`
	Sources   []string      `json:"sources"`
	Files     int           `json:"files_scanned,omitempty"`
	States    int           `json:"states_recorded,omitempty"`
	Head      snapshot.Head `json:"journal_head,omitzero"` // zero without an archive

	Findings []audit.Finding `json:"findings"`
	Secrets  []audit.Story   `json:"secrets"`
	// Uncovered says what the audit could not see. No filter on rule or severity
	// hides it, as a report without it would claim too much.
	Uncovered []audit.Finding `json:"not_covered"`

	Record *Record `json:"-"` // see AddRecord

	surveyed bool
}

// OfArchive reports on what has been recorded, as of the auditor's last Refresh.
func OfArchive(ctx context.Context, auditor *audit.Auditor, filter audit.Filter, version string) (*Report, error) {
	// The head comes first: all that it vouches for is then in the report.
	head, err := auditor.Archive.Head(ctx)
	if err != nil {
		return nil, err
	}
	findings, err := auditor.Findings(ctx, audit.Query{})
	if err != nil {
		return nil, err
	}
	stories, err := auditor.Stories(ctx, "")
	if err != nil {
		return nil, err
	}
	r := compile(findings, stories, filter, version)
	r.Head = head
	sources, err := auditor.Archive.Sources(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		r.Sources = append(r.Sources, source.Name)
	}
	states, err := auditor.Archive.States(ctx)
	r.States = len(slices.DeleteFunc(states, func(s snapshot.State) bool { return !filter.Concerns(s.Name) }))
	return r, err
}

// OfSurvey reports on a scan of sources. The paths of ignores are relative to
// those, or to the current directory.
func OfSurvey(survey *audit.Survey, ignores audit.Ignores, filter audit.Filter, version string) (*Report, error) {
	here, err := local.Resolve(".")
	if err := errors.Join(err, ignores.Check()); err != nil {
		return nil, err
	}
	findings, stories, files := survey.Result()
	paths := survey.Sources()
	ignores.Apply(findings, append([]string{here}, paths...))
	audit.Sort(findings)
	r := compile(findings, stories, filter, version)
	r.Sources, r.Files, r.surveyed = paths, files, true
	return r, nil
}

func compile(findings []audit.Finding, stories []audit.Story, filter audit.Filter, version string) *Report {
	r := &Report{
		Generated: time.Now().UTC().Truncate(time.Second), Version: version, Filter: filter, Sources: []string{},
		Findings: append([]audit.Finding{}, filter.Apply(findings)...), Secrets: []audit.Story{}, Uncovered: []audit.Finding{},
	}
	for _, f := range (audit.Filter{Period: filter.Period, States: filter.States}).Apply(findings) {
		if f.Rule.Topic() == audit.OnCoverage || f.Rule == audit.BucketUnversioned {
			r.Uncovered = append(r.Uncovered, f)
		}
	}
	onSecrets := len(filter.Rules) == 0 || slices.ContainsFunc(filter.Rules, func(r audit.Rule) bool { return r.Topic() == audit.OnSecrets })
	statuses := map[string][]audit.Status{}
	for _, f := range findings {
		statuses[f.Secret] = append(statuses[f.Secret], f.Status)
	}
	for _, story := range stories {
		story.Accepted = slices.Contains(statuses[story.ID], audit.Accepted) && !slices.Contains(statuses[story.ID], audit.Open)
		if onSecrets && slices.ContainsFunc(story.Sightings, func(s audit.Sighting) bool {
			return filter.Concerns(s.Location) && filter.Overlaps(s.Since, s.Until)
		}) {
			r.Secrets = append(r.Secrets, story)
		}
	}
	return r
}

// Leaks returns the stories of the secrets that have been anywhere but in a state.
func (r *Report) Leaks() []audit.Story {
	return slices.DeleteFunc(slices.Clone(r.Secrets), func(s audit.Story) bool { return !s.Leaked() })
}

// Itemised returns the findings to list one by one. The inventory of secrets in
// states and the coverage have sections of their own, unless a filter asks for them.
func (r *Report) Itemised() []audit.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f audit.Finding) bool {
		return len(r.Filter.Rules) == 0 && (f.Rule == audit.SecretInState || f.Rule.Topic() == audit.OnCoverage && f.Severity < audit.Medium)
	})
}
