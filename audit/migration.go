package audit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// sameCommand is how far apart the writes of one migration can be dated, by the
// clocks of two machines and with a person answering its prompt.
const sameCommand = 10 * time.Minute

// migration is a state's content turning up at another location. Lineage and
// serial do not survive that, so it is recognised by the objects.
type migration struct {
	source, destination *record
	from, to            *snapshot.Snapshot
	overlap             *diff.Overlap

	// confirmed says that it was meant as a move. Otherwise it may be a spare
	// copy, which excuses nothing that happens to the original.
	confirmed bool
}

// findMigrations looks among the state and those relatives that share much of it.
func (c *stateCase) findMigrations() {
	family := []*record{c.record}
	for _, r := range c.relatives {
		if n, _ := c.smallest(r.record, c.record); 4*r.shared >= n && !r.State.Errored() {
			family = append(family, r.record)
		}
	}
	if len(family) == 1 {
		return
	}
	slices.SortFunc(family, func(a, b *record) int { return cmp.Compare(a.State.String(), b.State.String()) })
	var names strings.Builder
	for _, r := range family {
		fmt.Fprintf(&names, "%q", r.State)
	}
	var known bool
	if c.migrations, known = c.families[names.String()]; !known {
		c.migrations = c.migrationsWithin(family)
		c.families[names.String()] = c.migrations
	}
}

func (c *stateCase) migrationsWithin(family []*record) (migrations []*migration) {
	for _, destination := range family {
		var previous *snapshot.Snapshot
		for _, s := range destination.results {
			var candidates []*migration
			for _, source := range family {
				if source != destination && c.populated(s) {
					candidates = append(candidates, c.migrationTo(destination, s, previous, source, family)...)
				}
			}
			if previous = s; len(candidates) > 0 {
				migrations = append(migrations, slices.MinFunc(candidates, likelier))
			}
		}
	}
	slices.SortStableFunc(migrations, func(a, b *migration) int { return a.to.Compare(b.to.Position) })
	return migrations
}

// smallest returns the fewest objects that a populated result of the records has.
func (c *stateCase) smallest(records ...*record) (fewest int, found bool) {
	for _, r := range records {
		for _, s := range r.results {
			if n, _ := c.managed(s); n > 0 && (!found || n < fewest) {
				fewest, found = n, true
			}
		}
	}
	return fewest, found
}

// likelier prefers the closest copy, then a source that shows signs of being
// left over one that is only a copy itself, and then the nearest in time.
func likelier(a, b *migration) int {
	distance := func(m *migration) int { return len(m.overlap.Missing) + m.overlap.Extra }
	doubt := func(m *migration) int {
		switch {
		case namedAsCopy(m.source, m.from):
			return 2
		case m.vacated():
			return 0
		default:
			return 1
		}
	}
	return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(doubt(a), doubt(b)),
		b.from.Compare(a.from.Position), cmp.Compare(a.source.State.String(), b.source.State.String()))
}

// migrationTo returns the migration from source that wrote s, if there was one.
func (c *stateCase) migrationTo(destination *record, s, previous *snapshot.Snapshot, source *record, family []*record) []*migration {
	if s.Restore != nil && destination.ByID(s.Restore.Snapshots[0]) != nil {
		return nil // It came from its own past.
	}
	from := c.original(source, s, family)
	begins := !c.populated(previous) || previous.Lineage != s.Lineage
	if from == nil || !begins && !c.updatesTwin(from, s, previous) {
		return nil
	}
	m := &migration{source: source, destination: destination, from: from, to: s, overlap: c.overlap(from, s)}
	if m.overlap == nil || c.isSplit(m) {
		return nil
	}
	switched := switchedBackends(source, destination)
	partOfIt := m.overlap.Shared > 0 && m.overlap.Extra == 0
	if !m.overlap.IsCopy() && (!switched || !partOfIt) {
		return nil
	}
	m.confirmed = switched || m.vacated() || m.bearsSignature() || c.livesOn(destination, s, source)
	return []*migration{m}
}

// updatesTwin reports whether s is from, copied onto an older version of itself.
// That keeps the lineage, and adds up to two to the serial.
func (c *stateCase) updatesTwin(from, s, previous *snapshot.Snapshot) bool {
	return from.Lineage == s.Lineage && from.Serial > previous.Serial && s.Serial <= from.Serial+2 && c.alike(from, s)
}

// isSplit reports whether a part was copied, and the source kept only the rest.
func (c *stateCase) isSplit(m *migration) bool {
	last := lastOf(m.source.after(m.from), c.populated)
	if last == nil || len(m.overlap.Missing) == 0 {
		return false
	}
	o := c.overlap(last, m.to)
	return o != nil && o.Shared == 0
}

// vacated reports whether the source was emptied by the same command.
func (m *migration) vacated() bool {
	rest := m.source.after(m.from)
	return len(rest) > 0 && rest[0].Size == 0 && rest[0].Written.Sub(m.to.Written).Abs() < sameCommand && !namedAsCopy(m.destination, m.to)
}

// bearsSignature reports whether Terraform or a restore evidently wrote the copy.
func (m *migration) bearsSignature() bool {
	newLineage := m.to.Lineage != m.from.Lineage && m.to.Serial <= 1
	return newLineage || m.to.Restored() || m.to.Lock != nil && strings.HasPrefix(m.to.Lock.Operation, "migration")
}

