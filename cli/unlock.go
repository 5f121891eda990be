package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/restore"
)

func (a *app) unlockCommand() *cobra.Command {
	var opts writeOptions
	var malformed bool
	cmd := &cobra.Command{
		Use:   "unlock STATE (LOCK_ID | --malformed)",
		Short: "Remove exactly one stuck lock",
		Long: `Remove the lock with this id, after asking and reading it once more. Make sure
first that its holder has stopped: one that is still running will overwrite
whatever is written after it.`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeStates,
		RunE: func(cmd *cobra.Command, args []string) error {
			if malformed == (arg(args, 1) != "") {
				return usageError(cmd, errors.New("give either the lock's id, which `tfblackbox locks` shows, or --malformed"))
			}
			return a.unlock(cmd.Context(), opts, args[0], arg(args, 1))
		},
	}
	opts.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&malformed, "malformed", false, "remove a lock that has no readable id, which force-unlock cannot")
	return cmd
}

func (a *app) unlock(ctx context.Context, opts writeOptions, name, id string) error {
	r, err := a.restorer(ctx, true)
	if err != nil {
		return err
	}
	defer r.Recorder.Close()

	state, err := a.destination(ctx, r, name, a.access(opts.Access, name))
	if err != nil {
		return err
	}
	locks, err := restore.FindLocks(ctx, state, id)
	if err != nil {
		return err
	}
	for _, lock := range locks {
		a.out.Linef("%s: %s", state.Name, lock)
	}
	if err := a.confirm(ctx, opts.yes, "Has its holder stopped, so that it can be removed?"); err != nil {
		return err
	}
	if err := r.Unlock(ctx, state, locks); err != nil {
		return err
	}
	a.out.Linef("Unlocked.")
	return nil
}

// destination takes a state that was never written, let alone recorded, too.
func (a *app) destination(ctx context.Context, r *restore.Restorer, name string, access restore.Access) (*restore.Destination, error) {
	if restore.IsPlace(name) {
		return r.ConnectTo(ctx, name, access)
	}
	states, err := a.states(ctx, name)
	if err != nil {
		return nil, err
	}
	return r.Connect(ctx, states[0].Location, access)
}
