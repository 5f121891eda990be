// Package alert tells webhooks of findings. docs/alerts.md describes what they get.
//
// An alert is queued in the transaction that notes that its webhook has been
// told, and leaves the queue only once the webhook has taken it. So each is
// made once, and arrives at least once.
package alert

import (
	"crypto/rand"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
)

// Type is what an Event reports.
type Type string

// The types.
const (
	Opened     Type = "finding.opened"
	Resolved   Type = "finding.resolved" // or accepted, or withdrawn
	Summarised Type = "findings.summary"
)

// Withdrawn is the status of a finding that the archive no longer has.
const Withdrawn audit.Status = "withdrawn"

// Event is an alert, as the JSON format has it.
type Event struct {
	ID      string         `json:"id"` // the same for each attempt
	Type    Type           `json:"type"`
	Time    time.Time      `json:"timestamp"`
	Host    string         `json:"host"`
	Finding *audit.Finding `json:"finding,omitempty"`
	Summary *Summary       `json:"summary,omitempty"`
}

func newID() string { return "msg_" + rand.Text() }

// Summary stands for findings that are about the past.
type Summary struct {
	Sources    []string               `json:"sources,omitempty"` // those that were first copied
	Open       int                    `json:"open"`
	Resolved   int                    `json:"resolved"`
	BySeverity map[audit.Severity]int `json:"open_by_severity"`
	Findings   []audit.Finding        `json:"findings"` // the most urgent of the open ones
}

const maxListed = 20

func summarise(sources []string, findings []audit.Finding) *Summary {
	s := &Summary{Sources: sources, BySeverity: map[audit.Severity]int{}, Findings: []audit.Finding{}}
	audit.Sort(findings)
	for _, f := range findings {
		if f.Status != audit.Open {
			s.Resolved++
			continue
		}
		s.BySeverity[f.Severity]++
		if s.Open++; s.Open <= maxListed {
			s.Findings = append(s.Findings, f)
		}
	}
	return s
}
