package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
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
	cmd.AddCommand(a.keygenCommand(), a.pushCommand(), a.pullCommand())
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
	cmd.Flags().BoolVar(&opts.all, "all", false, "send all that the archive has again, to a mirror that has lost packs")
	return a.withJSON(cmd)
}

type pushReport struct {
	mirror.Pushed

	Pruned snapshot.Pruned `json:"pruned,omitzero"` // what --all left out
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
	var pruned snapshot.Pruned
	if err == nil && opts.all {
		pruned, err = m.Rewind(ctx, a.archive)
	}
	if err != nil {
		return err
	}
	pushed, err := m.Push(ctx, a.archive)
	a.notePruned(pruned)
	switch {
	case a.json:
		return errors.Join(err, a.out.JSON(pushReport{pushed, pruned}))
	case pushed.Packs > 0:
		a.out.Linef("pushed %s in %s (%s) to %s", count(pushed.Snapshots, "snapshot"), count(pushed.Packs, "pack"), humanize.Bytes(uint64(pushed.Bytes)), m) //nolint:gosec // A size.
	case err == nil:
		a.notef("nothing new to push")
	}
	return err
}

func (a *app) notePruned(pruned snapshot.Pruned) {
	if pruned.Snapshots > 0 {
		a.notef("%s %s cannot be sent again", terminal.Yellow.Of("warning:"), count(pruned.Snapshots, "pruned snapshot"))
	}
	if len(pruned.Packs) > 0 {
		a.notef("that history may be only in these packs, and is lost if they are deleted:")
	}
	for _, pack := range pruned.Packs {
		a.notef("  %s", pack)
	}
}

func (a *app) pullCommand() *cobra.Command {
	var identity string
	cmd := &cobra.Command{
		Use:   "pull [URL] --identity FILE",
		Short: "Merge the mirror's new packs into the archive",
		Long: `Merge the mirror's new packs into the archive, and run the rules over the result.
A missing, damaged or undecryptable pack is reported and stops no other; the exit
code is then 1.`,
		Example: "  tfblackbox mirror pull s3://acme-blackbox --identity mirror.key",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if identity == "" {
				return usageError(cmd, errors.New("give --identity, the file that `tfblackbox mirror keygen` wrote"))
			}
			return a.mirrorPull(cmd.Context(), identity, arg(args, 0))
		},
	}
	cmd.Flags().StringVarP(&identity, "identity", "i", "", "`file` with one or more age identities; - for standard input")
	return a.withJSON(cmd)
}

func (a *app) mirrorPull(ctx context.Context, identity, url string) error {
	puller, err := a.puller(ctx, identity, url)
	if err != nil {
		return err
	}
	progress := terminal.StartProgress(a.stderr, "pulling", false, puller.Progress)
	pulled, err := puller.Pull(ctx)
	puller.Recorder.Close()
	progress.Stop()
	for _, p := range pulled.Problems {
		a.notef("%s %s: %s", terminal.Red.Of(p.Kind+":"), p.Pack, p.Message)
	}
	switch {
	case a.json:
		err = errors.Join(err, a.out.JSON(pulled))
	case pulled.Packs > 0 || pulled.Snapshots > 0:
		a.out.Linef("pulled %s from %s", count(pulled.Snapshots, "snapshot"), count(pulled.Packs, "pack"))
	case err == nil && len(pulled.Problems) == 0:
		a.notef("nothing new to pull; the mirror has %s", count(pulled.Known, "pack"))
	}
	auditor, auditErr := a.newAuditor()
	if auditErr == nil && ctx.Err() == nil {
		auditErr = a.noteFindings(ctx, auditor)
	}
	if err = errors.Join(err, auditErr); err == nil && len(pulled.Problems) > 0 {
		return errReported
	}
	return err
}

// puller creates an archive only once it has what a pull needs.
func (a *app) puller(ctx context.Context, identity, url string) (*mirror.Puller, error) {
	if err := a.loadConfig(); err != nil {
		return nil, err
	}
	p := &mirror.Puller{MaxSize: a.config.MaxStateSize}
	text, err := capture.ReadFile(identity, a.stdin, 1<<20)
	if err == nil {
		p.Identities, err = mirror.ParseIdentities(text)
	}
	if err != nil {
		// What was given may be the identity itself.
		return nil, fmt.Errorf("read the file given as --identity: %w", backend.Cause(err))
	}
	if p.Mirror, err = mirror.OpenToPull(ctx, a.mirrorAt(url)); err != nil {
		return nil, err
	}
	if err := a.openOrCreate(ctx, true); err != nil {
		return nil, err
	}
	p.Archive, p.Recorder = a.archive, a.newRecorder(ctx, slog.New(slog.DiscardHandler), nil)
	return p, nil
}
