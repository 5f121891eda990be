// Package audit turns what was recorded into findings. Its rules are functions
// from facts to findings, and do no I/O; an Auditor gathers the facts and keeps
// the results. docs/rules.md describes each rule.
package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Severity is how much a finding matters.
type Severity int

// The severities.
const (
	Info Severity = iota
	Low
	Medium
	High
	Critical
)

var severityNames = []string{"info", "low", "medium", "high", "critical"}

func (s Severity) String() string { return severityNames[s] }

// MarshalText makes a Severity its name in JSON.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("a severity is one of %s", strings.Join(severityNames, ", "))
	}
	*s = Severity(i)
	return nil
}

// Status says whether a finding still needs attention.
type Status string

// The statuses.
const (
	Open     Status = "open"
	Resolved Status = "resolved"
	Accepted Status = "accepted"
)

// Finding is something that went wrong, or is about to. It holds no secret.
type Finding struct {
	ID       string   `json:"id"`
	Rule     Rule     `json:"rule"`
	Severity Severity `json:"severity"`
	Status   Status   `json:"status"`
	Location string   `json:"location"` // a state's name or a file's path
	Message  string   `json:"message"`  // one sentence on what happened
	Fix      string   `json:"fix"`      // a command or configuration to paste, or else advice

	Store    string    `json:"store,omitempty"`  // of a state's location
	Place    string    `json:"place,omitempty"`  // within a file, such as backend.config.secret_key
	Secret   string    `json:"secret,omitempty"` // the keyed fingerprint of the one that it is about
	Fate     Fate      `json:"fate,omitempty"`   // of that secret
	Line     int       `json:"line,omitempty"`   // in a file
	At       time.Time `json:"at,omitzero"`      // when it happened, or else was first seen
	Evidence Evidence  `json:"evidence,omitzero"`

	// Renewed is when another secret came to it, which no earlier acceptance covers.
	Renewed    time.Time   `json:"renewed_at,omitzero"`
	ResolvedAt time.Time   `json:"resolved_at,omitzero"`
	Acceptance *Acceptance `json:"acceptance,omitempty"`
}

// Evidence is what a finding rests on.
type Evidence struct {
	Snapshot  snapshot.ID `json:"snapshot,omitzero"`  // the one at fault
	LastGood  snapshot.ID `json:"last_good,omitzero"` // the one before the damage
	Who       string      `json:"who,omitempty"`      // the lock's holder
	Operation string      `json:"operation,omitempty"`
	Lock      string      `json:"lock,omitempty"`
	Job       string      `json:"job_url,omitempty"`
	Origin    snapshot.ID `json:"origin,omitzero"` // what a migration copied
	Other     string      `json:"other,omitempty"` // a second state or directory
	Addresses []string    `json:"addresses,omitempty"`
}

// Acceptance is a person's decision to live with a finding.
type Acceptance struct {
	Who     string    `json:"who"`
	Reason  string    `json:"reason"`
	At      time.Time `json:"at,omitzero"`
	Expires time.Time `json:"expires_at,omitzero"`
}

// newFinding returns an open finding. Its id comes from the rule, the location
// and whatever else tells it from others there, and must not depend on a line
// number, the time of the audit or a secret.
func newFinding(rule Rule, severity Severity, location string, distinction ...any) Finding {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", rule, location, fmt.Sprintln(distinction...)))
	return Finding{ID: fmt.Sprintf("f-%x", sum[:5]), Rule: rule, Severity: severity, Status: Open, Location: location}
}

// Fails reports whether f is open and at least as severe as threshold.
func (f Finding) Fails(threshold Severity) bool { return f.Status == Open && f.Severity >= threshold }

// Sort puts first what needs attention most.
func Sort(findings []Finding) {
	rank := map[Status]int{Open: 0, Accepted: 1, Resolved: 2}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(rank[a.Status], rank[b.Status]), cmp.Compare(b.Severity, a.Severity),
			cmp.Compare(a.Location, b.Location), a.At.Compare(b.At), cmp.Compare(a.Line, b.Line), cmp.Compare(a.ID, b.ID))
	})
}

// Where returns the location with its line, if it has one.
func (f Finding) Where() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.Location, f.Line)
	}
	return f.Location
}

// Mark names f beside its snapshot in a listing.
func (f Finding) Mark() string {
	switch {
	case f.Rule == StateMigrated && f.Evidence.Origin != 0:
		return "migrated from " + f.Evidence.Other
	case f.Severity == Info:
		return string(f.Rule) + " (explained)"
	case f.Status != Open:
		return fmt.Sprintf("%s (%s)", f.Rule, f.Status)
	default:
		return string(f.Rule)
	}
}

// Step is a line of a fix: something to paste, or else advice.
type Step struct{ Command, Advice string }

// Steps returns the lines of the fix.
func (f Finding) Steps() (steps []Step) {
	for line := range strings.SplitSeq(f.Fix, "\n") {
		if strings.HasSuffix(line, ".") && unicode.IsUpper(rune(line[0])) {
			steps = append(steps, Step{Advice: line})
		} else {
			steps = append(steps, Step{Command: line})
		}
	}
	return steps
}
