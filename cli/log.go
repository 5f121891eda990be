package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type logOptions struct {
	all bool
}

func (a *app) logCommand() *cobra.Command {
	var opts logOptions
	cmd := &cobra.Command{
		Use:               "log [STATE]",
		Short:             "List a state's runs, newest first",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.log(cmd.Context(), opts, arg(args, 0)) },
	}
	cmd.Flags().BoolVar(&opts.all, "all", false, "list every snapshot, not only each run's last")
	return a.withJSON(cmd)
}

type logReport struct {
	State     string         `json:"state"`
	Snapshots []snapshotJSON `json:"snapshots"`
	Deletions []snapshotJSON `json:"deletions"`
	Gaps      []gapJSON      `json:"gaps"`
}

type gapJSON struct {
	First  int64       `json:"first_serial"`
	Last   int64       `json:"last_serial"`
	Before snapshot.ID `json:"before"`
}

func (a *app) log(ctx context.Context, opts logOptions, state string) error {
	h, err := a.history(ctx, state)
	if err != nil {
		return err
	}
	gaps := map[*snapshot.Snapshot]snapshot.Gap{}
	for _, gap := range h.Gaps() {
		gaps[gap.Before] = gap
	}
	if a.json {
		report := logReport{State: h.State.Name, Snapshots: []snapshotJSON{}, Deletions: []snapshotJSON{}, Gaps: []gapJSON{}}
		for _, s := range slices.Backward(h.Snapshots) {
			if s.HasContent() {
				report.Snapshots = append(report.Snapshots, newSnapshotJSON(s))
			} else {
				report.Deletions = append(report.Deletions, newSnapshotJSON(s))
			}
			if gap, ok := gaps[s]; ok {
				report.Gaps = append(report.Gaps, gapJSON{gap.First, gap.Last, s.ID})
			}
		}
		return a.out.JSON(report)
	}
	runs := h.Runs()
	if opts.all {
		runs = slices.Collect(slices.Chunk(snapshot.Run(h.Snapshots), 1))
	}
	table := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "INSTANCES", "WHO", "OPERATION", "NOTE")
	for _, run := range slices.Backward(runs) {
		s := run.Result()
		who, operation := holder(s.Lock)
		table.Row(terminal.Yellow.Of(s.ID), when(s.Written), serials(run), instances(s), who, operation, conditionStyle(s).Of(runNotes(run, gaps)))
	}
	a.out.Linef("%s", terminal.Bold.Of(h.State.Name))
	a.section(table)
	return nil
}

func serials(run snapshot.Run) string {
	if first, last := serial(run[0]), serial(run.Result()); first != last && run[0].HasSerial() && run.Result().HasSerial() {
		return first + "-" + last
	}
	return serial(run.Result())
}

func runNotes(run snapshot.Run, gaps map[*snapshot.Snapshot]snapshot.Gap) string {
	const maxRanges = 5
	notes := []string{condition(run.Result())}
	if run.Result().Via == snapshot.ViaBackup {
		notes = append(notes, "from a backup file")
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
	if len(ranges) > maxRanges {
		ranges = append(ranges[:maxRanges], "...")
	}
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("gap: %s not captured (%s)", count(missed, "serial"), strings.Join(ranges, " ")))
	}
	return joinNotes(notes...)
}
