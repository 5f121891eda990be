package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

func (a *app) searchCommand() *cobra.Command {
	var state string
	var isSecret bool
	cmd := &cobra.Command{
		Use:   "search TEXT | --secret",
		Short: "Find which states ever held an address, type, id or value",
		Long: `Find TEXT in the addresses, values and outputs of every version of every state,
and say when it came and when it left. Case matters. Secrets never match.

With --secret, read a secret from stdin and say whether it was ever exposed: in
which states, plans, backend caches and configuration. The exit code is 2 if so.
This matches within hidden values too, so the journal records it.`,
		Example: `  tfblackbox search vpc-0a1b
  tfblackbox search aws_db_instance --state prod
  printenv AWS_SECRET_ACCESS_KEY | tfblackbox search --secret`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if isSecret {
				return a.searchSecret(cmd.Context(), args, state)
			}
			return a.search(cmd.Context(), arg(args, 0), state)
		},
	}
	cmd.Flags().StringVar(&state, "state", "", "search only this `state`")
	cmd.Flags().BoolVar(&isSecret, "secret", false, "search for the secret on stdin")
	return a.withJSON(cmd)
}

type searchReport struct {
	Matches []matchJSON        `json:"matches"`
	Skipped []timeline.Skipped `json:"skipped"`
}

type matchJSON struct {
	shownJSON

	State   string      `json:"state"`
	Current bool        `json:"current"`
	First   *momentJSON `json:"first"`
	Last    *momentJSON `json:"last"`
	Left    *momentJSON `json:"left,omitempty"`
	Fate    diff.Action `json:"fate,omitempty"`
	MovedTo string      `json:"moved_to,omitempty"`
}

func (a *app) search(ctx context.Context, text, only string) error {
	if text == "" {
		return errors.New("there is no text to search for")
	}
	states, err := a.states(ctx, only)
	if err != nil {
		return err
	}
	t, err := a.timeline()
	if err != nil {
		return err
	}
	matches, err := t.Search(ctx, states, text)
	if err != nil {
		return err
	}
	a.noteSkipped(t)
	if !a.json {
		a.printMatches(matches)
		return nil
	}
	report := searchReport{Matches: []matchJSON{}, Skipped: t.Skipped()}
	for _, m := range matches {
		report.Matches = append(report.Matches, matchJSON{
			shown([]diff.Entry{{Address: m.Address, Attributes: m.Attributes}})[0], m.First.State.Name, m.End == nil,
			newMomentJSON(m.First), newMomentJSON(m.Last), newMomentJSON(m.End), m.Fate, m.MovedTo,
		})
	}
	return a.out.JSON(report)
}

func (a *app) printMatches(matches []timeline.Match) {
	if len(matches) == 0 {
		a.notef("no version of any state holds that text") // It is not repeated: it may be a secret.
		return
	}
	current := 0
	for i, m := range matches {
		if i == 0 || m.First.State != matches[i-1].First.State {
			a.out.Linef("%s", terminal.Bold.Of(m.First.State.Name))
		}
		a.out.Linef("  %s", terminal.Bold.Of(m.Address))
		for _, attribute := range m.Attributes {
			a.out.Linef("      %s = %s", attribute.Path, attribute.After)
		}
		a.out.Linef("    %s %s", terminal.Faint.Of("since"), moment(m.First))
		if m.End == nil {
			current++
			a.out.Linef("    %s", terminal.Green.Of("still there"))
			continue
		}
		fate := string(m.Fate)
		if m.MovedTo != "" {
			fate += " to " + m.MovedTo
		}
		a.out.Linef("    %s in %s", actionStyle(m.Fate).Of(fate), moment(m.End))
	}
	a.out.Linef("")
	if current == 0 {
		a.out.Linef("%s; it is in no recorded state now.", count(len(matches), "match"))
	} else {
		a.out.Linef("%s, %d current.", count(len(matches), "match"), current)
	}
}
