package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type diffOptions struct {
	addresses            []string
	run, stat, markdown  bool
	movedBlocks, stateMv bool
	exitCode             bool
}

func (a *app) diffCommand() *cobra.Command {
	var opts diffOptions
	cmd := &cobra.Command{
		Use:   "diff [A [B]]",
		Short: "Compare two revisions or state files",
		Long: `Compare two revisions or state files, as a plan would show it, with moves
recognised and secrets masked.

With no revision it shows the last run, and with one, everything since then.
A B of the form @12 means the same state as A.`,
		Example: `  tfblackbox diff prod
  tfblackbox diff prod@12 @15 --target module.db
  tfblackbox diff old.tfstate new.tfstate --moved-blocks`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.diff(cmd.Context(), opts, args) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&opts.addresses, "target", nil, "only this instance, resource or module `address`; repeatable")
	flags.BoolVar(&opts.run, "run", false, "show the run that wrote A")
	flags.BoolVar(&opts.stat, "stat", false, "list the addresses without their attributes")
	flags.BoolVar(&opts.markdown, "markdown", false, "print Markdown, for a pull request")
	flags.BoolVar(&opts.movedBlocks, "moved-blocks", false, "print the moved blocks that repeat the moves elsewhere")
	flags.BoolVar(&opts.stateMv, "state-mv", false, "print the commands that repeat the moves elsewhere")
	flags.BoolVar(&opts.exitCode, "exit-code", false, "exit 2 if there are differences")
	a.withJSON(a.withReveal(cmd)).MarkFlagsMutuallyExclusive("json", "markdown", "moved-blocks", "state-mv")
	return cmd
}

type diffReport struct {
	*diff.Report

	From sideJSON `json:"from"`
	To   sideJSON `json:"to"`
}

func (a *app) diff(ctx context.Context, opts diffOptions, args []string) error {
	only, err := targets(opts.addresses...)
	if err != nil {
		return err
	}
	from, to, err := a.diffSides(ctx, args, opts.run)
	if err != nil {
		return err
	}
	if err := a.load(ctx, from, to); err != nil {
		return err
	}
	if err := a.logReveal(ctx, "diff "+from.name+" "+to.name, from.snapshot, to.snapshot); err != nil {
		return err
	}
	known, err := a.mask(ctx, from, to)
	if err != nil {
		return err
	}
	replay := opts.movedBlocks || opts.stateMv
	report := diff.Compare(from.state, to.state, diff.Options{Targets: only, Brief: opts.stat || replay, Reveal: a.reveal, Known: known})
	if err := a.explain(ctx, from, to, report); err != nil {
		return err
	}
	for _, target := range only {
		if report.Empty() && !from.state.Holds(target) && !to.state.Holds(target) {
			return timeline.NoSuchAddress(target, "either state", to.state, diff.Options{Known: known}.Mask(to.state))
		}
	}
	switch {
	case replay:
		changes := slices.DeleteFunc(diff.Objects(from.state, to.state), func(c diff.Change) bool { return !c.Within(only...) })
		err = a.printReplay(from, to, changes, known, opts.stateMv)
	case a.json:
		err = a.out.JSON(diffReport{report, from.json(), to.json()})
	case opts.markdown:
		a.printMarkdown(from, to, report)
	default:
		a.out.Linef("%s %s", terminal.Faint.Of("from"), from)
		a.out.Linef("%s   %s", terminal.Faint.Of("to"), to)
		printReport(a.out, report)
	}
	if err == nil && opts.exitCode && !report.Empty() {
		return errFound
	}
	return err
}

// explain adds the causes of the changes. Files have none.
func (a *app) explain(ctx context.Context, from, to *side, report *diff.Report) error {
	if from.history == nil || to.snapshot == nil {
		return nil
	}
	auditor, err := a.newAuditor()
	if err != nil {
		return err
	}
	return auditor.ExplainRun(ctx, to.history, from.snapshot, to.snapshot, report)
}

func (a *app) diffSides(ctx context.Context, args []string, run bool) (from, to *side, err error) {
	if len(args) == 2 {
		if run {
			return nil, nil, errors.New("--run takes one revision")
		}
		if from, err = a.side(ctx, args[0], nil); err == nil {
			to, err = a.side(ctx, args[1], from.history)
		}
		return from, to, err
	}
	h, s, err := a.revision(ctx, arg(args, 0))
	if err != nil {
		if isFile(arg(args, 0)) {
			err = fmt.Errorf("%s is not a recorded state; give a second file or revision to compare it with", args[0])
		}
		return nil, nil, err
	}
	if timeline.Before(h, s) == nil { // Its past may be where it was migrated from.
		auditor, err := a.auditor(ctx)
		if err == nil {
			h, err = auditor.Continued(ctx, h)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	last := h.Snapshots[len(h.Snapshots)-1] // which may be a deletion
	if latest, _ := h.Select("latest"); s == latest && snapshot.ParseRevision(arg(args, 0)).Selector == "" && arg(args, 0) != s.ID.String() {
		s = last
	}
	if run || s == last {
		return recordedSide(h, timeline.Before(h, s)), recordedSide(h, s), nil
	}
	return recordedSide(h, s), recordedSide(h, last), nil
}

func (a *app) printReplay(from, to *side, changes []diff.Change, known *secret.Mask, asCommands bool) error {
	moves := diff.Replay(from.state, to.state, changes)
	if len(moves) == 0 {
		a.notef("nothing moved")
		return nil
	}
	text, err := diff.MovedBlocks(moves)
	if asCommands {
		text, err = diff.StateMv(to.state.Program(), moves)
	}
	viewer := diff.NewViewer(diff.Options{Reveal: a.reveal, Known: known}.Mask(from.state, to.state))
	if err != nil {
		return errors.New(viewer.Redact(err.Error()))
	}
	for line := range strings.Lines(text) {
		a.out.Lines(viewer.Redact(line))
	}
	return nil
}
