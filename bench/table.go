package main

import (
	"fmt"
	"io"
	"strings"
)

// outcome is what became of one row on one workload.
type outcome struct {
	comparison
	skipped string // the reason
	err     error
}

// table writes outcomes as Markdown.
type table struct {
	out      io.Writer
	failures int
}

func (t *table) printHeader() error {
	_, err := fmt.Fprint(t.out,
		"| Row | Workload | tfblackbox | Peer | Peer's | Ratio | Goal | Result |\n",
		"|---|---|--:|---|--:|--:|--:|---|\n")
	return err
}

func (t *table) print(r row, workload string, o outcome) error {
	target := r.goals[workload]
	var ours, peers, achieved, result string
	switch {
	case o.skipped != "":
		result = "skipped: " + o.skipped
	case o.err != nil:
		t.failures++
		result = "**failed**: " + oneCell(o.err.Error())
	case o.peer == nil:
		ours = o.ours.String()
	default:
		ours, peers, achieved, result = o.ours.String(), o.peer.String(), o.ratio().String(), verdict(o.ratio(), target)
	}
	cells := []string{r.name, workload, ours, r.peer, peers, achieved, target.String(), result}
	_, err := fmt.Fprintf(t.out, "| %s |\n", strings.Join(cells, " | "))
	return err
}

func verdict(achieved ratio, target goal) string {
	switch {
	case target == noGoal:
		return ""
	case achieved <= target:
		return "met"
	default:
		return "**missed**"
	}
}

func oneCell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
