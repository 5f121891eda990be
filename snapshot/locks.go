package snapshot

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// LockStatus is what became of a lock, as far as we saw.
type LockStatus string

// The statuses.
const (
	LockHeld     LockStatus = "held"
	LockReleased LockStatus = "released"
	LockLeftover LockStatus = "leftover" // a local lock file whose holder died
)

// Lock is one holding of a state's lock, as recorded.
type Lock struct {
	backend.Lock

	Until  time.Time // the last moment at which it may have been held
	Status LockStatus
	Origin Origin // empty if this archive saw it itself
}

// UntilFurtherNotice is the Until of a lock whose release is sure to be seen.
var UntilFurtherNotice = time.Unix(0, math.MaxInt64)

const (
	lockColumns = `key, kind, acquired, until, status, malformed, l.id, operation, who, tool, created, origin`
	selectLocks = `SELECT ` + lockColumns + ` FROM locks l JOIN states t ON t.id = l.state WHERE name = ? AND store = ? `
	heldSince   = `AND (until >= ? OR status != 'released') ORDER BY acquired, until`
)

func (l *Lock) fields() []any {
	return []any{&l.Key, &l.Kind, nanos{&l.Acquired}, nanos{&l.Until}, &l.Status, &l.Malformed, &l.ID, &l.Operation, &l.Who, &l.Version, nanos{&l.Created}, &l.Origin}
}

// PutLock records a lock, or what has since become of it. A release is final.
// One that was pulled only moves on, from held to leftover to released, since
// packs come in any order.
func (tx *Tx) PutLock(location backend.Location, l Lock) error {
	state, err := tx.state(location)
	if err != nil {
		return err
	}
	if err := tx.spend(256); err != nil {
		return err
	}
	return tx.exec(`
		INSERT INTO locks (state, key, kind, acquired, until, status, malformed, id, operation, who, tool, created, origin, edition)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?13, iif(?13 = '', (SELECT coalesce(max(edition), 0) + 1 FROM locks), 0))
		ON CONFLICT DO UPDATE SET until = excluded.until, status = excluded.status, edition = iif(status = excluded.status, edition, excluded.edition)
		WHERE status != 'released' AND (origin = '' OR (excluded.status, excluded.until) > (status, until))`,
		append([]any{state.id}, l.fields()...)...)
}

// Locks returns the locks that this archive saw on a state, and that may have
// been held since a given time, oldest first.
func (a *Archive) Locks(ctx context.Context, location backend.Location, since time.Time) ([]Lock, error) {
	return all(ctx, a.reader, (*Lock).fields, selectLocks+`AND origin = '' `+heldSince,
		location.Name, location.Store, nanos{&since})
}

// LocksAt returns the locks that were, or may have been, held at t. Where the
// backend's clock is coarse there can be several.
func (h *History) LocksAt(t time.Time) []*Lock { return h.locksAt(t, true) }

func (h *History) locksAt(t time.Time, pulledToo bool) []*Lock {
	var held []*Lock
	after := sort.Search(len(h.Locks), func(i int) bool { return h.Locks[i].Acquired.After(t) })
	for i := after - 1; i >= 0; i-- {
		switch l := &h.Locks[i]; {
		case l.Origin != "" && !pulledToo:
		case l.Until.Before(t):
			return held
		case len(held) == 0 || l.ID == "" || l.ID != held[len(held)-1].ID: // A backend with both kinds takes them under one id.
			held = append(held, l)
		}
	}
	return held
}

// writer returns the lock that s was written under. A tie is no answer. A
// pulled lock has no say in what this archive read itself.
func (h *History) writer(s *Snapshot) *Lock {
	// A backup is dated by the command that replaced it, and most deletions by
	// when they were noticed.
	if s.Via == ViaBackup || s.Unlocked || !s.HasContent() && s.Version == "" {
		return nil
	}
	held := slices.DeleteFunc(h.locksAt(s.Written, s.Origin != ""), func(l *Lock) bool { return l.Operation == tfstate.OperationPlan })
	if len(held) != 1 {
		return nil
	}
	return held[0]
}

// AllLocks returns a part of all recorded locks, and how many there are. Those
// that were not released come first, and then the newest.
func (a *Archive) AllLocks(ctx context.Context, skip, limit int) (locks []StateLock, total int, err error) {
	locks, err = all(ctx, a.reader, func(l *StateLock) []any { return append(l.fields(), &l.State.Store, &l.State.Name, &total) }, `
		SELECT `+lockColumns+`, store, name, (SELECT count(*) FROM locks)
		FROM locks l JOIN states t ON t.id = l.state ORDER BY status = 'released', acquired DESC LIMIT ? OFFSET ?`, limit, skip)
	return locks, total, err
}
