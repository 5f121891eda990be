package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/wrapper"
)

// exitStatus is a wrapped command's exit code, which becomes ours.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

type runOptions struct {
	timeout    time.Duration
	mirror     string
	recipients []string
}

func (a *app) runCommand() *cobra.Command {
	var opts runOptions
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Record before, during and after one command",
		Long: `Run a command, and record the states that it works on before, during and after
it, with the commit, actor and CI job. Backends other than local and s3 are read
with the tool's own ` + "`state pull`" + `.

With a mirror, what was recorded is pushed there. If no archive is named, a
temporary one is used, and deleted once the mirror has it all.

Input, output, signals and the exit code are the command's. Trouble with
recording is a warning, and never fails it.`,
		Example: `  tfblackbox run -- terraform apply
  tfblackbox run --mirror s3://acme-blackbox --recipient age1… -- terragrunt run --all apply`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.timeout <= 0 {
				return usageError(cmd, errors.New("--timeout must be positive"))
			}
			return a.run(cmd.Context(), opts, args)
		},
	}
	cmd.Flags().SetInterspersed(false) // What follows the command is its own.
	cmd.Flags().DurationVar(&opts.timeout, "timeout", wrapper.DefaultTimeout, "how long to wait for each of the first snapshot, the last and the push")
	cmd.Flags().StringVar(&opts.mirror, "mirror", "", "push to the mirror at this `URL` ($TFBLACKBOX_MIRROR)")
	cmd.Flags().StringSliceVarP(&opts.recipients, "recipient", "r", nil, "encrypt to this age public `key`; repeatable ($TFBLACKBOX_MIRROR_RECIPIENTS)")
	return cmd
}

func (a *app) run(ctx context.Context, opts runOptions, args []string) error {
	own := *a // The wrapper closes the archive, or leaves it behind if it hangs.
	w := wrapper.Wrapper{
		Open:    func(ctx context.Context) (*wrapper.Setup, error) { return own.runSetup(ctx, opts) },
		Timeout: opts.timeout,
		Note: func(text string) {
			for line := range strings.Lines(text) {
				a.notef("tfblackbox: %s", strings.TrimSuffix(line, "\n"))
			}
		},
	}
	if code := w.Run(ctx, args); code != 0 {
		return exitStatus(code)
	}
	return nil
}

func (a *app) runSetup(ctx context.Context, opts runOptions) (*wrapper.Setup, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	setup := &wrapper.Setup{Config: a.config, Keys: keys, Mirror: a.mirrorAt(opts.mirror)}
	if len(opts.recipients) > 0 {
		setup.Mirror.Recipients = opts.recipients
	}
	if setup.Temporary = setup.Mirror.URL != "" && cmp.Or(a.archiveDir, os.Getenv("TFBLACKBOX_ARCHIVE")) == "" && !a.config.ArchiveChosen; setup.Temporary {
		if a.archiveDir, err = os.MkdirTemp("", "tfblackbox-"); err != nil {
			return nil, err
		}
	}
	if err = a.openOrCreate(ctx, true); err != nil && setup.Temporary {
		err = errors.Join(err, os.RemoveAll(a.archiveDir))
	}
	setup.Archive = a.archive
	return setup, err
}
