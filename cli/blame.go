package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) blameCommand() *cobra.Command {
	return a.withJSON(a.withReveal(&cobra.Command{
		Use:   "blame [STATE] ADDRESS",
		Short: "Say who last changed each attribute, and when",
		Long: `Say which snapshot last changed each attribute of an instance, a resource or a
module, back through any renames. For one that is gone, say when it left and
whether another state has it.`,
		Example:           `  tfblackbox blame prod aws_db_instance.main`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeStates,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.blame(cmd.Context(), arg(args[:len(args)-1], 0), args[len(args)-1])
		},
	}))
}

type blameReport struct {
	State     string             `json:"state"`
	Instances []blameJSON        `json:"instances"`
	Skipped   []timeline.Skipped `json:"skipped"`
}

type blameJSON struct {
	shownJSON

	Moves []eventJSON      `json:"moves"`
	Left  *eventJSON       `json:"left,omitempty"`
	Now   []timeline.Place `json:"now_at,omitzero"`
}

func (a *app) blame(ctx context.Context, state, address string) error {
	target, err := tfstate.ParseTarget(address)
	if err != nil {
		return err
	}
	h, _, err := a.continued(ctx, state)
	if err != nil {
		return err
	}
	t, err := a.timeline()
	if err != nil {
		return err
	}
	blames, err := t.Blame(ctx, h, target, a.reveal)
	if err != nil {
		return err
	}
	if err := a.logReveal(ctx, "blame "+address, h.Snapshots[len(h.Snapshots)-1]); err != nil {
		return err
	}
	a.noteSkipped(t)
	if a.json {
		report := blameReport{State: h.State.Name, Skipped: t.Skipped()}
		for _, b := range blames {
			report.Instances = append(report.Instances, newBlameJSON(b))
		}
		return a.out.JSON(report)
	}
	for i, b := range blames {
		if i > 0 {
			a.out.Linef("")
		}
		a.printBlame(b)
	}
	return nil
}

func newBlameJSON(b timeline.Blame) blameJSON {
	j := blameJSON{shownJSON: shownJSON{b.Address, []valueJSON{}}, Moves: []eventJSON{}}
	for _, attribute := range b.Attributes {
		j.Attributes = append(j.Attributes, valueJSON{attribute.Path, attribute.Value, attribute.Sensitive, newMomentJSON(attribute.Snapshot)})
	}
	for _, move := range b.Moves {
		j.Moves = append(j.Moves, newEventJSON(move))
	}
	if b.Left != nil {
		j.Left = new(newEventJSON(*b.Left))
	}
	if b.Identified {
		j.Now = append([]timeline.Place{}, b.Now...)
	}
	return j
}

func (a *app) printBlame(b timeline.Blame) {
	a.out.Linef("%s", terminal.Bold.Of(b.Address))
	switch {
	case b.Left == nil:
	case b.Left.Action == diff.Moved:
		a.out.Linef("%s to %s in %s", actionStyle(diff.Moved).Of("moved"), b.Left.Address, moment(b.Left.Snapshot))
	default:
		a.out.Linef("%s in %s", actionStyle(diff.Removed).Of("removed"), moment(b.Left.Snapshot))
	}
	for _, place := range b.Now {
		a.out.Linef("it is now %s in %s", place.Address, place.State)
	}
	if b.Identified && len(b.Now) == 0 {
		a.out.Linef("it is now in no recorded state")
	}
	for _, move := range b.Moves {
		a.out.Linef("%s from %s in %s", actionStyle(diff.Moved).Of("moved"), move.PreviousAddress, moment(move.Snapshot))
	}
	table := terminal.NewTable("SNAPSHOT", "WRITTEN", "SERIAL", "WHO", "ATTRIBUTE", "VALUE")
	jobs, listed := terminal.NewTable("SNAPSHOT", "JOB"), map[snapshot.ID]bool{}
	for _, attribute := range b.Attributes {
		s := attribute.Snapshot
		if links := s.Job.Links(); links != "" && !listed[s.ID] {
			jobs.Row(terminal.Yellow.Of(s.ID), links)
			listed[s.ID] = true
		}
		table.Row(terminal.Yellow.Of(s.ID), when(s.Written), s.SerialText(), s.Author().Who, attribute.Path, attribute.Value)
	}
	a.section(table)
	if len(listed) > 0 {
		a.section(jobs)
	}
}
