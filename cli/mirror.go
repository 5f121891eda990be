package cli

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
)

func (a *app) mirrorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror",
		Short: "Copy history to a shared bucket or directory, and merge it back",
		Long: `A mirror holds the history of any number of machines, encrypted to public keys:
a runner can add to it, but not read it. Its URL is a directory or
s3://bucket[/prefix]; left out, it is $TFBLACKBOX_MIRROR or the configuration's.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.keygenCommand(), a.pushCommand())
	return cmd
}

func (a *app) keygenCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "keygen -o FILE",
		Short: "Make an identity, and print its public recipient",
		Long:  "Make an identity, and print its public recipient. Runners get the recipient.\nOnly the identity can read what they push, so keep a copy of it somewhere safe.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if file == "" {
				return usageError(cmd, errors.New("name the identity's file with -o"))
			}
			recipient, err := mirror.NewIdentity(file)
			if err == nil {
				a.out.Linef("%s", recipient)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the identity to this new `file`")
	return cmd
}

// mirrorAt returns the settings for the mirror that a person typed, or for "" the configured one.
func (a *app) mirrorAt(url string) config.Mirror {
	if url == "" {
		return a.config.Mirror
	}
	return a.config.Mirror.At(url)
}

type pushOptions struct {
	recipients []string
	all        bool
}

func (a *app) pushCommand() *cobra.Command {
	var opts pushOptions
	cmd := &cobra.Command{
		Use:     "push [URL]",
		Short:   "Send what the mirror lacks",
		Long:    "Send what this archive has recorded and the mirror lacks. `watch` and `run` do\nso themselves when a mirror is configured.",
		Example: "  tfblackbox mirror push s3://acme-blackbox --recipient age1…",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.mirrorPush(cmd.Context(), opts, arg(args, 0)) },
	}
	cmd.Flags().StringSliceVarP(&opts.recipients, "recipient", "r", nil, "encrypt to this age public `key`; repeatable ($TFBLACKBOX_MIRROR_RECIPIENTS)")
	cmd.Flags().BoolVar(&opts.all, "all", false, "send everything again, to a mirror that has lost packs")
	return a.withJSON(cmd)
}

func (a *app) mirrorPush(ctx context.Context, opts pushOptions, url string) error {
	if err := a.open(ctx); err != nil {
		return err
	}
	settings := a.mirrorAt(url)
	if len(opts.recipients) > 0 {
		settings.Recipients = opts.recipients
	}
	m, err := mirror.Open(ctx, settings)
	if err == nil && opts.all {
		err = m.Rewind(ctx, a.archive)
	}
	if err != nil {
		return err
	}
	pushed, err := m.Push(ctx, a.archive)
	switch {
	case a.json:
		return errors.Join(err, a.out.JSON(pushed))
	case pushed.Packs > 0:
		a.out.Linef("pushed %s in %s (%s) to %s", count(pushed.Snapshots, "snapshot"), count(pushed.Packs, "pack"), humanize.Bytes(uint64(pushed.Bytes)), m) //nolint:gosec // A size.
	case err == nil:
		a.notef("nothing new to push")
	}
	return err
}
