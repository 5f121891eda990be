package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
)

func addFailOn(flags *pflag.FlagSet, threshold *audit.Severity) {
	flags.TextVar(threshold, "fail-on", audit.High, "exit 2 on an open finding of this `severity` or above: info, low, medium, high or critical")
}

// failOn returns errFound if a finding reaches the threshold.
func failOn(findings []audit.Finding, threshold audit.Severity) error {
	if slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Fails(threshold) }) {
		return errFound
	}
	return nil
}

func severityStyle(f audit.Finding) terminal.Style {
	switch {
	case f.Status != audit.Open || f.Severity == audit.Info:
		return terminal.Faint
	case f.Severity >= audit.High:
		return terminal.Red
	default:
		return terminal.Yellow
	}
}

// printFindings puts a blank line before each.
func printFindings(p *terminal.Printer, findings []audit.Finding) {
	for _, f := range findings {
		label := strings.ToUpper(f.Severity.String())
		if f.Status != audit.Open {
			label += ", " + string(f.Status)
		}
		p.Linef("\n%s %s  %s  %s", severityStyle(f).Of(label), terminal.Bold.Of(f.Rule), f.Where(), terminal.Faint.Of(f.ID))
		p.Linef("  %s", f.Message)
		if f.Acceptance != nil {
			p.Linef("  %s by %s: %s", terminal.Faint.Of("accepted"), f.Acceptance.Who, f.Acceptance.Reason)
		}
		if f.Status != audit.Open || f.Severity == audit.Info {
			continue
		}
		lead := "fix:"
		for line := range strings.Lines(f.Fix) {
			p.Linef("  %s %s", terminal.Faint.Of(lead), strings.TrimSuffix(line, "\n"))
			lead = "    "
		}
	}
}
