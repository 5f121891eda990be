package audit

import (
	"cmp"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// step is one run's result, and what came before it.
type step struct {
	*snapshot.Snapshot

	previous *snapshot.Snapshot // nil for the first
	good     *snapshot.Snapshot // the last whole one before; may be nil
	older    *snapshot.Snapshot // the whole one before that; may be nil
	// kept is the last whole one that can be restored. It is not good if that has
	// been removed, and left only its summary.
	kept *snapshot.Snapshot
}

// incident is damage, and how to tell that it has been mended.
type incident struct {
	Finding

	good   *snapshot.Snapshot
	mended func(later *snapshot.Snapshot) bool // asked of whole states only
}

// patience is how many later runs are read to see whether they mend an incident,
// besides restores. It keeps the work linear. The latest has no special place
// among them, or the next apply could open again what was resolved.
const patience = 10

// soonAfter returns the first of some later results that passes a costly test.
func soonAfter(later []*snapshot.Snapshot, test func(*snapshot.Snapshot) bool) *snapshot.Snapshot {
	tried := 0
	return firstOf(later, func(s *snapshot.Snapshot) bool {
		tried++
		return s.Format.Whole() && (tried <= patience || s.Restored()) && test(s)
	})
}

func (c *stateCase) historyFindings() (findings []Finding) {
	repairs := map[*snapshot.Snapshot]bool{}
	var s step
	for _, result := range c.Entries {
		if result.Removed != "" && !result.Intermediate && result.Format.Whole() {
			s.previous, s.good, s.older = result, result, nil
		}
		if s.Snapshot = result; result.Removed != "" || result.Intermediate {
			continue
		}
		for _, i := range c.incidents(s, repairs[result] || result.Restored()) {
			if i.Severity > Info {
				cure := c.cure(i, result)
				i.resolveBy(cure)
				// Putting a good version back by hand lowers the serial, or changes the lineage.
				repairs[cure] = repairs[cure] || cure != nil && i.good != nil && cure.Lineage == i.good.Lineage && c.keeps(i.good, cure)
			}
			findings = append(findings, i.Finding)
		}
		if s.previous = result; result.Format.Whole() {
			s.older, s.good, s.kept = s.good, result, result
		}
	}
	return findings
}

func (c *stateCase) incidents(s step, repair bool) (list []*incident) {
	switch {
	case s.good != nil && c.isSpare(c.record, s.good): // The original still has all that it held.
	case !s.HasContent(), s.Format == tfstate.Empty:
		list = append(list, c.vanished(s))
	case !s.Restorable():
		list = append(list, c.corrupt(s))
	case !s.Format.Whole(), s.good == nil, repair:
	case s.Detached && s.kept != nil && s.Lineage == s.kept.Lineage: // It may have mended what was removed.
	case s.Lineage != s.good.Lineage && s.Lineage != "" && s.good.Lineage != "":
		list = append(list, c.lineageChanged(s), c.decrypted(s))
	case s.Detached: // The other rules need both contents.
	case s.Serial < s.good.Serial:
		list = append(list, c.regressed(s), c.decrypted(s))
	case s.Serial == s.good.Serial:
		list = append(list, c.forked(s), c.decrypted(s))
	default:
		list = append(list, c.lost(s), c.decrypted(s))
	}
	return slices.DeleteFunc(list, func(i *incident) bool { return i == nil })
}

func newIncident(rule Rule, s step, mended func(*snapshot.Snapshot) bool) *incident {
	i := &incident{Finding: raiseAt(rule, s.Snapshot), good: cmp.Or(s.kept, s.good), mended: mended}
	if i.Fix = "No earlier version was recorded; look for one in the backend's own backups."; s.kept != nil {
		i.Evidence.LastGood, i.Fix = s.kept.ID, command("restore", s.kept.ID)
	}
	return i
}

// cure returns the result that ended an incident, or nil.
func (c *stateCase) cure(i *incident, fault *snapshot.Snapshot) *snapshot.Snapshot {
	tried := 0
	return firstOf(c.after(fault), func(later *snapshot.Snapshot) bool {
		switch {
		case !later.Restorable():
			return !later.HasContent() && i.Rule == StateCorrupt && !c.populated(i.good) // a stray file was removed
		case c.undoes(later, fault):
			return true
		default:
			tried++
			readsContent := i.Rule == SerialRegressed || i.Rule == SerialForked || i.Rule == ResourcesLost
			return (!readsContent || tried <= patience || later.Restored()) && i.mended(later)
		}
	})
}

// undoes reports whether s put back a whole version from before fault.
func (c *stateCase) undoes(s, fault *snapshot.Snapshot) bool {
	if s.Restore == nil || s.Restore.Detail != "" {
		return false
	}
	restored := firstOf(c.Entries, func(e *snapshot.Snapshot) bool { return e.ID == s.Restore.Snapshots[0] })
	return restored != nil && restored.Compare(fault.Position) < 0
}

// anyState mends damage whose sequel, if it is a bad one, has a rule of its own.
func anyState(*snapshot.Snapshot) bool { return true }

func (c *stateCase) vanished(s step) *incident {
	if !c.populated(s.good) || !s.previous.HasContent() || s.previous.Format == tfstate.Empty {
		return nil
	}
	moved := c.movedFrom(s.good)
	if moved != nil && !moved.to.Restored() && moved.to.Written.Before(s.Written.Add(sameCommand)) || c.leftForUnrecorded(s.Snapshot) != nil {
		return nil
	}
	i := newIncident(StateDeleted, s, anyState)
	switch held := c.holding(s.good); {
	case s.HasContent():
		i = newIncident(StateEmptied, s, anyState)
		i.say("The state was cut to zero bytes while it held %s, which the next apply would create again", held)
	case s.Wiped():
		i.Severity = Low
		i.say("The state went with its whole checkout while it held %s", held)
	default:
		i.say("The state was deleted while it held %s", held)
	}
	if dir := c.deserted(); dir != "" && s.kept != nil {
		i.Fix = command("restore", s.kept.ID, "--to", dir) + " # once that has a backend of its own"
	}
	if moved != nil {
		i.resolveBy(moved.to)
	}
	return i
}

func (c *stateCase) holding(s *snapshot.Snapshot) string {
	if n, known := c.managed(s); known {
		return plural(n, "resource")
	}
	return "encrypted resources"
}

func (c *stateCase) corrupt(s step) *incident {
	if s.previous != nil && s.previous.Size > 0 && !s.previous.Restorable() {
		return nil // It was already.
	}
	i := newIncident(StateCorrupt, s, anyState)
	if s.Defect == "" {
		i.say("What stands in the state's place is no state")
	} else {
		i.say("The state cannot be read: %s", s.Defect)
	}
	return i
}

func (c *stateCase) lineageChanged(s step) *incident {
	arrival, left := c.movedTo(s.Snapshot), c.movedFrom(s.good) != nil
	// A migration to an empty location starts a new lineage, also when it comes home.
	if arrival != nil && (left || !c.populated(s.good)) {
		return nil
	}
	// A backup may be from long before the state left, so that only some of it comes back.
	if arrival != nil && s.good.Via == snapshot.ViaBackup {
		if o := c.overlap(s.good, s.Snapshot); o != nil && o.Shared > 0 {
			return nil
		}
	}
	i := newIncident(LineageChanged, s, func(later *snapshot.Snapshot) bool { return later.Lineage == s.good.Lineage })
	switch {
	case left, !c.populated(s.good):
		i.Severity, i.Fix = Info, "Nothing needs fixing."
		i.say("A new state began here, after the last had been destroyed or moved away")
	case !s.previous.Format.Whole() && c.keeps(cmp.Or(s.kept, s.good), s.Snapshot):
		return nil // `state push` into an empty location
	case arrival != nil:
		i.Evidence.Other = arrival.from.State.Name
		i.say("The state, with %s, was overwritten by a copy of %s", c.holding(s.good), arrival.from.State.Name)
	case s.previous.Wiped():
		i.Severity = Low
		i.say("A new checkout began a new state, without the %s of the last", c.holding(s.good))
	default:
		i.say("The state, with %s, was replaced by one of another lineage (%.8s, was %.8s)", c.holding(s.good), s.Lineage, s.good.Lineage)
	}
	return i
}

func (c *stateCase) regressed(s step) *incident {
	i := newIncident(SerialRegressed, s, func(later *snapshot.Snapshot) bool { return later.Serial >= s.good.Serial && c.keeps(s.good, later) })
	if s.previous.Wiped() {
		i.Severity = Low
	}
	i.say("Serial %d was written over serial %d, undoing what came between", s.Serial, s.good.Serial)
	return i
}

func (c *stateCase) forked(s step) *incident {
	// An apply raises the serial only while the state differs from how it began.
	oneApply := s.Lock == nil && s.good.Lock == nil && s.older != nil && s.older.Serial == s.Serial-1
	if !c.differ(s.good, s.Snapshot) || oneApply && c.alike(s.older, s.Snapshot) {
		return nil
	}
	i := newIncident(SerialForked, s, func(later *snapshot.Snapshot) bool { return later.Serial > s.Serial && c.keeps(s.good, later) })
	i.Evidence.Addresses = c.shown(s.good, c.overlap(s.good, s.Snapshot).Missing)
	i.say("Serial %d was written twice with different resources, and the second overwrote the first", s.Serial)
	return i
}

func (c *stateCase) decrypted(s step) *incident {
	if s.good.Format != tfstate.Encrypted || !s.Format.Clear() {
		return nil
	}
	i := newIncident(EncryptionRemoved, s, func(later *snapshot.Snapshot) bool { return later.Format == tfstate.Encrypted })
	i.say("The state was encrypted and is now in clear text, with every secret in it")
	return i
}
