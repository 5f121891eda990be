package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Causes tells apart the changes that look alike in a state, where a lock, a
// wrapped command or a plan shows which it was.
type Causes struct {
	pass     *pass
	history  *snapshot.History
	contents *contents

	runs      map[*snapshot.Snapshot]snapshot.Run
	byLineage map[string][]*artifact.Plan
	planned   map[*snapshot.Snapshot]map[event]diff.Cause // by a run's result
}

// event is an object's arrival, departure or move, as a state shows it.
type event struct {
	action            diff.Action
	address, previous string
}

// Causes prepares to explain the changes in a history. Old to new is quickest.
func (a *Auditor) Causes(ctx context.Context, h *snapshot.History) *Causes {
	p, err := a.newPass(ctx)
	p.err = err
	c := &Causes{
		pass: p, history: h, contents: newContents(p.reader()), runs: map[*snapshot.Snapshot]snapshot.Run{},
		byLineage: map[string][]*artifact.Plan{}, planned: map[*snapshot.Snapshot]map[event]diff.Cause{},
	}
	for _, run := range h.Runs() {
		for _, s := range run {
			c.runs[s] = run
		}
	}
	return c
}

// ExplainRun gives causes to the changes between two snapshots, if they are those
// of one run in h. from is nil for the start of h.
func (a *Auditor) ExplainRun(ctx context.Context, h *snapshot.History, from, to *snapshot.Snapshot, report *diff.Report) error {
	before, n := timeline.Before(h, to), report.Counts
	oneRun := before == from || before != nil && from != nil && before.ID == from.ID
	if !oneRun || n.Added+n.Removed+n.Moved == 0 {
		return nil
	}
	causes := a.Causes(ctx, h)
	for i := range report.Changes {
		causes.Explain(to, &report.Changes[i])
	}
	return causes.Err()
}

// Err returns the first failure to read the archive, which leaves causes out.
func (c *Causes) Err() error { return c.pass.err }

// The operations of locks. Both tools leave that of an import unset.
const (
	lockedToApply  = "OperationTypeApply"
	lockedToImport = "OperationTypeInvalid"
)

// operation returns what wrote s, as a lock spells it, or "".
func operation(s *snapshot.Snapshot) string {
	switch {
	case s.Restored():
		return snapshot.RestoreOperation
	case s.Lock != nil:
		return s.Lock.Operation
	case s.Job == nil:
		return ""
	}
	switch _, subcommand, _ := strings.Cut(s.Job.Command, " "); subcommand {
	case "apply", "destroy":
		return lockedToApply
	case "import":
		return lockedToImport
	case "state", "refresh": // Either rules out a plan.
		return subcommand
	default:
		return ""
	}
}

// Explain gives e its Cause, if that is known. It happened in s.
func (c *Causes) Explain(s *snapshot.Snapshot, e *diff.Entry) {
	switch op := operation(s); {
	case op == "state-mv" && (e.Action == diff.Moved || e.Action == diff.Added || e.Action == diff.Removed):
		e.Cause = diff.ByStateMv
	case op == "state-rm" && e.Action == diff.Removed:
		e.Cause = diff.ByStateRm
	case op == lockedToImport && e.Action == diff.Added && !isData(e.Address):
		e.Cause = diff.ByImport
	default:
		e.Cause = c.plannedIn(s)[event{e.Action, e.Address, e.PreviousAddress}]
		e.Planned = e.Cause != ""
	}
}

func isData(address string) bool {
	a, _ := tfplan.ParseAddress(address)
	return a.Data
}

// Planned counts by their causes the changes that a plan explains in the run that
// s ends.
func (c *Causes) Planned(s *snapshot.Snapshot) map[diff.Cause]int {
	counts := map[diff.Cause]int{}
	for _, cause := range c.plannedIn(s) {
		if cause != "" && !s.Intermediate {
			counts[cause]++
		}
	}
	return counts
}

// plannedIn returns the causes on which all plans agree that s's run may have applied.
func (c *Causes) plannedIn(s *snapshot.Snapshot) map[event]diff.Cause {
	run, op := c.runs[s], operation(s)
	if run == nil || op != "" && op != lockedToApply {
		return nil
	}
	causes, known := c.planned[run.Result()]
	if known {
		return causes
	}
	causes = map[event]diff.Cause{}
	c.planned[run.Result()] = causes
	start := timeline.Before(c.history, run[0])
	plans := c.plansFor(start, run.Result())
	if len(plans) == 0 {
		return causes
	}
	events := c.events(start, run.Result())
	for _, plan := range plans {
		for e, cause := range outcome(plan, events, op == lockedToApply) {
			if earlier, seen := causes[e]; seen && earlier != cause {
				cause = ""
			}
			causes[e] = cause
		}
	}
	return causes
}

