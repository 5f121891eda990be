package snapshot

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// History is everything recorded about one state.
type History struct {
	State     State
	Snapshots []*Snapshot // oldest first, deletions included
	Entries   []*Snapshot // Snapshots, and in their places those that have been removed
	Locks     []Lock      // oldest first
	Announced time.Time   // when a `run` on this archive last set out to destroy it
}

// History returns a state's history, without its contents.
func (a *Archive) History(ctx context.Context, state State) (*History, error) {
	return a.HistorySince(ctx, state, time.Time{})
}

// HistorySince is History for only what was written from a time on.
func (a *Archive) HistorySince(ctx context.Context, state State, since time.Time) (*History, error) {
	h := &History{State: state}
	var logged []Event
	err := a.view(ctx, func(q querier) (err error) {
		if h.Entries, err = entries(ctx, q, state, since); err != nil {
			return err
		}
		if h.Locks, err = all(ctx, q, (*Lock).fields, selectLocks+heldSince+`, key, origin`, state.Name, state.Store, nanos{&since}); err != nil {
			return err
		}
		logged, err = events(ctx, q, `AND event ->> 'state' = ? AND event ->> 'action' IN (?, ?)`, state.String(), Restore, Ran)
		return err
	})
	h.Locks = mergeLocks(h.Locks, h.Entries)
	h.attribute(logged)
	h.dropRemoved()
	return h, err
}

// entries returns a state's snapshots, each once, with those that have been removed.
func entries(ctx context.Context, q querier, state State, since time.Time) ([]*Snapshot, error) {
	var list []*Snapshot
	row := Snapshot{State: State{Location: state.Location, id: state.id}}
	destinations := row.ownFields()
	err := each(ctx, q, func(rows *sql.Rows) error {
		err := rows.Scan(destinations...)
		list = append(list, new(row))
		return err
	}, `SELECT `+ownColumns+` FROM snapshots s LEFT JOIN journal j USING (seq) WHERE s.state = ?1 AND (?2 = 0 OR s.written >= ?2)`+oldestFirst, state.id, nanos{&since})
	return merge(list), err
}

// attribute says of each entry who wrote it, and in which run.
func (h *History) attribute(logged []Event) {
	slices.SortStableFunc(logged, byAuthority)
	jobs := map[ID]*Job{}
	for i, e := range logged {
		if e.Action == Ran {
			if len(e.Snapshots) == 0 && e.Origin == "" && e.At.After(h.Announced) {
				h.Announced = e.At
			}
			for _, id := range e.Snapshots {
				jobs[id] = e.Job
			}
		} else if at := slices.IndexFunc(h.Entries, e.wrote); at >= 0 {
			h.Entries[at].Restore = &logged[i]
		}
	}
	for i, s := range h.Entries {
		s.Job = jobs[s.ID]
		for _, c := range s.copies {
			s.Job = cmp.Or(s.Job, jobs[c.ID])
		}
		if s.Lock = h.writer(s); i > 0 && s.Lock != nil && s.HasContent() {
			h.Entries[i-1].Intermediate = h.Entries[i-1].Lock == s.Lock && s.Restore == nil
		}
	}
}

// wrote reports whether s can be the outcome of a restore. One that was pulled
// is not believed of what this archive read itself.
func (e Event) wrote(s *Snapshot) bool {
	return s.SHA256 == e.SHA256 && s.Seen.After(e.At) && (e.Origin == "" || s.Origin != "")
}

// dropRemoved makes Snapshots of Entries.
func (h *History) dropRemoved() {
	var last *Snapshot // the last that is kept
	detached := false  // a whole result has been removed since the last that is kept
	for _, s := range h.Entries {
		switch {
		case s.Removed == "":
			h.Snapshots, last, s.Detached = append(h.Snapshots, s), s, detached
			detached = detached && (s.Intermediate || !s.Format.Whole())
		case !s.Intermediate:
			if last != nil && last.Intermediate { // It is all that is left of its run.
				last.Intermediate, last.Detached = false, true
			}
			detached = detached || s.Format.Whole()
		}
	}
}

