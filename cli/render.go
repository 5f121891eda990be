package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tfblackbox/tfblackbox/audit/report"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
)

// maxAligned is the longest path that others are lined up with.
const maxAligned = 40

func actionStyle(action diff.Action) terminal.Style {
	switch action {
	case diff.Added:
		return terminal.Green
	case diff.Removed, diff.Replaced:
		return terminal.Red
	case diff.Moved:
		return terminal.Cyan
	default:
		return terminal.Yellow
	}
}

func sign(action diff.Action) terminal.Styled {
	return terminal.Styled{Style: actionStyle(action), Text: action.Symbol()}
}

// printReport prints a diff in the manner of a plan.
func printReport(p *terminal.Printer, report *diff.Report) {
	spaced := true
	for _, entries := range [][]diff.Entry{report.Changes, report.Outputs} {
		for _, e := range entries {
			if spaced || len(e.Attributes) > 0 {
				p.Linef("")
			}
			printEntry(p, e)
			spaced = len(e.Attributes) > 0
		}
	}
	if notes := report.Notes(); len(notes) > 0 {
		p.Linef("")
		for _, note := range notes {
			p.Linef("%s %s", sign(diff.Changed), note)
		}
	}
	p.Linef("")
	p.Linef("%s", terminal.Bold.Of(report.Summary()))
}

func printEntry(p *terminal.Printer, e diff.Entry) {
	var notes []string
	switch e.Action {
	case diff.Moved:
		notes = append(notes, "moved from "+e.PreviousAddress)
	case diff.Replaced:
		notes = append(notes, "replaced")
	default:
	}
	if note := joinNotes(append(notes, e.CauseNote())...); note != "" {
		p.Linef("%s %s (%s)", sign(e.Action), terminal.Bold.Of(e.Address), note)
	} else {
		p.Linef("%s %s", sign(e.Action), terminal.Bold.Of(e.Address))
	}
	width := pathWidth(e.Attributes)
	for _, a := range e.Attributes {
		switch {
		case a.Before == "":
			printAttribute(p, diff.Added, a.Path, width, a.After.String())
		case a.After == "":
			printAttribute(p, diff.Removed, a.Path, width, a.Before.String())
		case a.Sensitive:
			printAttribute(p, diff.Changed, a.Path, width, "(sensitive, changed)")
		default:
			printChange(p, a, width)
		}
	}
}

func printChange(p *terminal.Printer, a diff.Attribute, width int) {
	old, _ := a.Before.Text()
	next, _ := a.After.Text()
	if strings.Count(old, "\n") > 1 && strings.Count(next, "\n") > 1 {
		printAttribute(p, diff.Changed, a.Path, width, "(lines)")
		printLines(p, strings.Split(old, "\n"), strings.Split(next, "\n"))
	} else {
		printAttribute(p, diff.Changed, a.Path, width, a.Before.String()+" -> "+a.After.String())
	}
}

func printAttribute(p *terminal.Printer, action diff.Action, path string, width int, value string) {
	p.Line(terminal.Styled{Text: "    "}, sign(action), terminal.Styled{Text: " " + assignment(path, width, value)})
}

func assignment(path string, width int, value string) string {
	return path + strings.Repeat(" ", max(0, width-utf8.RuneCountInString(path))) + " = " + value
}

// plannedNote sums up the causes that a plan gives a run.
func plannedNote(counts map[diff.Cause]int) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[cause], " ", cause))
	}
	if len(parts) == 0 {
		return ""
	}
	return "planned as " + strings.Join(parts, " + ")
}

func pathWidth(attributes []diff.Attribute) (width int) {
	for _, a := range attributes {
		if len(a.Path) <= maxAligned {
			width = max(width, len(a.Path))
		}
	}
	return width
}

// printLines prints the stretch of a script or a document in which it differs.
func printLines(p *terminal.Printer, old, next []string) {
	for len(old) > 0 && len(next) > 0 && old[0] == next[0] {
		old, next = old[1:], next[1:]
	}
	for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	for _, line := range old {
		p.Linef("        %s %s", sign(diff.Removed), line)
	}
	for _, line := range next {
		p.Linef("        %s %s", sign(diff.Added), line)
	}
}

// printMarkdown puts everything that comes from a state inside a code fence,
// where it is only text.
func (a *app) printMarkdown(from, to *side, changes *diff.Report) {
	var body strings.Builder
	p := terminal.NewPrinter(&body)
	p.Linef("# from %s", from)
	p.Linef("# to   %s", to)
	printReport(p, changes)
	_ = p.Flush() // A Builder cannot fail.

	var moved strings.Builder
	for line := range strings.Lines(body.String()) {
		// Highlighting goes by the first column.
		if trimmed := strings.TrimLeft(line, " "); strings.HasPrefix(trimmed, "+ ") || strings.HasPrefix(trimmed, "- ") {
			line = trimmed[:1] + line[:len(line)-len(trimmed)] + trimmed[1:]
		}
		moved.WriteString(line)
	}
	a.out.Linef("**State diff:** %s\n", changes.Summary())
	a.out.Lines(report.Fenced("diff", moved.String()))
}
