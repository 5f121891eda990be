package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type exportOptions struct {
	output string
	force  bool
}

func (a *app) exportCommand() *cobra.Command {
	var opts exportOptions
	cmd := &cobra.Command{
		Use:   "export [REV]",
		Short: "Write out a snapshot's exact bytes",
		Long:  "Write out a snapshot's exact bytes, secrets included. The journal records it.",
		Example: `  tfblackbox export prod@12 -o old.tfstate
  tfblackbox export @~1 | jq .outputs`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.export(cmd.Context(), opts, arg(args, 0)) },
	}
	cmd.Flags().StringVarP(&opts.output, "output", "o", "", "write to this `file`, readable only by you")
	cmd.Flags().BoolVar(&opts.force, "force", false, "write over a file that is a recorded state")
	return cmd
}

func (a *app) export(ctx context.Context, opts exportOptions, rev string) error {
	_, s, err := a.revision(ctx, rev)
	if err != nil {
		return err
	}
	toFile := opts.output != "" && opts.output != "-"
	if toFile && !opts.force {
		if err := a.refuseLiveState(ctx, opts.output); err != nil {
			return err
		}
	}
	doc, err := a.archive.NewReader().Read(ctx, s)
	if err != nil {
		return err
	}
	err = a.archive.Log(ctx, snapshot.Event{Action: snapshot.Export, State: s.State.String(), Snapshots: []snapshot.ID{s.ID}, Detail: opts.output})
	if err != nil {
		return err
	}
	if toFile {
		return writePrivate(opts.output, doc)
	}
	_, err = doc.WriteTo(a.stdout)
	return err
}

func (a *app) refuseLiveState(ctx context.Context, output string) error {
	path, err := local.Resolve(output)
	if _, statErr := os.Stat(path); err != nil || statErr != nil {
		return err
	}
	states, err := a.archive.States(ctx)
	if slices.ContainsFunc(states, func(s snapshot.State) bool { return s.Location == backend.Location{Name: path} }) {
		return fmt.Errorf("%w: %s is a recorded state, and export neither locks it nor raises its serial; use `tfblackbox restore`, or --force", errRefused, path)
	}
	return err
}

func writePrivate(path string, content io.WriterTo) error {
	if err := local.WritePrivate(path, content); err != nil {
		return fmt.Errorf("write %s: %w", path, backend.Cause(err))
	}
	return nil
}
