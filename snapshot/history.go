package snapshot

import (
	"context"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// History is everything recorded about one state.
type History struct {
	State     State
	Snapshots []*Snapshot // oldest first, deletions included
	Locks     []Lock      // oldest first
	Restores  []Event     // to this state, oldest first, whether or not they succeeded
}

// History returns a state's history, without its contents.
func (a *Archive) History(ctx context.Context, state State) (*History, error) {
	return a.HistorySince(ctx, state, time.Time{})
}

// HistorySince is History for only what was written from a time on.
func (a *Archive) HistorySince(ctx context.Context, state State, since time.Time) (*History, error) {
	h := &History{State: state}
	var logged []Event
	err := a.view(ctx, func(q querier) error {
		snapshots, err := all(ctx, q, (*Snapshot).fields, selectSnapshots+`WHERE s.state = ?1 AND (?2 = 0 OR s.written >= ?2)`+oldestFirst, state.id, nanos{&since})
		if err != nil {
			return err
		}
		for i := range snapshots {
			h.Snapshots = append(h.Snapshots, &snapshots[i])
		}
		if h.Locks, err = locksSince(ctx, q, state.Location, since); err != nil {
			return err
		}
		logged, err = events(ctx, q, `AND event ->> 'state' = ? AND event ->> 'action' IN (?, ?)`, state.String(), Restore, Ran)
		return err
	})
	jobs := map[ID]*Job{}
	for _, e := range logged {
		if e.Action == Restore {
			h.Restores = append(h.Restores, e)
			continue
		}
		for _, id := range e.Snapshots {
			jobs[id] = e.Job
		}
	}
	for i, restore := range h.Restores {
		if at := slices.IndexFunc(h.Snapshots, func(s *Snapshot) bool { return s.SHA256 == restore.SHA256 && s.Seen.After(restore.At) }); at >= 0 {
			h.Snapshots[at].Restore = &h.Restores[i]
		}
	}
	for i, s := range h.Snapshots {
		if s.Lock, s.Job = h.writer(s), jobs[s.ID]; i > 0 && s.Lock != nil && s.HasContent() {
			h.Snapshots[i-1].Intermediate = h.Snapshots[i-1].Lock == s.Lock && s.Restore == nil
		}
	}
	return h, err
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
func (h *History) Gaps() []Gap {
	var gaps []Gap
	previous := map[string]int64{} // by lineage
	for _, s := range h.Snapshots {
		if !s.HasSerial() {
			continue
		}
		last, seen := previous[s.Lineage]
		startsHere := len(previous) == 0 && s.Intermediate
		if (seen || startsHere) && s.Serial > last+1 && !s.Restored() {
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
	return all(ctx, a.reader, func(o *Overview) []any { return append(o.Latest.fields(), &o.Deleted, &o.Snapshots) }, `
		SELECT `+snapshotColumns+`,
			(SELECT format = 'deleted' FROM snapshots s WHERE state = t.id`+newestFirst+` LIMIT 1),
			(SELECT count(*) FROM snapshots WHERE state = t.id AND format != 'deleted')
		FROM states t
		JOIN snapshots s ON s.seq = (SELECT seq FROM snapshots s WHERE state = t.id AND format != 'deleted'`+newestFirst+` LIMIT 1)
		LEFT JOIN journal j USING (seq)
		ORDER BY t.name, t.store`)
}
