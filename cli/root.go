// Package cli is the command line: flags, terminal output and exit codes.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Exit codes.
const (
	exitOK      = 0
	exitError   = 1
	exitFound   = 2
	exitRefused = 3
)

const about = `tfblackbox records every version of your Terraform and OpenTofu states, says
what changed, and gives any version back.

A STATE is any unique part of a state's name, or a working directory; left out,
it is the current directory's. A REV is a snapshot's id, or STATE@12 (a serial),
STATE@latest, STATE@~1 (one run back), STATE@2027-01-02T10:00 or
STATE@last-good (before the earliest open finding on its history).

Exit codes: 0 fine; 1 error; 2 findings, damage or differences; 3 a write
refused for safety.`

// Errors that choose an exit code.
var (
	errFound    = errors.New("") // the output has said what
	errReported = errors.New("") // an error that the output has described
	errRefused  = restore.ErrRefused
)

// Main runs the command line and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, out: terminal.NewPrinter(os.Stdout)}
	err := a.command().ExecuteContext(ctx)
	return finish(errors.Join(err, a.close()), a.stderr)
}

// Command returns the commands for documenting. Only Main can run them.
func Command() *cobra.Command { return new(app).command() }

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use: "tfblackbox", Short: "A flight recorder for Terraform and OpenTofu state", Long: about,
		Version: buildInfo().Version, SilenceErrors: true, SilenceUsage: true,
	}
	a.addFlags(root.PersistentFlags())
	root.SetFlagErrorFunc(usageError)
	for _, group := range a.commandGroups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			equip(cmd, group.gc)
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	return root
}

// equip gives a command and those below it what all commands share.
func equip(cmd *cobra.Command, gc gcPolicy) {
	cmd.PreRun = func(*cobra.Command, []string) { gc.apply() }
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return usageError(cmd, check(cmd, args)) }
	}
	for _, sub := range cmd.Commands() {
		equip(sub, gc)
	}
}

func usageError(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(err, errors.New("usage: "+cmd.UseLine()+"; --help says more"))
}

// finish prints err and returns its exit code.
func finish(err error, stderr io.Writer) int {
	if err == nil {
		return exitOK
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if message := err.Error(); message != "" {
		if errors.Is(err, context.Canceled) && message == context.Canceled.Error() {
			message = "interrupted"
		} else if errors.Is(err, snapshot.ErrDamaged) {
			message += "\n`tfblackbox verify` lists what is affected"
		}
		p := terminal.NewPrinter(stderr)
		p.Lines("tfblackbox: " + message)
		_ = p.Flush() // There is nowhere left to say so.
	}
	switch {
	case errors.Is(err, errFound):
		return exitFound
	case errors.Is(err, errRefused):
		return exitRefused
	default:
		return exitError
	}
}
