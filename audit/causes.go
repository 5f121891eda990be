package audit

import (
	"context"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Causes tells apart the changes that look alike in a state, where a plan or a
// lock shows which it was.
type Causes struct {
	*pass

	history *snapshot.History
	planned map[string][]*artifact.Plan // by lineage
	runs    map[*snapshot.Snapshot]map[string][]artifact.Change
}

// Causes prepares to explain the changes in a history.
func (a *Auditor) Causes(ctx context.Context, h *snapshot.History) *Causes {
	return &Causes{&pass{Auditor: a, ctx: ctx}, h, map[string][]*artifact.Plan{}, map[*snapshot.Snapshot]map[string][]artifact.Change{}}
}

// Explain gives e its Cause, if that is known. It happened in s.
func (c *Causes) Explain(s *snapshot.Snapshot, e *diff.Entry) {
	if s.Lock != nil && s.Lock.Operation != "" && s.Lock.Operation != "OperationTypeApply" {
		e.Cause = map[[2]string]diff.Cause{
			{"state-mv", string(diff.Moved)}: diff.ByStateMv, {"state-mv", string(diff.Removed)}: diff.ByStateMv, {"state-mv", string(diff.Added)}: diff.ByStateMv,
			{"state-rm", string(diff.Removed)}: diff.ByStateRm,
		}[[2]string{s.Lock.Operation, string(e.Action)}]
		return
	}
	if s.Restored() {
		return
	}
	for _, planned := range c.plannedFor(s)[e.Address] {
		cause := causeOf(planned, e)
		if cause != "" && e.Cause != "" && cause != e.Cause { // Two plans disagree, and either may have been applied.
			e.Cause = ""
			return
		} else if cause != "" {
			e.Cause = cause
		}
	}
}

func causeOf(planned artifact.Change, e *diff.Entry) diff.Cause {
	switch {
	case e.Action == diff.Moved && planned.Previous == e.PreviousAddress:
		return diff.ByMovedBlock
	case e.Action == diff.Added && planned.Importing:
		return diff.ByImport
	case e.Action == diff.Added && planned.Action.Creates():
		return diff.ByCreate
	case e.Action == diff.Removed && planned.Action == tfplan.Forget:
		return diff.ByForget
	case e.Action == diff.Removed && planned.Action.Deletes():
		return diff.ByDestroy
	default:
		return ""
	}
}

// plannedFor returns, by address, what the plans that s's run may have applied would do.
func (c *Causes) plannedFor(s *snapshot.Snapshot) map[string][]artifact.Change {
	if changes, known := c.runs[s]; known {
		return changes
	}
	changes := map[string][]artifact.Change{}
	c.runs[s] = changes
	start := lastOf(c.history.Snapshots[:max(slices.Index(c.history.Snapshots, s), 0)], func(v *snapshot.Snapshot) bool { return !v.Intermediate })
	if start == nil || start.Lineage != s.Lineage {
		return changes
	}
	if _, known := c.planned[s.Lineage]; !known {
		c.planned[s.Lineage] = c.plans(s.Lineage)
	}
	for _, plan := range c.planned[s.Lineage] {
		for i := 0; i < len(plan.Changes) && plan.Serial == start.Serial; i++ {
			change := plan.Changes[i]
			if changes[change.Address] = append(changes[change.Address], change); change.Previous != "" && change.Action.Deletes() {
				changes[change.Previous] = append(changes[change.Previous], change)
			}
		}
	}
	return changes
}
