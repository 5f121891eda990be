package report_test

import (
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/audit/report"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

const hostile = "=cmd|<script>x</script> ``` [a](http://x) @all\n# b"

func sample() *report.Report {
	r := &report.Report{Version: "1.0.0", Sources: []string{hostile}, Generated: time.Unix(0, 0)}
	for i, location := range []string{"/repo/env/a b#.tf", "/elsewhere/plan", "s3://bucket/é +/k", hostile} {
		r.Findings = append(r.Findings, audit.Finding{
			ID: "f-" + location, Rule: audit.CredentialInConfig, Severity: audit.High, Status: audit.Open, Line: i,
			Location: location, Message: hostile, Fix: hostile, Place: hostile, Evidence: audit.Evidence{Who: hostile},
		})
	}
	r.Findings[1].Status, r.Findings[1].Acceptance = audit.Accepted, &audit.Acceptance{Who: hostile, Reason: hostile}
	r.Findings = append(r.Findings, audit.Finding{ID: "gone", Rule: audit.StateEmptied, Status: audit.Resolved})
	r.Uncovered = []audit.Finding{{ID: "unread", Rule: audit.NotScanned, Status: audit.Open, Location: hostile, Message: hostile}}
	r.Secrets = []audit.Story{{ID: "s-1", Sightings: []audit.Sighting{{Location: hostile, Place: hostile}, {Location: hostile, InState: true}}}}
	return r
}

func TestSARIFPassesItsSchema(t *testing.T) {
	for _, r := range []*report.Report{{}, sample()} {
		text, err := json.Marshal(r.SARIF("/repo"))
		bt.Must(t, err)
		_, err = sarif.FromBytes(text, sarif.WithStrictValidation())
		bt.Must(t, err)
		bt.Must(t, r.SARIF("/repo").Validate())
		bt.Equal(t, "results are a list", gjson.GetBytes(text, "runs.0.results").IsArray(), true)
	}
	text, err := json.Marshal(sample().SARIF("/repo"))
	bt.Must(t, err)
	results := gjson.GetBytes(text, "runs.0.results")
	for i, want := range []string{"env/a%20b%23.tf", "file:///elsewhere/plan", "s3://bucket/%C3%A9%20+/k"} {
		bt.Equal(t, "uri", results.Array()[i].Get("locations.0.physicalLocation.artifactLocation.uri").Str, want)
	}
	bt.Equal(t, "rules", results.Get("#.ruleId").Raw, `[`+strings.Repeat(`"credential-in-config",`, 4)+`"not-scanned"]`)
	bt.Equal(t, "suppressed", results.Get("#.suppressions.0.kind").Raw, `["external"]`)
}

func TestTextStaysTextInHTML(t *testing.T) {
	var text strings.Builder
	bt.Must(t, sample().WriteHTML(&text))
	if strings.Contains(text.String(), "<script") || !strings.Contains(text.String(), "&lt;script&gt;") {
		t.Errorf("got %s", &text)
	}
}

func TestTextStaysTextInCSV(t *testing.T) {
	var text strings.Builder
	bt.Must(t, sample().WriteCSV(&text))
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	bt.Must(t, err)
	bt.Equal(t, "rows", len(rows), 7)
	for _, row := range rows {
		for _, cell := range row {
			if strings.HasPrefix(cell, "=") {
				t.Errorf("%q is a formula", cell)
			}
		}
	}
	bt.Equal(t, "message", rows[1][7], "'"+hostile)
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	var text strings.Builder
	bt.Must(t, sample().WriteMarkdown(&text))
	// The hostile words hold three backticks at most, so the longer fences go first.
	outside := strings.ReplaceAll(text.String(), "f-"+hostile, "")
	for _, ticks := range []string{"````", "```", "`"} {
		outside = regexp.MustCompile("(?s)"+ticks+".*?"+ticks).ReplaceAllString(outside, "")
	}
	if strings.ContainsAny(outside, "<@[`") {
		t.Errorf("this is not in code: %s", outside)
	}
	for line := range strings.Lines(text.String()) {
		if strings.HasPrefix(line, "|") && strings.Contains(line, "cmd|") {
			t.Errorf("%q has a column too many", line)
		}
	}
}
