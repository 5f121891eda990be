package audit

import (
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// applyPause is longer than most resources take, so that a lock that is silent
// for longer is judged by what it has written so far.
const applyPause = 10 * time.Minute

// claimTime is how long `run` has to claim a destroy that it announced.
const claimTime = time.Minute

func (c *stateCase) lost(s step) *incident {
	had, _ := c.managed(s.good)
	has, known := c.managed(s.Snapshot)
	if !known || 2*has >= had || c.caughtMidway(s.Snapshot, had) {
		return nil
	}
	if end := s.Written.Add(applyPause); c.stillWriting(s.Snapshot) && c.now.Before(end) {
		c.recheckAt(end) // It may be halfway through replacing them.
		return nil
	}
	if end := s.Written.Add(claimTime); s.Job == nil && c.Announced.After(s.good.Written) && c.now.Before(end) {
		c.recheckAt(end) // `run` is about to say whether it was its own.
		return nil
	}
	i := newIncident(ResourcesLost, s, func(later *snapshot.Snapshot) bool {
		if n, _ := c.managed(later); 2*n < had {
			return false
		}
		o := c.overlap(s.good, later)
		return o != nil && 2*o.Shared >= had
	})
	if o := c.overlap(s.good, s.Snapshot); o != nil {
		i.Evidence.Addresses = c.shown(s.good, o.Missing)
	}
	if reason := c.explainLoss(s, had-has); reason != "" {
		i.Severity, i.Fix = Info, "Nothing needs fixing."
		i.say("%d of %s left the state in one run, %s", had-has, plural(had, "resource"), reason)
	} else if op := operation(s.Snapshot); op == "" || op == lockedToApply {
		i.Fix += "\n" + command("accept", i.ID, "--reason", "destroyed on purpose") + " # instead, if it was"
		i.say("%d of %s left the state in one run, and no plan that was seen explains it", had-has, plural(had, "resource"))
	} else {
		i.say("%d of %s left the state through %s, so they go on existing unmanaged", had-has, plural(had, "resource"), s.Author().Operation)
	}
	return i
}

// stillWriting reports whether the run that wrote s holds its lock yet. A file's
// is vouched for only up to its last probe, which the newest writes follow.
func (c *stateCase) stillWriting(s *snapshot.Snapshot) bool {
	if s.Lock != nil {
		return s.Lock.Status == snapshot.LockHeld
	}
	return !s.Unlocked && slices.ContainsFunc(c.Locks, func(l snapshot.Lock) bool {
		return l.Kind == backend.FileLock && l.Status == snapshot.LockHeld && !l.Acquired.After(s.Written)
	})
}

// caughtMidway reports whether a write that follows s, and brings the state back
// to its size, may be the end of the same apply. A file's lock leaves no trace, so
// it is lost on a recorder that is busy or stopped.
func (c *stateCase) caughtMidway(s *snapshot.Snapshot, had int) bool {
	const quickerThanACommand = 100 * time.Millisecond
	later := c.after(s)
	for _, next := range later[:min(len(later), patience)] {
		soon := next.Via == snapshot.ViaBackend && next.Version == "" && next.Written.Sub(s.Written) < quickerThanACommand
		if next.Lock != nil || next.Unlocked || next.Restored() || next.Lineage != s.Lineage || next.Serial <= s.Serial ||
			!soon && (s.Lock == nil || s.Lock.Kind != backend.FileLock) {
			break
		}
		if has, _ := c.managed(next); 2*has >= had {
			return true
		}
	}
	return false
}

// explainLoss returns why most of what a run lost was meant to go, or "".
func (c *stateCase) explainLoss(s step, lost int) string {
	had, _ := c.managed(s.good)
	if s.Job != nil && s.Job.Destroy {
		return "by " + s.Job.Command
	}
	op := operation(s.Snapshot)
	for _, plan := range c.world.plans(s.Lineage) {
		if (op == "" || op == lockedToApply) && plan.Serial == s.good.Serial && plan.Removals() >= lost {
			return "as planned"
		}
	}
	var homes []string
	for _, r := range c.relatives {
		arrival := lastOf(r.results, c.populated)
		if arrival == nil || r.State.Errored() || arrival.Written.Before(s.good.Written) {
			continue
		}
		moved := c.movedFrom(arrival)
		if cameHere := moved != nil && moved.destination == c.record; cameHere || c.isSpareCopy(r.record) || c.copiedAfter(r.record, s.Snapshot) {
			continue
		}
		all, kept := c.overlap(s.good, arrival), c.overlap(s.Snapshot, arrival)
		if all != nil && kept != nil && all.Shared > kept.Shared {
			lost, homes = lost-all.Shared+kept.Shared, append(homes, r.State.Name)
		}
	}
	if len(homes) > 0 && 2*lost <= had {
		return "and arrived in " + few(homes, len(homes))
	}
	return ""
}