// namedAsCopy reports whether s is in a file that Terraform would not use.
func namedAsCopy(r *record, s *snapshot.Snapshot) bool {
	return s.Via != snapshot.ViaImport && filepath.IsAbs(r.State.Name) && !implicit(r.State) && len(r.dirs) == 0
}

// livesOn reports whether a copy has been written since, other than by copying again.
func (c *stateCase) livesOn(r *record, copied *snapshot.Snapshot, source *record) bool {
	next := firstOf(r.after(copied), c.populated)
	return next != nil && next.Lineage == copied.Lineage &&
		!slices.ContainsFunc(source.results, func(s *snapshot.Snapshot) bool {
			return s.Lineage == next.Lineage && s.Serial == next.Serial && !s.Written.After(next.Written) && !c.differ(s, next)
		})
}

// original returns the version of source that s may be a copy of, or nil.
func (c *stateCase) original(source *record, s *snapshot.Snapshot, family []*record) *snapshot.Snapshot {
	earlier := func(v *snapshot.Snapshot) bool { return v.Format.Whole() && c.precedes(source, v, s, family) }
	from := lastOf(source.results, func(v *snapshot.Snapshot) bool { return v.Lineage == s.Lineage && v.Serial <= s.Serial && earlier(v) })
	if from == nil {
		from = lastOf(source.results, func(v *snapshot.Snapshot) bool { return v.Lineage != s.Lineage && earlier(v) })
	}
	if !c.populated(from) {
		return nil
	}
	return from
}

// precedes goes by dates, unless those say only when a file was put there.
func (c *stateCase) precedes(source *record, v, s *snapshot.Snapshot, family []*record) bool {
	switch destination := family[slices.IndexFunc(family, func(r *record) bool { return r.State.Location == s.State.Location })]; {
	case bornOf(s, v, source, family):
		return true
	case bornOf(v, s, destination, family):
		return false
	default:
		return cmp.Or(v.Written.Compare(s.Written), cmp.Compare(v.Serial, s.Serial), cmp.Compare(v.State.String(), s.State.String())) < 0
	}
}

// bornOf reports whether child came of parent, whatever their dates say.
func bornOf(child, parent *snapshot.Snapshot, home *record, family []*record) bool {
	var shows bool
	if parent.Via == snapshot.ViaBackup { // The migration made it, as it emptied the state.
		rest := home.after(parent)
		emptied := len(rest) > 0 && rest[0].Size == 0
		noOlder := child.Lineage != parent.Lineage || child.Serial >= parent.Serial
		shows = emptied && noOlder && child.Via != snapshot.ViaBackup && parent.Written.Sub(child.Written).Abs() < sameCommand
	} else {
		undated := parent == home.results[0] && (parent.Via == snapshot.ViaImport || filepath.IsAbs(parent.State.Name))
		restarted := child.Serial <= 1 && parent.Serial > 1 && child.Lineage != parent.Lineage
		shows = undated && restarted
	}
	return shows && !heldBefore(parent, family)
}

// heldBefore reports whether s's lineage was somewhere else first.
func heldBefore(s *snapshot.Snapshot, family []*record) bool {
	return slices.ContainsFunc(family, func(r *record) bool {
		return r.State.Location != s.State.Location && slices.ContainsFunc(r.results, func(other *snapshot.Snapshot) bool {
			return other.Lineage == s.Lineage && other.Serial <= s.Serial && other.Written.Before(s.Written.Add(-time.Second))
		})
	})
}

// movedTo returns the migration that wrote s, or nil.
func (c *stateCase) movedTo(s *snapshot.Snapshot) *migration {
	if i := slices.IndexFunc(c.migrations, func(m *migration) bool { return m.to == s }); i >= 0 {
		return c.migrations[i]
	}
	return nil
}

// movedFrom returns the migration that gave s's resources a new home, or nil.
func (c *stateCase) movedFrom(s *snapshot.Snapshot) *migration {
	for _, m := range c.migrations {
		// If the destination was put back, they have none.
		undone := func(later *snapshot.Snapshot) bool { return later.Restored() && later.Lineage != m.to.Lineage }
		if m.from == s && m.confirmed && firstOf(m.destination.after(m.to), undone) == nil {
			return m
		}
	}
	return nil
}

// isSpareCopy reports whether the last that r held was a copy that nobody used.
func (c *stateCase) isSpareCopy(r *record) bool {
	m := c.movedTo(lastOf(r.results, c.populated))
	return m != nil && !m.confirmed
}

// isSpare reports whether s is such a copy beyond doubt, so that losing it is no
// loss: nothing has ever locked its location, or been configured to use it.
func (c *stateCase) isSpare(r *record, s *snapshot.Snapshot) bool {
	m := c.movedTo(s)
	return m != nil && !m.confirmed && len(r.Locks) == 0 && len(r.dirs) == 0 && !implicit(r.State) && s.Via != snapshot.ViaImport
}

// copiedAfter reports whether r began as a copy of something later than s.
func (c *stateCase) copiedAfter(r *record, s *snapshot.Snapshot) bool {
	m := c.movedTo(firstOf(r.results, c.populated))
	return m != nil && m.from.Written.After(s.Written)
}

// kin returns the states that are joined to this one by migrations.
func (c *stateCase) kin() map[*record]bool {
	kin := map[*record]bool{c.record: true}
	for size := 0; size != len(kin); {
		size = len(kin)
		for _, m := range c.migrations {
			if kin[m.source] || kin[m.destination] {
				kin[m.source], kin[m.destination] = true, true
			}
		}
	}
	return kin
}
