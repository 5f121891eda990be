package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/retention"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type purgeOptions struct {
	secret, dryRun, yes bool
	reason              string
}

var secretID = regexp.MustCompile(`^s-[0-9a-f]{16}$`)

func (a *app) purgeCommand() *cobra.Command {
	var opts purgeOptions
	cmd := &cobra.Command{
		Use:   "purge (REV... | SECRET_ID | --secret)",
		Short: "Erase snapshots, or all that hold a secret, for good",
		Long: `Erase snapshots from the archive's database and its write-ahead log: those that
you name, or all that hold a secret. Give the secret by its id from an audit
(s-…), or with --secret on standard input.

It changes neither the backend nor a mirror, and lists the packs that still hold
them. The exit code is 1 if some snapshot could not be searched for the secret.`,
		Example: `  tfblackbox purge prod@12
  tfblackbox purge --secret --yes <leaked.txt`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: a.completeStates,
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.secret == (len(args) > 0) || len(args) > 1 && slices.ContainsFunc(args, secretID.MatchString) {
				return usageError(cmd, errors.New("give revisions, or one secret's id, or --secret with the value on standard input"))
			}
			return a.purge(cmd.Context(), opts, args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.secret, "secret", false, "read a secret from standard input, and erase every snapshot that holds it")
	flags.StringVar(&opts.reason, "reason", "", "`text` for the journal")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "show what would go, and erase nothing")
	flags.BoolVarP(&opts.yes, "yes", "y", false, "do not ask for confirmation")
	return a.withJSON(cmd)
}

type purgeReport struct {
	removalReport

	Secret     string             `json:"secret,omitempty"` // its id
	Packs      []snapshot.Pack    `json:"packs"`            // that still hold them
	Suspect    []snapshot.Pack    `json:"suspect_packs"`    // that may hold the secret
	Unsearched []timeline.Skipped `json:"unsearched"`
}

func (a *app) purge(ctx context.Context, opts purgeOptions, args []string) error {
	if a.json && !opts.yes && !opts.dryRun {
		return errors.New("--json shows no preview to confirm; add --dry-run or --yes")
	}
	auditor, err := a.remover(ctx)
	if err != nil {
		return err
	}
	purger := retention.Purger{Auditor: auditor, Reason: opts.reason, DryRun: opts.dryRun}
	switch {
	case len(args) == 0:
		purger.Secret, err = a.readSecret()
	case secretID.MatchString(args[0]):
		purger.SecretID = args[0]
	default:
		purger.Chosen, err = a.revisions(ctx, args)
	}
	if err != nil {
		return err
	}
	purged, err := purger.Purge(ctx, func(plan retention.Plan) error {
		if !a.json {
			if err := a.printPurge(ctx, auditor, plan); err != nil {
				return err
			}
		}
		return a.confirm(ctx, opts.yes || opts.dryRun || len(plan) == 0, "Erase "+count(len(plan.Snapshots()), "snapshot")+" for good?")
	})
	if err != nil {
		return err
	}
	report := purgeReport{
		removalReport: newRemovalReport(purged.Plan, opts.dryRun), Secret: purged.Secret,
		Packs: append([]snapshot.Pack{}, purged.Packs...), Suspect: append([]snapshot.Pack{}, purged.Suspect...),
		Unsearched: append([]timeline.Skipped{}, purged.Unsearched...),
	}
	if a.json {
		err = a.out.JSON(report)
	} else {
		a.printPurged(report)
	}
	for _, skipped := range report.Unsearched {
		err = errors.Join(err, fmt.Errorf("the secret may remain, as %s", skipped))
	}
	return errors.Join(err, purged.Unknown)
}

// revisions includes those that have been removed already.
func (a *app) revisions(ctx context.Context, texts []string) (snapshots []*snapshot.Snapshot, err error) {
	for _, text := range texts {
		_, s, err := a.revision(ctx, text)
		if removed, ok := errors.AsType[*snapshot.RemovedError](err); ok {
			a.notef("note: %s", err)
			s = removed.Snapshot
		} else if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, s)
	}
	return snapshots, nil
}

func (a *app) printPurge(ctx context.Context, auditor *audit.Auditor, plan retention.Plan) error {
	if len(plan) == 0 {
		a.out.Linef("Nothing to purge.")
		return nil
	}
	evidence, err := auditor.Evidence(ctx)
	table, latest := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "STATE", "NOTE"), 0
	for _, r := range plan {
		for _, s := range r.Snapshots {
			var note terminal.Styled
			if s == r.History.Entries[len(r.History.Entries)-1] {
				note, latest = terminal.Red.Of("the latest"), latest+1
			} else if evidence[s.ID] {
				note = terminal.Yellow.Of("evidence of a finding")
			}
			table.Row(terminal.Yellow.Of(s.ID), when(s.Written), s.SerialText(), s.State, note)
		}
	}
	if a.section(table); latest > 0 {
		a.out.Linef("\n%s this leaves %s without a copy of the current version. The next version will be recorded, whatever it holds.",
			terminal.Yellow.Of("Warning:"), count(latest, "state"))
	}
	return err
}

func (a *app) printPurged(report purgeReport) {
	if report.Removed {
		a.out.Linef("\nErased %s. The backend's own versions and backup files are as they were.", count(len(report.Snapshots), "snapshot"))
	} else if len(report.Snapshots) > 0 {
		a.out.Linef("\nThis was a dry run. Nothing was erased.")
	}
	a.printPacks("These mirror packs still hold what is purged, beside other history:", report.Packs)
	a.printPacks("These mirror packs may still hold it, in snapshots that were pruned or purged before:", report.Suspect)
}

func (a *app) printPacks(heading string, packs []snapshot.Pack) {
	if len(packs) > 0 {
		a.out.Linef("\n%s", heading)
	}
	for _, pack := range packs {
		a.out.Linef("  %s", pack)
	}
}
