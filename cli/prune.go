package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
	"github.com/tfblackbox/tfblackbox/internal/retention"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type pruneOptions struct {
	policy config.Retention
	dryRun bool
}

func (a *app) pruneCommand() *cobra.Command {
	var opts pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [STATE]",
		Short: "Remove the snapshots that a retention policy does not keep",
		Long: `Remove the snapshots that no --keep flag keeps; without flags, those that the
configuration's retention block does not. With neither, everything is kept.

A state's latest and last good snapshots always stay. So does the evidence of an
open or accepted finding, and whatever the configured mirror is yet to get.`,
		Example:           "  tfblackbox prune --keep-within 90d --keep-monthly 24 --dry-run",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.prune(cmd.Context(), opts, arg(args, 0)) },
	}
	flags := cmd.Flags()
	flags.Func("keep-within", "keep every snapshot up to this `age`, such as 90d", func(text string) (err error) {
		opts.policy.Within, err = config.ParseAge(text)
		return err
	})
	flags.UintVar(&opts.policy.Last, "keep-last", 0, "keep the results of the last `N` runs")
	flags.UintVar(&opts.policy.Daily, "keep-daily", 0, "keep one snapshot for each of the last `N` days that have one")
	flags.UintVar(&opts.policy.Weekly, "keep-weekly", 0, "likewise for `N` weeks")
	flags.UintVar(&opts.policy.Monthly, "keep-monthly", 0, "likewise for `N` months")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "show what would go, and remove nothing")
	return a.withJSON(cmd)
}

// removalReport is the JSON of prune and purge.
type removalReport struct {
	Snapshots []snapshotJSON `json:"snapshots"`
	Removed   bool           `json:"removed"`
}

func newRemovalReport(plan retention.Plan, dryRun bool) removalReport {
	report := removalReport{Snapshots: []snapshotJSON{}, Removed: len(plan) > 0 && !dryRun}
	for _, s := range plan.Snapshots() {
		report.Snapshots = append(report.Snapshots, newSnapshotJSON(s))
	}
	return report
}

// remover opens the archive for a command that frees space, and so may use the reserve.
func (a *app) remover(ctx context.Context) (*audit.Auditor, error) {
	if err := a.loadConfig(); err != nil {
		return nil, err
	}
	a.config.MinFreeSpace = 1
	return a.auditor(ctx)
}

func (a *app) prune(ctx context.Context, opts pruneOptions, name string) error {
	auditor, err := a.remover(ctx)
	if err != nil {
		return err
	}
	pruner, err := a.pruner(ctx, auditor, opts.policy)
	if err != nil {
		return err
	}
	states, err := a.states(ctx, name)
	if err != nil {
		return err
	}
	plan, err := pruner.Plan(ctx, states)
	if err == nil && !opts.dryRun {
		plan, err = pruner.Prune(ctx, plan)
	}
	if err != nil {
		return err
	}
	report := newRemovalReport(plan, opts.dryRun)
	if report.Removed {
		if err := a.archive.Compact(ctx); errors.Is(err, snapshot.ErrLowSpace) {
			a.notef("note: the disk has no room to shrink the archive's file; new snapshots will reuse the space")
		} else if err != nil {
			return fmt.Errorf("the snapshots were pruned, but shrinking the archive's file failed: %w", err)
		}
	}
	if a.json {
		return a.out.JSON(report)
	}
	a.printPruned(plan, opts.dryRun)
	return nil
}

func (a *app) pruner(ctx context.Context, auditor *audit.Auditor, policy config.Retention) (*retention.Pruner, error) {
	pruner := &retention.Pruner{Auditor: auditor, Policy: cmp.Or(policy, a.config.Retention), Now: time.Now()}
	if pruner.Policy == (config.Retention{}) {
		a.notef("there is no policy, so everything is kept; give --keep-within or --keep-last, or a retention block in the configuration")
	}
	if a.config.Mirror.URL == "" {
		return pruner, nil
	}
	cursor, err := mirror.Delivered(ctx, a.config.Mirror, a.archive)
	pruner.Pushed = &cursor
	return pruner, err
}

func (a *app) printPruned(plan retention.Plan, dryRun bool) {
	if len(plan) == 0 {
		a.out.Linef("Nothing to prune.")
		return
	}
	table := terminal.NewTable("STATE", "PRUNED", "KEPT", "FROM", "TO")
	for _, r := range plan {
		n := len(r.Snapshots)
		table.Row(r.History.State, n, len(r.History.Snapshots)-n, when(r.Snapshots[0].Written), when(r.Snapshots[n-1].Written))
	}
	a.section(table)
	if total := count(len(plan.Snapshots()), "snapshot"); dryRun {
		a.out.Linef("\nThis was a dry run. %s would be pruned; --json lists them.", total)
	} else {
		a.out.Linef("\nPruned %s.", total)
	}
}