// HistoryAt is History for a location that may have none.
func (a *Archive) HistoryAt(ctx context.Context, location backend.Location) (*History, error) {
	state, err := findState(ctx, a.reader, location)
	if state == nil {
		return &History{State: State{Location: location}}, err
	}
	return a.History(ctx, *state)
}

// Run is the snapshots written under one lock, oldest first. Where no lock was
// seen, each snapshot is a run of its own.
type Run []*Snapshot

// Result returns what the run left behind.
func (r Run) Result() *Snapshot { return r[len(r)-1] }

// Runs returns the history's runs, oldest first.
func (h *History) Runs() []Run {
	var runs []Run
	start := 0
	for i, s := range h.Snapshots {
		if !s.Intermediate {
			runs = append(runs, h.Snapshots[start:i+1])
			start = i + 1
		}
	}
	return runs
}

// Gap is a range of serials that was not captured.
type Gap struct {
	First, Last int64
	Before      *Snapshot // the snapshot that follows them
}

// Serials returns how many serials the gap spans.
func (g Gap) Serials() int64 { return g.Last - g.First + 1 }

// Gaps returns the serials that the history skips, oldest first. What a state
// went through before we first saw it is no gap, unless we saw that run's lock.
// Nor is what has been removed.
func (h *History) Gaps() []Gap {
	var gaps []Gap
	previous := map[string]int64{} // by lineage
	for _, s := range h.Entries {
		if !s.HasSerial() {
			continue
		}
		last, seen := previous[s.Lineage]
		startsHere := len(previous) == 0 && s.Intermediate
		if (seen || startsHere) && s.Serial > last+1 && !s.Restored() && s.Removed == "" {
			gaps = append(gaps, Gap{First: last + 1, Last: s.Serial - 1, Before: s})
		}
		previous[s.Lineage] = s.Serial
	}
	return gaps
}

// Overview is a state at a glance.
type Overview struct {
	Latest    Snapshot // the newest snapshot with content
	Deleted   bool     // the state has been deleted since
	Snapshots int      // those with content
}

// Overviews returns every state that has a snapshot, by name.
func (a *Archive) Overviews(ctx context.Context) ([]Overview, error) {
	type row struct {
		Overview

		merged bool
	}
	rows, err := all(ctx, a.reader, func(r *row) []any { return append(r.Latest.fields(), &r.Deleted, &r.Snapshots, &r.merged) }, `
		SELECT `+snapshotColumns+`,
			(SELECT format = 'deleted' FROM snapshots s WHERE state = t.id`+newestFirst+` LIMIT 1),
			(SELECT count(*) FROM snapshots WHERE state = t.id AND format != 'deleted' AND removed = ''),
			EXISTS (SELECT 1 FROM snapshots WHERE state = t.id AND origin != '')
		FROM states t
		JOIN snapshots s ON s.seq = (SELECT seq FROM snapshots s WHERE state = t.id AND format != 'deleted' AND removed = ''`+newestFirst+` LIMIT 1)
		LEFT JOIN journal j USING (seq)
		ORDER BY t.name, t.store`)
	overviews := make([]Overview, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		if overviews[i] = rows[i].Overview; rows[i].merged {
			err = overviews[i].recount(ctx, a.reader)
		}
	}
	return overviews, err
}

// recount is for a state whose rows may give one snapshot several times.
func (o *Overview) recount(ctx context.Context, q querier) error {
	list, err := entries(ctx, q, o.Latest.State, time.Time{})
	o.Snapshots = 0
	for _, s := range list {
		if o.Deleted = !s.HasContent(); !o.Deleted && s.Removed == "" {
			o.Latest, o.Snapshots = *s, o.Snapshots+1
		}
	}
	return err
}
