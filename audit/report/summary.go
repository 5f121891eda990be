package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/page"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

func count(n int, noun string) string { return english.Plural(n, noun, "") }

// Scope says in a sentence what was audited.
func (r *Report) Scope() string {
	text := count(r.States, "recorded state")
	if r.surveyed {
		text = count(r.Files, "Terraform file")
	}
	if n := len(r.Sources); n > 3 {
		text += " from " + count(n, "source")
	} else if n > 0 {
		text += " in " + english.WordSeries(r.Sources, "and")
	}
	f := r.Filter
	for _, limit := range [][2]string{
		{"only", strings.Join(f.States, ", ")}, {"since", page.When(f.Since)}, {"until", page.When(f.Until)}, {"rules", strings.Trim(fmt.Sprint(f.Rules), "[]")},
	} {
		if limit[1] != "" {
			text += "; " + limit[0] + " " + limit[1]
		}
	}
	if f.AtLeast > audit.Info {
		text += fmt.Sprintf("; severity %s and above", f.AtLeast)
	}
	return text + "."
}

// Verdict is the report in a few sentences, for someone who reads no further.
func (r *Report) Verdict() string {
	tally := audit.Count(r.Findings)
	var urgent []string
	for _, severity := range []audit.Severity{audit.Critical, audit.High} {
		if n := tally.Open[severity]; n > 0 {
			urgent = append(urgent, humanize.Comma(int64(n))+" "+severity.String())
		}
	}
	sentences := []string{"No critical or high finding is open."}
	if n := tally.Open[audit.Critical] + tally.Open[audit.High]; n > 0 {
		sentences[0] = fmt.Sprintf("%s %s action now.", strings.Join(urgent, " and "), english.PluralWord(n, "finding needs", "findings need"))
	}
	credentials, damaged, plans := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, f := range r.Findings {
		switch {
		case f.Rule == audit.SecretInPlan && f.Status == audit.Open:
			plans[f.Location] = true
		case !f.Fails(audit.High):
		case f.Secret != "":
			credentials[f.Secret] = true
		case f.Rule.Topic() == audit.OnHistory || f.Rule.Topic() == audit.OnMigrations:
			damaged[f.Location] = true
		}
	}
	if n := len(credentials); n > 0 {
		sentences = append(sentences, count(n, "credential")+" leaked and should be revoked.")
	}
	if n := len(plans); n > 0 {
		sentences = append(sentences, fmt.Sprintf("%s %s held other secrets.", count(n, "saved plan"), english.PluralWord(n, "has", "have")))
	}
	if n := len(damaged); n > 0 {
		sentences = append(sentences, fmt.Sprintf("%s %s damaged and not yet repaired.", count(n, "state"), english.PluralWord(n, "is", "are")))
	}
	if n := len(r.Uncovered); n > 0 {
		sentences = append(sentences, fmt.Sprintf("Coverage has %s.", count(n, "gap")))
	}
	if f := r.Filter; f.Period != (timeline.Period{}) || len(f.States)+len(f.Rules) > 0 || f.AtLeast > audit.High {
		sentences = append(sentences, "That is within the filter.")
	}
	return strings.Join(sentences, " ")
}

// Tally counts the findings.
func (r *Report) Tally() audit.Tally { return audit.Count(r.Findings) }

// Group is the findings of one rule.
type Group struct {
	audit.Description

	Worst    audit.Finding // its first, and so its most urgent
	Open     int
	Findings []audit.Finding
}

// Groups returns the itemised findings by rule, most urgent first.
func (r *Report) Groups() (groups []*Group) {
	byRule := map[audit.Rule]*Group{}
	for _, f := range r.Itemised() {
		g := byRule[f.Rule]
		if g == nil {
			g = &Group{Worst: f}
			g.Description, _ = f.Rule.Describe()
			byRule[f.Rule], groups = g, append(groups, g)
		}
		if g.Findings = append(g.Findings, f); f.Status == audit.Open {
			g.Open++
		}
	}
	return groups
}

// Stock is the secrets that one state holds, as states must.
type Stock struct {
	State         string
	Current       int
	Unmarked      int // of the current, those that Terraform prints
	Former        int // replaced or removed
	InOldVersions int // of the former, those that the bucket still has
}

// Inventory returns the stock of each state that has had secrets, largest first.
func (r *Report) Inventory() []*Stock {
	stocks := map[string]*Stock{}
	for _, story := range r.Secrets {
		counted := map[string]bool{}
		// Those that stand come first: a secret that has moved is not a former one.
		for _, s := range slices.SortedStableFunc(slices.Values(story.Sightings), func(a, b audit.Sighting) int { return a.Until.Compare(b.Until) }) {
			if !s.InState || counted[s.Location] || !r.Filter.Concerns(s.Location) {
				continue
			}
			stock := cmp.Or(stocks[s.Location], &Stock{State: s.Location})
			if stocks[s.Location], counted[s.Location] = stock, true; s.Fate == audit.Present {
				if stock.Current++; s.Unmarked {
					stock.Unmarked++
				}
			} else {
				stock.Former, stock.InOldVersions = stock.Former+1, stock.InOldVersions+min(s.OldVersions, 1)
			}
		}
	}
	return slices.SortedFunc(maps.Values(stocks), func(a, b *Stock) int { return cmp.Or(b.Current-a.Current, strings.Compare(a.State, b.State)) })
}
