package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	limit uint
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
	cmd.Flags().UintVarP(&opts.limit, "limit", "n", 0, "list only the newest `N`")
	return a.withJSON(cmd)
}

type logReport struct {
	State     string          `json:"state"`
	Snapshots []snapshotJSON  `json:"snapshots"`
	Deletions []snapshotJSON  `json:"deletions"`
	Gaps      []gapJSON       `json:"gaps"`
	Findings  []audit.Finding `json:"findings,omitempty"`
	Events    []eventJSON     `json:"events,omitempty"`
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
	if len(args) < 2 {
		findings, err := auditor.Findings(ctx, audit.Query{State: h.State.Location})
		if err != nil {
			return err
		}
		return a.logRuns(ctx, opts, t, h, findings)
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
	events = filter(events, func(e timeline.Event) bool { return opts.contains(e.Snapshot.Written) })
	if opts.limit > 0 {
		events = events[:min(uint(len(events)), opts.limit)]
	}
	causes := auditor.Causes(ctx, h)
	for i := range events {
		causes.Explain(events[i].Snapshot, &events[i].Entry)
	}
	return a.logEvents(h, events)
}

func (a *app) logRuns(ctx context.Context, opts logOptions, t *timeline.Timeline, h *snapshot.History, findings []audit.Finding) error {
	runs := h.Runs()
	if opts.all {
		runs = slices.Collect(slices.Chunk(snapshot.Run(h.Snapshots), 1))
	}
	results := make([]*snapshot.Snapshot, len(runs))
	for i, run := range runs {
		results[i] = run.Result()
	}
	runs = filter(runs, func(run snapshot.Run) bool { return opts.contains(run.Result().Written) })
	if opts.limit > 0 {
		runs = runs[uint(len(runs))-min(uint(len(runs)), opts.limit):]
	}
	var counts map[*snapshot.Snapshot]diff.Counts
	if len(runs) > 0 {
		from := slices.Index(results, runs[0].Result())
		var err error
		if counts, err = t.Counts(ctx, results[:from+len(runs)], from); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(runs, func(run snapshot.Run) bool {
		_, counted := counts[run.Result()]
		return !counted && timeline.Comparable(run.Result())
	}) {
		a.noteSkipped(t) // Other reasons show in the listing.
	}
	gaps := map[*snapshot.Snapshot]snapshot.Gap{}
	for _, gap := range h.Gaps() {
		gaps[gap.Before] = gap
	}
	if a.json {
		report := runsJSON(h, runs, counts, gaps)
		report.Findings = findings
		return a.out.JSON(report)
	}
	marks := map[snapshot.ID][]audit.Finding{}
	for _, f := range findings {
		marks[f.Evidence.Snapshot] = append(marks[f.Evidence.Snapshot], f)
	}
	table := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "INSTANCES", "CHANGES", "WHO", "OPERATION", "NOTE")
	for _, run := range slices.Backward(runs) {
		s, changes := run.Result(), ""
		if c, ok := counts[s]; ok {
			changes = c.String()
		}
		note := conditionStyle(s).Of(runNotes(run, gaps))
		if s.State.Location != h.State.Location {
			note.Text = joinNotes("at "+s.State.Name, note.Text)
		}
		for _, f := range marks[s.ID] {
			if note.Text = joinNotes(mark(f), note.Text); f.Fails(audit.High) {
				note.Style = terminal.Red
			}
		}
		who, operation := holder(s)
		table.Row(terminal.Yellow.Of(s.ID), when(s.Written), serials(run), instances(s), changes, who, operation, note)
	}
	a.out.Linef("%s", terminal.Bold.Of(h.State.Name))
	a.section(table)
	a.printFindings(filter(findings, func(f audit.Finding) bool { return f.Fails(audit.Medium) }))
	return nil
}

// mark names a finding beside its snapshot.
func mark(f audit.Finding) string {
	switch {
	case f.Rule == audit.StateMigrated && f.Evidence.Origin != 0:
		return "migrated from " + f.Evidence.Other
	case f.Status != audit.Open:
		return fmt.Sprintf("%s (%s)", f.Rule, f.Status)
	default:
		return string(f.Rule)
	}
}

func runsJSON(h *snapshot.History, runs []snapshot.Run, counts map[*snapshot.Snapshot]diff.Counts, gaps map[*snapshot.Snapshot]snapshot.Gap) *logReport {
	report := newLogReport(h)
	for _, s := range slices.Backward(slices.Concat(runs...)) {
		j := newSnapshotJSON(s)
		if c, ok := counts[s]; ok {
			j.Changes = &c
		}
		report.add(j)
		if gap, ok := gaps[s]; ok {
			report.Gaps = append(report.Gaps, gapJSON{gap.First, gap.Last, s.ID})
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
		who, operation := holder(e.Snapshot)
		table.Row(terminal.Yellow.Of(e.Snapshot.ID), when(e.Snapshot.Written), serial(e.Snapshot), who, operation,
			actionStyle(e.Action).Of(e.Action), e.Address, eventDetail(e))
	}
	a.out.Linef("%s", terminal.Bold.Of(h.State.Name))
	a.section(table)
	return nil
}

func eventDetail(e timeline.Event) string {
	var details []string
	if e.PreviousAddress != "" {
		details = append(details, "from "+e.PreviousAddress)
	}
	details = append(details, causeNote(e.Entry))
	if e.Action != diff.Added && e.Action != diff.Removed {
		for _, attribute := range e.Attributes {
			details = append(details, attribute.Path)
		}
	}
	return joinNotes(firstFew(details)...)
}

func serials(run snapshot.Run) string {
	if first, last := serial(run[0]), serial(run.Result()); first != last && run[0].HasSerial() && run.Result().HasSerial() {
		return first + "-" + last
	}
	return serial(run.Result())
}

func runNotes(run snapshot.Run, gaps map[*snapshot.Snapshot]snapshot.Gap) string {
	notes := []string{condition(run.Result())}
	if run.Result().Via == snapshot.ViaBackup {
		notes = append(notes, "from a backup file")
	}
	if restore := run.Result().Restore; restore != nil {
		notes = append(notes, strings.TrimSpace(fmt.Sprintf("restored %s %s", restore.Snapshots[0], restore.Detail)))
	}
	if len(run) > 1 {
		notes = append(notes, count(len(run), "snapshot"))
	}
	var ranges []string
	var missed int64
	for _, s := range run {
		gap, ok := gaps[s]
		if !ok {
			continue
		}
		missed += gap.Serials()
		if ranges = append(ranges, fmt.Sprint(gap.First)); gap.Last > gap.First {
			ranges[len(ranges)-1] += fmt.Sprint("-", gap.Last)
		}
	}
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("gap: %s not captured (%s)", count(missed, "serial"), strings.Join(firstFew(ranges), " ")))
	}
	return joinNotes(notes...)
}
