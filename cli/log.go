package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type logOptions struct {
	period

	all   bool
	limit uint16
}

func (a *app) logCommand() *cobra.Command {
	var opts logOptions
	cmd := &cobra.Command{
		Use:   "log [STATE [ADDRESS]]",
		Short: "List a state's runs, or the changes to one address, newest first",
		Long: `List a state's runs, newest first. CHANGES counts instances: + added, ~ changed,
- removed, ± replaced, → moved.

With an ADDRESS (an instance, a resource or a module), list the changes to it,
back through any renames.`,
		Example: `  tfblackbox log prod --since 2d
  tfblackbox log prod module.db`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.log(cmd.Context(), opts, args) },
	}
	opts.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&opts.all, "all", false, "list every snapshot, not only each run's last")
	cmd.Flags().Uint16VarP(&opts.limit, "limit", "n", 0, "list only the newest `N`")
	return a.withJSON(cmd)
}

type logReport struct {
	State     string          `json:"state"`
	Snapshots []snapshotJSON  `json:"snapshots"`
	Deletions []snapshotJSON  `json:"deletions"`
	Gaps      []gapJSON       `json:"gaps"`
	Findings  []audit.Finding `json:"findings,omitempty"`
	Events    []eventJSON     `json:"events,omitempty"`

	Planned map[snapshot.ID]map[diff.Cause]int `json:"planned,omitempty"`
}

type gapJSON struct {
	First  int64       `json:"first_serial"`
	Last   int64       `json:"last_serial"`
	Before snapshot.ID `json:"before"`
}

type eventJSON struct {
	diff.Entry

	Snapshot *momentJSON `json:"snapshot"`
}

func newEventJSON(e timeline.Event) eventJSON { return eventJSON{e.Entry, newMomentJSON(e.Snapshot)} }

func newLogReport(h *snapshot.History) *logReport {
	return &logReport{State: h.State.Name, Snapshots: []snapshotJSON{}, Deletions: []snapshotJSON{}, Gaps: []gapJSON{}}
}

func (r *logReport) add(s snapshotJSON) {
	if s.Format == snapshot.Deleted {
		r.Deletions = append(r.Deletions, s)
	} else {
		r.Snapshots = append(r.Snapshots, s)
	}
}

func (a *app) log(ctx context.Context, opts logOptions, args []string) error {
	h, auditor, err := a.continued(ctx, arg(args, 0))
	if err != nil {
		return err
	}
	t, err := a.timeline()
	if err != nil {
		return err
	}
	causes := auditor.Causes(ctx, h)
	if len(args) < 2 {
		findings, err := auditor.Findings(ctx, audit.Query{State: h.State.Location})
		if err != nil {
			return err
		}
		return cmp.Or(a.logRuns(ctx, opts, t, h, findings, causes), causes.Err())
	}
	target, err := tfstate.ParseTarget(args[1])
	if err != nil {
		return err
	}
	events, err := t.Events(ctx, h, target)
	if err != nil {
		return err
	}
	a.noteSkipped(t)
	events = filter(events, func(e timeline.Event) bool { return opts.Contains(e.Snapshot.Written) })
	if opts.limit > 0 {
		events = events[:min(len(events), int(opts.limit))]
	}
	for i := range slices.Backward(events) {
		causes.Explain(events[i].Snapshot, &events[i].Entry)
	}
	return cmp.Or(a.logEvents(h, events), causes.Err())
}

func (a *app) logRuns(ctx context.Context, opts logOptions, t *timeline.Timeline, h *snapshot.History, findings []audit.Finding, causes *audit.Causes) error {
	runs, err := t.Log(ctx, h, timeline.Selection{Period: opts.Period, Limit: int(opts.limit), EachSnapshot: opts.all})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(runs, func(run timeline.Logged) bool { return run.Counts == nil && timeline.Comparable(run.Result()) }) {
		a.noteSkipped(t) // Other reasons show in the listing.
	}
	planned := map[snapshot.ID]map[diff.Cause]int{}
	for _, run := range slices.Backward(runs) {
		if counts := causes.Planned(run.Result()); len(counts) > 0 {
			planned[run.Result().ID] = counts
		}
	}
	if a.json {
		report := runsJSON(h, runs)
		report.Findings, report.Planned = findings, planned
		return a.out.JSON(report)
	}
	marks := audit.BySnapshot(findings)
	table := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "INSTANCES", "CHANGES", "WHO", "OPERATION", "NOTE")
	for _, run := range runs {
		s := run.Result()
		note := conditionStyle(s).Of(joinNotes(run.Notes(), plannedNote(planned[s.ID]), s.Job.Links()))
		for _, f := range marks[s.ID] {
			if note.Text = joinNotes(f.Mark(), note.Text); f.Fails(audit.High) {
				note.Style = terminal.Red
			}
		}
		by := s.Author()
		table.Row(terminal.Yellow.Of(s.ID), when(s.Written), run.Serials(), s.InstancesText(), run.Changes(), by.Who, by.Operation, note)
	}
	a.out.Linef("%s", terminal.Bold.Of(h.State.Name))
	a.section(table)
	printFindings(a.out, filter(findings, func(f audit.Finding) bool { return f.Fails(audit.Medium) }))
	return nil
}

func runsJSON(h *snapshot.History, runs []timeline.Logged) *logReport {
	report := newLogReport(h)
	for _, run := range runs {
		for _, s := range slices.Backward(run.Run) {
			j := newSnapshotJSON(s)
			if s == run.Result() {
				j.Changes = run.Counts
			}
			report.add(j)
		}
		for _, gap := range slices.Backward(run.Gaps) {
			report.Gaps = append(report.Gaps, gapJSON{gap.First, gap.Last, gap.Before.ID})
		}
	}
	return report
}

func (a *app) logEvents(h *snapshot.History, events []timeline.Event) error {
	if a.json {
		report := newLogReport(h)
		for i, e := range events {
			if report.Events = append(report.Events, newEventJSON(e)); i == 0 || e.Snapshot != events[i-1].Snapshot {
				report.add(newSnapshotJSON(e.Snapshot))
			}
		}
		return a.out.JSON(report)
	}
	table := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "WHO", "OPERATION", "CHANGE", "ADDRESS", "DETAIL")
	for _, e := range events {
		by := e.Snapshot.Author()
		table.Row(terminal.Yellow.Of(e.Snapshot.ID), when(e.Snapshot.Written), e.Snapshot.SerialText(), by.Who, by.Operation,
			actionStyle(e.Action).Of(e.Action), e.Address, joinNotes(e.Detail(), e.Snapshot.Job.Links()))
	}
	a.out.Linef("%s", terminal.Bold.Of(h.State.Name))
	a.section(table)
	return nil
}