// plansFor returns the plans that were made from start, which is nil before a
// state's first run. A first plan and `show -json` have no lineage, and go by
// their directory and their time.
func (c *Causes) plansFor(start, result *snapshot.Snapshot) (plans []*artifact.Plan) {
	var since time.Time
	if start != nil {
		since = start.Written
	}
	if start != nil && start.Lineage == result.Lineage && start.Lineage != "" {
		if _, known := c.byLineage[start.Lineage]; !known {
			c.byLineage[start.Lineage] = c.pass.plans(start.Lineage)
		}
		plans = slices.DeleteFunc(slices.Clone(c.byLineage[start.Lineage]), func(plan *artifact.Plan) bool { return plan.Serial != start.Serial })
	}
	for _, d := range c.pass.record(result.State.Location).dirs {
		for _, o := range d.observed {
			if o.Plan != nil && o.Plan.Lineage == "" && !o.Since.Before(since) && !o.Since.After(result.Written) {
				plans = append(plans, o.Plan)
			}
		}
	}
	return plans
}

// events returns nothing if either side cannot be read.
func (c *Causes) events(start, result *snapshot.Snapshot) (events []event) {
	content := func(s *snapshot.Snapshot) *tfstate.State {
		if s == nil || !s.Format.Whole() {
			return timeline.Nothing()
		}
		if s.Format == tfstate.Encrypted {
			return c.contents.read(s)
		}
		return c.contents.state(s)
	}
	before, after := content(start), content(result)
	if before == nil || after == nil || !result.Format.Whole() {
		return nil
	}
	for _, change := range diff.Objects(before, after) {
		address := change.Object().Address
		switch e := (event{action: change.Action, address: address.String()}); {
		case address.Data || address.Deposed != "":
		case e.action == diff.Moved:
			events = append(events, event{diff.Moved, change.After.Address.String(), change.Before.Address.String()})
		case e.action == diff.Added || e.action == diff.Removed:
			events = append(events, e)
		}
	}
	return events
}

// outcome returns the cause that a plan gives each event, or nothing if the run
// cannot have applied it. Only a run that is known to be an apply may have
// stopped part of the way.
func outcome(plan *artifact.Plan, events []event, mayBePartial bool) map[event]diff.Cause {
	arrivals, departures := map[string]*artifact.Change{}, map[string]*artifact.Change{}
	for i := range plan.Changes {
		change := &plan.Changes[i]
		arrivals[change.Address], departures[cmp.Or(change.Previous, change.Address)] = change, change
	}
	causes, done := map[event]diff.Cause{}, map[*artifact.Change]bool{}
	for _, e := range events {
		to, from := arrivals[e.address], departures[cmp.Or(e.previous, e.address)]
		switch {
		case e.action == diff.Moved && to != nil && to == from:
			if causes[e] = diff.ByMovedBlock; isImplied(e.previous, e.address) {
				causes[e] = ""
			}
		case e.action != diff.Removed && to != nil && to.Importing:
			causes[e] = diff.ByImport
		case e.action == diff.Added && to != nil && to.Action.Creates():
			causes[e] = diff.ByCreate
		case e.action == diff.Removed && from != nil && from.Action.Forgets():
			causes[e] = diff.ByForget
		case e.action == diff.Removed && from != nil && from.Action.Deletes():
			causes[e] = diff.ByDestroy
		case e.action != diff.Moved && cmp.Or(to, from) != nil && cmp.Or(to, from).Previous != "":
			causes[e] = diff.ByMovedBlock // of an object that has nothing to know it by
		default:
			return nil
		}
		done[to], done[from] = true, true
	}
	for i, change := range plan.Changes {
		shows := change.Previous != "" || change.Importing || change.Action == tfplan.Delete || change.Action == tfplan.Forget || change.Action == tfplan.Create
		if shows && !done[&plan.Changes[i]] && !mayBePartial {
			return nil
		}
	}
	return causes
}
