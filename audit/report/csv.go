package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
)

// WriteCSV writes a row for each finding, and for each gap in the coverage.
func (r *Report) WriteCSV(w io.Writer) error {
	rows := [][]string{{
		"id", "rule", "severity", "status", "location", "line", "place", "message", "fix", "at", "resolved_at",
		"who", "snapshot", "secret", "secret_fate", "accepted_by", "accepted_reason",
	}}
	for _, f := range r.withUncovered() {
		line, snapshot, accepted := "", "", audit.Acceptance{}
		if f.Line > 0 {
			line = strconv.Itoa(f.Line)
		}
		if f.Evidence.Snapshot != 0 {
			snapshot = f.Evidence.Snapshot.String()
		}
		if f.Acceptance != nil {
			accepted = *f.Acceptance
		}
		row := []string{
			f.ID, string(f.Rule), f.Severity.String(), string(f.Status), f.Location, line, f.Place, f.Message, f.Fix, iso(f.At), iso(f.ResolvedAt),
			f.Evidence.Who, snapshot, f.Secret, string(f.Fate), accepted.Who, accepted.Reason,
		}
		for i, value := range row {
			// A spreadsheet would run it as a formula.
			if start := strings.TrimLeft(value, " \t\r\n"); start != "" && strings.ContainsRune("=+-@＝＋－＠", []rune(start)[0]) {
				row[i] = "'" + value
			}
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func iso(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// withUncovered is for the formats that have only one list.
func (r *Report) withUncovered() []audit.Finding {
	list, listed := append([]audit.Finding{}, r.Findings...), map[string]bool{}
	for _, f := range list {
		listed[f.ID] = true
	}
	for _, f := range r.Uncovered {
		if !listed[f.ID] {
			list = append(list, f)
		}
	}
	return list
}
