package cli

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
)

// writeOptions are the flags of the commands that write to a backend.
type writeOptions struct {
	restore.Access

	yes bool
}

func (o *writeOptions) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask for confirmation")
	flags.StringVar(&o.Table, "dynamodb-table", "", "the DynamoDB `table` that locks the state")
}

// restorer opens the archive for a command that writes to a backend. Such a
// command may use the reserve of disk space: it is often run because a disk filled up.
func (a *app) restorer(ctx context.Context, create bool) (*restore.Restorer, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	a.config.MinFreeSpace = 1
	if err := a.openOrCreate(ctx, create); err != nil {
		return nil, err
	}
	return &restore.Restorer{Archive: a.archive, Keys: keys, Recorder: a.newRecorder(ctx, slog.New(slog.DiscardHandler), nil)}, nil
}

// access completes the flags with the working directories among paths, and the
// current one.
func (a *app) access(flags restore.Access, paths ...string) restore.Access {
	flags.Config = a.config
	a.warn(flags.Enter(paths...))
	return flags
}

func (a *app) warn(problems []error) {
	for _, err := range problems {
		a.notef("warning: %s", err)
	}
}

// confirm asks a person to type yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if err := a.out.Flush(); err != nil || yes {
		return err
	}
	if !terminal.Is(a.stdin) {
		return fmt.Errorf("%w: there is no terminal to confirm on; give --yes. Nothing was written", errRefused)
	}
	fmt.Fprintf(a.stderr, "\n%s Type yes: ", terminal.Escape(question))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // No answer is a no.
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if strings.TrimSpace(answer) == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("%w: not confirmed. Nothing was written", errRefused)
}
