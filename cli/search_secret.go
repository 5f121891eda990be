package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

func (a *app) searchSecret(ctx context.Context, args []string, only string) error {
	if len(args) > 0 {
		return errors.New("--secret reads the value from stdin, since other users can see a command's arguments")
	}
	auditor, err := a.auditor(ctx)
	if err != nil {
		return err
	}
	states, err := a.states(ctx, only)
	if err != nil {
		return err
	}
	value, err := a.readSecret()
	if err != nil {
		return err
	}
	exposure, err := auditor.Expose(ctx, states, value)
	if err != nil {
		return err
	}
	for _, skipped := range exposure.Skipped {
		a.notef("note: %s", skipped)
	}
	if a.json {
		err = a.out.JSON(exposure)
	} else {
		a.printExposure(exposure)
	}
	switch {
	case err != nil:
		return err
	case exposure.Found():
		return errFound
	case len(exposure.Skipped) > 0:
		return errors.New("it is in nothing that could be read, but not everything could")
	default:
		return nil
	}
}

func (a *app) printExposure(e *audit.Exposure) {
	if !e.Found() && len(e.Skipped) == 0 {
		a.out.Linef("That value is in no recorded state, and was not among the secrets found in other files.")
	}
	states := terminal.NewTable("STATE", "VERSIONS", "FIRST", "LAST", "NOW")
	for _, s := range e.States {
		now := terminal.Plain.Of("gone")
		if s.Current {
			now = terminal.Red.Of("present")
		}
		states.Row(s.Name, s.Versions, when(s.First), when(s.Last), now)
	}
	a.out.Table(states)
	for _, story := range e.Stories {
		printStory(a.out, story)
	}
}

// readSecret reads one from stdin, unseen if that is a terminal.
func (a *app) readSecret() (string, error) {
	const maxSize = 1 << 20
	var text []byte
	var err error
	if terminal.Is(a.stdin) {
		a.notef("Secret (not shown):")
		text, err = term.ReadPassword(int(os.Stdin.Fd()))
	} else {
		text, err = io.ReadAll(io.LimitReader(a.stdin, maxSize+1))
	}
	value := strings.TrimSpace(string(tfstate.UTF8(text)))
	if err == nil && (value == "" || len(text) > maxSize) {
		err = errors.New("give the secret on stdin; it can be up to 1 MiB")
	}
	return value, err
}
