package snapshot

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Cursor is how much of the archive a mirror has. The zero value is none of it.
type Cursor struct {
	Stream string // names the run of packs that holds it
	Packs  int64  // how many there are

	journal, locks, observations int64
}

func (c *Cursor) fields() []any {
	return []any{&c.Stream, &c.Packs, &c.journal, &c.locks, &c.observations}
}

const selectCursors = `SELECT stream, packs, journal, locks, observations FROM cursors `

// Lacks reports whether s is the archive's to push, and has not been pushed.
func (c Cursor) Lacks(s *Snapshot) bool { return s.Origin == "" && s.seq > c.journal }

// Cursor returns the one that was last put for a target.
func (a *Archive) Cursor(ctx context.Context, target string) (Cursor, error) {
	c, err := first(ctx, a.reader, (*Cursor).fields, selectCursors+`WHERE target = ?`, target)
	return deref(c), err
}

// FurthestCursor returns the furthest among the targets that start with prefix.
func (a *Archive) FurthestCursor(ctx context.Context, prefix string) (Cursor, error) {
	c, err := first(ctx, a.reader, (*Cursor).fields, selectCursors+`WHERE instr(target, ?) = 1 ORDER BY journal DESC`, prefix)
	return deref(c), err
}

// PutCursor records what a target has. Processes that push at once may set it
// back, which only repeats something.
func (tx *Tx) PutCursor(target string, c Cursor) error {
	return tx.exec(`REPLACE INTO cursors (target, stream, packs, journal, locks, observations) VALUES (?, ?, ?, ?, ?, ?)`,
		append([]any{target}, c.fields()...)...)
}

// Outgoing is some of what the archive saw itself and a mirror lacks.
type Outgoing struct {
	Snapshots    []Ranked // by state, in the order that is quickest to read
	Events       []Event
	Locks        []StateLock
	Observations []Observation
	// FingerprintKey is that of the fingerprints in Observations, if there are any.
	FingerprintKey []byte

	Next Cursor // once the mirror has all this
}

// Ranked is a snapshot with its place among those of its clock tick. A Tie
// means nothing to another archive, so Rank follows the serial, except where
// the order that was seen contradicts that.
type Ranked struct {
	Snapshot

	Rank int64
}

// StateLock is a lock, and the state that it is on.
type StateLock struct {
	Lock

	State backend.Location
}

// Len counts everything in o.
func (o *Outgoing) Len() int {
	return len(o.Snapshots) + len(o.Events) + len(o.Locks) + len(o.Observations)
}

// Quota bounds an Outgoing. One snapshot is always allowed.
type Quota struct {
	Count int   // of journal entries, of locks, and of observations
	Bytes int64 // of the snapshots' contents
	Novel int64 // of what they do not share with each other
}

const ownEntries = ` WHERE j.seq > ? AND iif(j.event = '', s.origin = '' AND s.removed = '', j.event ->> 'origin' IS NULL) `

// Outgoing returns what comes after a cursor.
func (a *Archive) Outgoing(ctx context.Context, after Cursor, quota Quota) (*Outgoing, error) {
	o := &Outgoing{Next: after}
	return o, a.view(ctx, func(q querier) error {
		if err := o.addJournal(ctx, q, quota); err != nil {
			return err
		}
		if err := o.addLocks(ctx, q, quota); err != nil {
			return err
		}
		return o.addObservations(ctx, a, q, quota)
	})
}

