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
	"github.com/tfblackbox/tfblackbox/internal/timeline"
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
	stories, err := auditor.StoriesOf(ctx, value)
	if err != nil {
		return err
	}
	t, err := a.timeline()
	if err != nil {
		return err
	}
	// The stories know only what looked like a secret, and a value can stand anywhere.
	matches, err := t.SearchSecret(ctx, states, value)
	if err != nil {
		return err
	}
	matches = filter(matches, func(m timeline.Match) bool { return !told(stories, m) })
	a.noteSkipped(t)
	switch {
	case a.json:
		report := newSearchReport(matches, t)
		report.Secrets = stories
		err = a.out.JSON(report)
	case len(stories)+len(matches) == 0:
		a.out.Linef("That value is in nothing that was recorded.")
	default:
		for _, story := range stories {
			printStory(a.out, story)
		}
		if len(matches) > 0 {
			a.out.Linef("\nIt stood in these places without being known for a secret:")
			a.printMatches(matches)
		}
	}
	if err == nil && len(stories)+len(matches) > 0 {
		return errFound
	}
	return err
}

func told(stories []audit.Story, m timeline.Match) bool {
	for _, story := range stories {
		for _, s := range story.Sightings {
			if s.Location == m.First.State.Name && strings.HasPrefix(s.Place+".", m.Address+".") {
				return true
			}
		}
	}
	return false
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
