package cli

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) verifyCommand() *cobra.Command {
	var opts snapshot.VerifyOptions
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that the archive is as it was written",
		Long:  "Check the database, the journal's hash chain, and every byte of every snapshot.\nThe exit code is 2 if anything is damaged.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.verify(cmd.Context(), opts) },
	}
	cmd.Flags().BoolVar(&opts.Quick, "quick", false, "check the structure and the journal, but not the contents")
	cmd.Flags().Func("anchor", "also check that the history up to this journal `head`, from a report or an earlier verify, is unchanged", func(text string) error {
		opts.Anchor = new(snapshot.Head)
		return opts.Anchor.UnmarshalText([]byte(text))
	})
	return a.withJSON(cmd)
}

func (a *app) verify(ctx context.Context, opts snapshot.VerifyOptions) error {
	result, err := a.runVerify(ctx, opts)
	if errors.Is(err, snapshot.ErrDamaged) { // too badly to open
		result = &snapshot.Verification{Damage: []string{err.Error()}}
	} else if err != nil {
		return err
	}
	switch {
	case a.json:
		if err := a.out.JSON(result); err != nil {
			return err
		}
	case len(result.Damage) > 0:
		for _, damage := range result.Damage {
			a.out.Linef("%s %s", terminal.Red.Of("damaged:"), damage)
		}
	case opts.Quick:
		a.out.Linef("%s the journal of %s is intact; contents were not read", terminal.Green.Of("ok:"), count(result.Snapshots, "snapshot"))
	default:
		a.out.Linef("%s %s (%s) and the journal are intact", terminal.Green.Of("ok:"), count(result.Snapshots, "snapshot"), humanize.Bytes(uint64(result.Bytes))) //nolint:gosec // A size.
	}
	if len(result.Damage) > 0 {
		return errFound
	}
	if !a.json {
		if opts.Anchor != nil {
			a.out.Linef("%s the journal is unchanged up to the anchor, entry %d", terminal.Green.Of("ok:"), opts.Anchor.Seq)
		}
		a.out.Linef("journal head: %s", result.Head)
	}
	return nil
}

func (a *app) runVerify(ctx context.Context, opts snapshot.VerifyOptions) (*snapshot.Verification, error) {
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	var done, total atomic.Int64
	opts.Progress = func(d, t int64) { done.Store(d); total.Store(t) }
	defer terminal.StartProgress(a.stderr, "verifying", true, func() (int64, int64) { return done.Load(), total.Load() }).Stop()
	return a.archive.Verify(ctx, opts)
}
