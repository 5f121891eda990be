package snapshot

import (
	"context"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// tieGap is left below a current version that has an id, for the versions of
// the same clock tick that a listing may reveal later.
const tieGap = 1 << 16

// place decides where in its history s belongs. If it is there already, place
// returns that snapshot and false.
func (tx *Tx) place(s *Snapshot, v Version) (existing *Snapshot, isNew bool, err error) {
	if s.Version != "" {
		if existing, err = tx.identify(s); err != nil {
			return nil, false, err
		}
	}
	if v.Listed {
		return existing, existing == nil, nil
	}
	newest, err := tx.find(s.State, newestFirst)
	switch {
	case err != nil:
		return nil, false, err
	case newest == nil && !s.HasContent():
		return nil, false, nil
	case newest == nil:
	case v.Via == ViaBackup || overtaken(s, newest):
		if existing != nil {
			return existing, false, nil
		}
		return tx.placeEarlier(s, newest)
	case newest.SHA256 == s.SHA256 && (s.Version == "" || existing != nil):
		return newest, false, nil
	case existing != nil:
		// An old version is current again: those after it were deleted for good.
		// The backend does not say when, and our clock may be ahead of its own.
		s.Version = ""
	}
	if s.Version != "" {
		s.Tie = tieGap
	}
	if newest != nil && s.Compare(newest.Position) <= 0 {
		placeAfter(s, newest, v.Placed)
	}
	return nil, true, nil
}

// overtaken reports whether another reader has since recorded a later read. A
// read from the future means only that the clock was set back.
func overtaken(s, newest *Snapshot) bool {
	return newest.Via != ViaBackup && newest.Seen.After(s.Seen) && !newest.Seen.After(time.Now())
}

// placeAfter makes s the newest although its date says otherwise: it is an old
// file that was moved into place, or it shares a clock tick with the last.
func placeAfter(s, newest *Snapshot, placed time.Time) {
	if placed.After(newest.Written) {
		s.Written = placed
		return
	}
	s.Written, s.Tie = newest.Written, newest.Tie+max(s.Tie, 1)
}

// placeEarlier fits in content that is known only to precede the newest. File
// dates do not survive a copy, so the serial has the last word.
func (tx *Tx) placeEarlier(s, newest *Snapshot) (*Snapshot, bool, error) {
	if !s.HasContent() {
		return nil, false, nil
	}
	if s.Version == "" {
		if same, err := tx.find(s.State, ` AND s.sha256 = ?`+newestFirst, s.SHA256[:]); same != nil || err != nil {
			return same, false, err
		}
	}
	successor, err := tx.find(s.State, ` AND s.lineage = ? AND s.serial > ?`+oldestFirst, s.Lineage, s.Serial)
	if successor == nil {
		// The newest may be older still, if the write that replaced s was not recorded.
		if successor = newest; newest.Lineage == s.Lineage && newest.Serial < s.Serial && s.Compare(newest.Position) > 0 {
			return nil, true, err
		}
	}
	if s.Compare(successor.Position) >= 0 {
		s.Position = Position{successor.Written, successor.Tie - 1}
	}
	return nil, true, err
}

// find looks among what this archive read itself, even if that has been removed
// since. So nothing that was pulled keeps a version from being recorded.
func (tx *Tx) find(state State, clauses string, args ...any) (*Snapshot, error) {
	return first(tx.ctx, tx.sql, (*Snapshot).fields, selectSnapshots+`WHERE s.state = ? AND s.origin = ''`+clauses, append([]any{state.id}, args...)...)
}

// Missing is a version that a backend lists and the archive lacks.
type Missing struct {
	backend.Version

	Position Position
}

// Arrange returns the versions of a listed history that are not recorded yet,
// placed so that the recorded history will be in the listing's order.
func (a *Archive) Arrange(ctx context.Context, location backend.Location, listed []backend.Version) ([]Missing, error) {
	if len(listed) == 0 {
		return nil, nil
	}
	rows, err := all(ctx, a.reader,
		func(m *Missing) []any { return []any{&m.ID, nanos{&m.Position.Written}, &m.Position.Tie} },
		`SELECT version, written, tie FROM snapshots s JOIN states t ON t.id = s.state WHERE name = ? AND store = ? AND written >= ? AND origin = ''`,
		location.Name, location.Store, listed[0].Modified.Add(-time.Second).UnixNano())
	known := make(map[string]Position, len(rows))
	for _, row := range rows {
		known[row.ID] = row.Position
	}
	return arrange(listed, known), err
}

func arrange(listed []backend.Version, known map[string]Position) []Missing {
	// Forwards, each version goes at its date, but after the one before it.
	positions := make([]Position, len(listed))
	for i, v := range listed {
		p, recorded := known[v.ID]
		if !recorded {
			if p = (Position{Written: v.Modified}); i > 0 && p.Compare(positions[i-1]) <= 0 {
				p = Position{positions[i-1].Written, positions[i-1].Tie + 1}
			}
		}
		positions[i] = p
	}
	// Backwards, it gives way to the recorded ones that follow.
	for i := len(listed) - 2; i >= 0; i-- {
		if _, recorded := known[listed[i].ID]; !recorded && positions[i].Compare(positions[i+1]) >= 0 {
			positions[i] = Position{positions[i+1].Written, positions[i+1].Tie - 1}
		}
	}
	var missing []Missing
	for i, v := range listed {
		if _, recorded := known[v.ID]; !recorded {
			missing = append(missing, Missing{v, positions[i]})
		}
	}
	return missing
}
