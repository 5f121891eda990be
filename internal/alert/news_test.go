package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
)

func TestWhatIsNews(t *testing.T) {
	now := time.Now()
	started, bucket := now.Add(-time.Hour), backend.Location{Name: "s3://bucket"}
	one := func(rule audit.Rule, status audit.Status, age time.Duration) []audit.Finding {
		d, _ := rule.Describe()
		return []audit.Finding{{ID: "f", Rule: rule, Severity: d.Severity, Status: status, Location: "s3://bucket/key", At: now.Add(-age)}}
	}
	const (
		copying    = "copying"
		copied     = "copied"
		summarised = "summarised"
		fresh      = time.Second
		old        = 100 * 24 * time.Hour
	)
	open, closed := map[string]bool{"f": true}, map[string]bool{"f": false}
	for name, c := range map[string]struct {
		stage    string
		told     map[string]bool
		findings []audit.Finding
		want     string
	}{
		"a new finding":                    {summarised, nil, one(audit.StateDeleted, audit.Open, fresh), "1 opened"},
		"one that was told":                {summarised, open, one(audit.StateDeleted, audit.Open, fresh), ""},
		"its end":                          {summarised, open, one(audit.StateDeleted, audit.Resolved, old), "1 closed"},
		"an end that was told":             {summarised, closed, one(audit.StateDeleted, audit.Resolved, fresh), ""},
		"an acceptance":                    {summarised, open, one(audit.StateDeleted, audit.Accepted, fresh), "1 closed"},
		"an acceptance that expired":       {summarised, closed, one(audit.StateDeleted, audit.Open, old), "1 opened"},
		"one that was accepted before":     {summarised, nil, one(audit.SecretUnmarked, audit.Accepted, fresh), "1 unsaid"},
		"one that came and went":           {summarised, nil, one(audit.StateDeleted, audit.Resolved, fresh), "1 opened 1 closed"},
		"one that came and went long ago":  {summarised, nil, one(audit.StateDeleted, audit.Resolved, old), "1 unsaid"},
		"a mild one":                       {summarised, nil, one(audit.SecretInState, audit.Open, fresh), ""},
		"one that has become mild":         {summarised, open, one(audit.SecretInState, audit.Open, fresh), ""},
		"one that has been explained":      {summarised, open, one(audit.StateMigrated, audit.Open, fresh), "1 closed"},
		"the end of one that became mild":  {summarised, open, one(audit.SecretInState, audit.Resolved, fresh), "1 closed"},
		"many new ones":                    {summarised, nil, slices.Repeat(one(audit.StateDeleted, audit.Open, fresh), 50), "50 opened"},
		"many old ones":                    {summarised, nil, slices.Repeat(one(audit.StateDeleted, audit.Open, old), 50), "50 past"},
		"the past, during a first copy":    {copying, nil, one(audit.StateDeleted, audit.Open, 2*time.Hour), ""},
		"a leak, during a first copy":      {copying, nil, one(audit.CredentialInPlan, audit.Open, fresh), ""},
		"an accident, during a first copy": {copying, nil, one(audit.StateDeleted, audit.Open, fresh), "1 opened"},
		"the past, after a first copy":     {copied, nil, one(audit.StateDeleted, audit.Open, 2*time.Hour), "1 past"},
		"an outage that has just begun":    {summarised, nil, one(audit.SourceUnreachable, audit.Open, fresh), ""},
		"an outage that was brief":         {summarised, nil, one(audit.SourceUnreachable, audit.Resolved, fresh), "1 unsaid"},
		"a source that never worked":       {copying, nil, one(audit.SourceUnreachable, audit.Open, old), "1 opened"},
	} {
		a := audience{minSeverity: audit.Medium, open: c.told}
		if c.stage == summarised {
			a.summarised = []backend.Location{bucket}
		}
		changed, _ := a.differences(c.findings)
		n := a.news(changed, []Source{{Location: bucket, CaughtUp: c.stage != copying}}, started, now)
		var got []string
		for i, list := range [][]audit.Finding{n.opened, n.closed, n.past, n.unsaid} {
			if len(list) > 0 {
				got = append(got, fmt.Sprint(len(list), " ", []string{"opened", "closed", "past", "unsaid"}[i]))
			}
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
