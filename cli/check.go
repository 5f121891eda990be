package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) checkCommand() *cobra.Command {
	var threshold audit.Severity
	cmd := &cobra.Command{
		Use:   "check PLAN",
		Short: "Stop an accident in a plan before the apply",
		Long: `Look for renames that destroy, moves that miss, and plans that are stale or would
create what a recorded state manages. PLAN is a saved plan, encrypted or not, or
the output of "show -json"; - reads standard input.

It needs neither Terraform nor an archive, and says more with an archive.
The exit code is 2 on a finding at or above --fail-on.`,
		Example: "  terraform plan -out=tfplan && tfblackbox check tfplan && terraform apply tfplan",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.check(cmd.Context(), args[0], threshold) },
	}
	addFailOn(cmd.Flags(), &threshold)
	return a.withJSON(cmd)
}

func (a *app) check(ctx context.Context, name string, threshold audit.Severity) error {
	plan, err := a.readPlan(name)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, backend.Cause(err))
	}
	review, err := a.review(ctx, name, plan)
	if err != nil {
		return fmt.Errorf("cannot check %s: %w", name, err)
	}
	if !a.json {
		a.printReview(name, review)
	} else if err := a.out.JSON(review); err != nil {
		return err
	}
	if !plan.Saved && plan.Files == nil && review.Counts.Destroy > 0 {
		a.notef("note: `show -json` leaves out moved and removed blocks; the saved plan gets a fuller check")
	}
	return failOn(review.Findings, threshold)
}

// review uses the archive if there is one.
func (a *app) review(ctx context.Context, name string, plan *tfplan.Plan) (*audit.Review, error) {
	dir, err := workdir.OfPlan(name, plan)
	if err != nil {
		return nil, err
	}
	if a.archiveDir != "" || os.Getenv("TFBLACKBOX_ARCHIVE") != "" || a.config.Archive != "" {
		switch auditor, err := a.auditor(ctx); {
		case err == nil:
			return auditor.Check(ctx, name, plan, dir)
		case !errors.Is(err, snapshot.ErrNoArchive):
			return nil, err
		case a.archiveDir != "":
			a.notef("note: there is no archive in %s, so the plan is checked by itself", a.archiveDir)
		}
	}
	return audit.Check(name, plan, audit.Known{})
}

func (a *app) readPlan(name string) (*tfplan.Plan, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	data, err := capture.ReadFile(name, a.stdin, tfplan.MaxSize)
	if err != nil {
		return nil, err
	}
	plan, err := tfplan.Read(data, keys)
	if errors.Is(err, tfstate.ErrKeyProvider) {
		return nil, errors.New("it is encrypted with a key provider other than pbkdf2; try `tofu show -json PLAN | tfblackbox check -`")
	}
	return plan, err
}

func (a *app) printReview(name string, r *audit.Review) {
	a.out.Linef("%s: %d to add, %d to change, %d to destroy", terminal.Bold.Of(name), r.Counts.Add, r.Counts.Change, r.Counts.Destroy)
	for _, move := range r.Moves {
		a.out.Linef("  move    %s → %s", move.From, move.To)
	}
	for _, address := range r.Imports {
		a.out.Linef("  import  %s", address)
	}
	for _, address := range r.Forgets {
		a.out.Linef("  forget  %s", address)
	}
	if printFindings(a.out, r.Findings); len(r.Findings) == 0 {
		a.out.Linef("%s no findings", terminal.Green.Of("ok:"))
	}
}
