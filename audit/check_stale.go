package audit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// clockSlack allows for a plan's time being by another clock than the backend's.
const clockSlack = time.Second

// staleness reports whether it has found the plan stale.
func (c *planCheck) staleness() bool {
	latest := c.known.Latest
	if latest == nil {
		return false
	}
	what := c.overtakenBy(latest)
	if what == "" {
		return false
	}
	f := c.report(PlanStale, High, nil, "The plan was made for %s, which %s", latest.State.Name, what)
	f.Evidence.Snapshot, f.Evidence.Other, f.Fix = latest.ID, latest.State.Name, c.program()+" plan"
	if c.plan.Saved && c.name != "-" {
		f.Fix = shell(c.program(), "plan", "-out="+c.name)
	}
	if latest.Lock != nil {
		f.Evidence.Who = latest.Lock.Who
	}
	return true
}

// overtakenBy says what has become of the plan's state, or returns "". The archive
// may itself be behind, so only a higher serial counts whenever it was written.
func (c *planCheck) overtakenBy(latest *snapshot.Snapshot) string {
	plan := c.plan
	made := plan.Created.Add(time.Second) // at the latest
	if plan.Stored.After(plan.Created) && plan.Stored.Before(made) {
		made = plan.Stored
	}
	since := !plan.Created.IsZero() && latest.Written.After(made)
	surelySince := since && latest.Via == snapshot.ViaBackend && latest.Written.After(made.Add(clockSlack))
	switch {
	case !latest.HasSerial():
		if surelySince && c.prior.Managed > 0 && !latest.Wiped() {
			return "has been deleted or damaged since"
		}
	case !plan.Saved:
		if since && c.concerns(c.known.Content) && !c.startsFrom(c.known.Content) {
			return fmt.Sprintf("has changed since and is now at serial %d", latest.Serial)
		}
	case latest.Lineage == plan.Lineage:
		if latest.Serial > plan.Serial || latest.Serial < plan.Serial && surelySince {
			return fmt.Sprintf("has gone from serial %d to %d since", plan.Serial, latest.Serial)
		}
	case since && plan.Lineage == "":
		if c.concerns(c.known.Content) {
			return fmt.Sprintf("did not exist then and is now at serial %d", latest.Serial)
		}
	case since:
		return "has been replaced by one of another lineage since"
	}
	return ""
}

// concerns makes sure of a state that only the working directory has led to.
func (c *planCheck) concerns(state *tfstate.State) bool {
	if state == nil {
		return false
	}
	return c.prior.Managed > 0 || slices.ContainsFunc(managedIn(state), func(o *tfstate.Object) bool {
		_, planned := slices.BinarySearchFunc(c.plan.Changes, o.Address, func(change tfplan.Change, a tfstate.Address) int { return change.Address.Compare(a) })
		return planned
	})
}

// startsFrom stands in for the serial that `show -json` leaves out. It undoes the
// refresh, the moves and the imports in the plan's state, and compares the values.
func (c *planCheck) startsFrom(state *tfstate.State) bool {
	objects := func(s *tfstate.State) map[string]gjson.Result {
		byAddress := map[string]gjson.Result{}
		for _, o := range managedIn(s) {
			if o.Address.Deposed == "" {
				byAddress[o.Address.Instance()] = o.Attributes
			}
		}
		return byAddress
	}
	planned, recorded := objects(c.prior), objects(state)
	for _, drift := range c.plan.Drift {
		if !drift.Address.Data && drift.Address.Deposed == "" {
			planned[drift.Address.Instance()] = drift.Before
		}
	}
	for _, change := range c.changes(func(change *tfplan.Change) bool { return change.Importing || change.Previous != "" }) {
		// A move can convert the values to another type's.
		if delete(planned, change.Address.Instance()); change.Previous != "" {
			if !recorded[change.Previous].Exists() {
				return false
			}
			delete(recorded, change.Previous)
		}
	}
	return maps.EqualFunc(planned, recorded, func(a, b gjson.Result) bool {
		return slices.Equal(traitsOf("", a, nil).values, traitsOf("", b, nil).values)
	})
}
