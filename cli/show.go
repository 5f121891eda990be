package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

func (a *app) showCommand() *cobra.Command {
	var list bool
	cmd := &cobra.Command{
		Use:   "show [REV [ADDRESS]]",
		Short: "Show a revision or a state file, with secrets masked",
		Example: `  tfblackbox show prod@12 --list
  tfblackbox show prod@~1 'module.db["eu"]'`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeStates,
		RunE:              func(cmd *cobra.Command, args []string) error { return a.show(cmd.Context(), args, list) },
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the addresses without their attributes")
	return a.withJSON(a.withReveal(cmd))
}

type showReport struct {
	sideJSON

	Instances []shownJSON `json:"instances"`
	Outputs   []shownJSON `json:"outputs"`
}

type shownJSON struct {
	Address    string      `json:"address"`
	Attributes []valueJSON `json:"attributes"`
}

type valueJSON struct {
	Path      string      `json:"path"`
	Value     diff.Value  `json:"value"`
	Sensitive bool        `json:"sensitive"`
	Snapshot  *momentJSON `json:"snapshot,omitempty"` // in blame
}

func (a *app) show(ctx context.Context, args []string, list bool) error {
	only, err := targets(args[min(1, len(args)):]...)
	if err != nil {
		return err
	}
	s, err := a.side(ctx, arg(args, 0), nil)
	if err != nil {
		return err
	}
	if err := a.load(ctx, s); err != nil {
		return err
	}
	opts := diff.Options{Targets: only, Brief: list, Reveal: a.reveal}
	if opts.Known, err = a.mask(ctx, s); err != nil {
		return err
	}
	if len(only) > 0 && !s.state.Holds(only[0]) {
		return timeline.NoSuchAddress(only[0], s.String(), s.state, diff.Options{Known: opts.Known}.Mask(s.state))
	}
	if err := a.logReveal(ctx, "show "+s.name+" "+arg(args, 1), s.snapshot); err != nil {
		return err
	}
	report := diff.Compare(timeline.Nothing(), s.state, opts)
	if a.json {
		return a.out.JSON(showReport{s.json(), shown(report.Changes), shown(report.Outputs)})
	}
	if !list {
		a.out.Linef("%s", s)
		a.out.Linef("lineage %s, written by version %s", s.state.Lineage, s.state.Tool)
	}
	for _, e := range append(report.Changes, report.Outputs...) {
		if !list {
			a.out.Linef("")
		}
		a.out.Linef("%s", terminal.Bold.Of(e.Address))
		width := pathWidth(e.Attributes)
		for _, attribute := range e.Attributes {
			a.out.Line(terminal.Styled{Text: "    " + assignment(attribute.Path, width, attribute.After.String())})
		}
	}
	return nil
}

func shown(entries []diff.Entry) []shownJSON {
	list := make([]shownJSON, len(entries))
	for i, e := range entries {
		list[i] = shownJSON{e.Address, make([]valueJSON, len(e.Attributes))}
		for j, a := range e.Attributes {
			list[i].Attributes[j] = valueJSON{Path: a.Path, Value: a.After, Sensitive: a.Sensitive}
		}
	}
	return list
}