func (o *Outgoing) addJournal(ctx context.Context, q querier, quota Quota) error {
	from := o.Next.journal
	end, err := first(ctx, q, column[int64], `SELECT coalesce(
		(SELECT seq FROM journal j LEFT JOIN snapshots s USING (seq)`+ownEntries+`ORDER BY seq LIMIT 1 OFFSET ?),
		(SELECT max(seq) FROM journal), 0)`, from, quota.Count-1)
	if err != nil {
		return err
	}
	snapshots, err := all(ctx, q, (*Snapshot).fields, selectSnapshots+`WHERE s.seq > ? AND s.seq <= ? AND s.origin = '' AND s.removed = '' ORDER BY s.seq`, from, *end)
	if err != nil {
		return err
	}
	begun, ranks := map[int64]bool{}, map[int64]int64{}
	for i, s := range snapshots {
		if quota.Bytes -= s.Size; begun[s.State.id] {
			quota.Novel -= s.novel
		} else {
			begun[s.State.id], quota.Novel = true, quota.Novel-s.Size
		}
		if i > 0 && (quota.Bytes < 0 || quota.Novel < 0) {
			*end = s.seq - 1
			break
		}
		if _, ranked := ranks[s.seq]; !ranked {
			if err := rankTick(ctx, q, &s, ranks); err != nil {
				return err
			}
		}
		o.Snapshots = append(o.Snapshots, Ranked{s, ranks[s.seq]})
	}
	slices.SortStableFunc(o.Snapshots, func(a, b Ranked) int { return cmp.Compare(a.State.id, b.State.id) })
	o.Next.journal = *end
	o.Events, err = queryEvents(ctx, q, `WHERE seq > ? AND seq <= ? AND event != '' AND event ->> 'origin' IS NULL ORDER BY seq`, from, *end)
	return err
}

// rankTick enters, by journal number, the ranks of the snapshots that are dated as s is.
func rankTick(ctx context.Context, q querier, s *Snapshot, ranks map[int64]int64) error {
	tick, err := all(ctx, q, func(s *Snapshot) []any { return []any{&s.seq, &s.Serial} },
		`SELECT seq, serial FROM snapshots s WHERE state = ? AND written = ? AND origin = ''`+oldestFirst, s.State.id, nanos{&s.Written})
	rank := int64(-1)
	for _, s := range tick {
		rank = max(rank+1, min(s.Serial, math.MaxInt64/2))
		ranks[s.seq] = rank
	}
	return err
}

func (o *Outgoing) addLocks(ctx context.Context, q querier, quota Quota) (err error) {
	o.Locks, err = all(ctx, q, func(l *StateLock) []any { return append(l.fields(), &l.State.Store, &l.State.Name, &o.Next.locks) },
		`SELECT `+lockColumns+`, store, name, edition FROM locks l JOIN states t ON t.id = l.state WHERE edition > ? ORDER BY edition LIMIT ?`,
		o.Next.locks, quota.Count)
	return err
}

func (o *Outgoing) addObservations(ctx context.Context, a *Archive, q querier, quota Quota) error {
	from := o.Next.observations
	end, err := first(ctx, q, column[int64], `
		SELECT coalesce(max(edition), ?1) FROM (
			SELECT edition, sum(length(sealed)) OVER (ORDER BY edition) - length(sealed) AS before FROM observations WHERE edition > ?1 ORDER BY edition LIMIT ?2
		) WHERE before <= ?3`, from, quota.Count, quota.Novel)
	if err != nil || *end == from {
		return err
	}
	o.Next.observations, o.FingerprintKey = *end, a.keys.fingerprint
	o.Observations, err = a.observations(ctx, q, `WHERE edition > ? AND edition <= ?`, from, *end)
	return err
}

// Backlog is what a mirror lacks.
type Backlog struct {
	Entries int       // snapshots and events
	Since   time.Time // when the first of those was recorded
	Notes   int       // locks and observations
}

// Backlog measures what comes after a cursor.
func (a *Archive) Backlog(ctx context.Context, after Cursor) (Backlog, error) {
	b, err := first(ctx, a.reader, func(b *Backlog) []any { return []any{&b.Notes, &b.Entries, nanos{&b.Since}} }, `
		SELECT (SELECT count(*) FROM locks WHERE edition > ?) + (SELECT count(*) FROM observations WHERE edition > ?), count(*), coalesce(min(at), 0)
		FROM journal j LEFT JOIN snapshots s USING (seq)`+ownEntries, after.locks, after.observations, after.journal)
	return deref(b), err
}
