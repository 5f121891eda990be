package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) statusCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "status",
		Short: "List the recorded states, and anything that is wrong",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.status(cmd.Context()) },
	})
}

type statusReport struct {
	Archive  string          `json:"archive"`
	Watching bool            `json:"watching"`
	Stopped  string          `json:"recording_stopped,omitempty"`
	States   []stateJSON     `json:"states"`
	Sources  []sourceJSON    `json:"sources"`
	Findings []audit.Finding `json:"findings"` // the open ones of medium severity and above
	Backend  *backendJSON    `json:"backend,omitempty"`
}

type stateJSON struct {
	Name      string         `json:"name"`
	Store     string         `json:"store,omitempty"`
	Serial    int64          `json:"serial"`
	Lineage   string         `json:"lineage"`
	Snapshots int            `json:"snapshots"`
	Latest    snapshot.ID    `json:"latest"`
	Instances int            `json:"instances"`
	Format    tfstate.Format `json:"format"`
	Defect    string         `json:"defect,omitempty"`
	Deleted   bool           `json:"deleted"`
	Written   time.Time      `json:"written_at"`
}

type sourceJSON struct {
	Name      string             `json:"name"`
	Store     string             `json:"store,omitempty"`
	Attempted time.Time          `json:"attempted_at"`
	Succeeded time.Time          `json:"succeeded_at,omitzero"`
	Problems  []snapshot.Problem `json:"problems"`
}

func (a *app) status(ctx context.Context) error {
	report := statusReport{States: []stateJSON{}, Sources: []sourceJSON{}, Findings: []audit.Finding{}, Backend: backendHere()}
	if !a.json {
		a.printBackend(report.Backend)
	}
	if err := a.open(ctx); errors.Is(err, snapshot.ErrNoArchive) {
		if a.notef("%s", err); a.json {
			return a.out.JSON(report)
		}
		return nil
	} else if err != nil {
		return err
	}
	auditor, err := a.auditor(ctx)
	if err != nil {
		return err
	}
	if report.Findings, err = auditor.Findings(ctx, audit.Query{OnlyOpen: true, AtLeast: audit.Medium}); err != nil {
		return err
	}
	overviews, err := a.archive.Overviews(ctx)
	if err != nil {
		return err
	}
	sources, err := a.archive.Sources(ctx)
	if err != nil {
		return err
	}
	report.Archive, report.Watching = a.archive.Dir(), daemon.Running(a.archive.Dir())
	if err := a.archive.CheckSpace(); err != nil {
		report.Stopped = err.Error()
	}
	if !a.json {
		a.printStatus(report, overviews, sources)
		return nil
	}
	for _, o := range overviews {
		s := &o.Latest
		report.States = append(report.States, stateJSON{
			Name: s.State.Name, Store: s.State.Store, Serial: s.Serial, Lineage: s.Lineage, Snapshots: o.Snapshots, Latest: s.ID,
			Instances: s.Instances, Format: s.Format, Defect: s.Defect, Deleted: o.Deleted, Written: s.Written.UTC(),
		})
	}
	for _, s := range sources {
		report.Sources = append(report.Sources, sourceJSON{s.Name, s.Store, s.Attempted.UTC(), s.Succeeded.UTC(), s.Problems})
	}
	return a.out.JSON(report)
}

func (a *app) printStatus(report statusReport, overviews []snapshot.Overview, sources []snapshot.Source) {
	watching := "no watch is running"
	if report.Watching {
		watching = "watch is running"
	}
	a.out.Linef("%s in %s; %s", count(len(overviews), "state"), report.Archive, watching)
	if report.Stopped != "" {
		a.out.Linef("%s", terminal.Red.Of(report.Stopped))
	}

	states := terminal.NewTable("STATE", "AT", "SERIAL", "INSTANCES", "SNAPSHOTS", "LAST WRITTEN", "NOTE")
	for _, o := range overviews {
		s := &o.Latest
		note := conditionStyle(s).Of(s.Condition())
		if o.Deleted {
			note = terminal.Red.Of(snapshot.Deleted)
		}
		states.Row(s.State.Name, s.State.Store, s.SerialText(), s.InstancesText(), o.Snapshots, when(s.Written), note)
	}
	a.section(states)

	read := terminal.NewTable("SOURCE", "AT", "LAST READ")
	problems := terminal.NewTable("PROBLEM", "WITH", "SINCE", "DETAIL")
	for _, s := range sources {
		if s.Succeeded.IsZero() {
			read.Row(s.Name, s.Store, terminal.Red.Of("never"))
		} else {
			read.Row(s.Name, s.Store, when(s.Succeeded))
		}
		for _, p := range s.Problems {
			problems.Row(problemLabel(p).Style.Of(p.Kind), p.With(), when(p.Since), p.Message)
		}
	}
	a.section(read)
	a.section(problems)

	const most = 10
	if printFindings(a.out, report.Findings[:min(len(report.Findings), most)]); len(report.Findings) > most {
		a.out.Linef("\n`tfblackbox audit` lists all %d open findings.", len(report.Findings))
	}
}

// section prints a table after a blank line, unless it is empty.
func (a *app) section(t *terminal.Table) {
	if !t.Empty() {
		a.out.Linef("")
		a.out.Table(t)
	}
}
