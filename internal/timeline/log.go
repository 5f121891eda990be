package timeline

import (
	"context"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Selection chooses the runs of a Log.
type Selection struct {
	Period

	Skip, Limit  int  // counted from the newest; a Limit of zero is none
	EachSnapshot bool // take every snapshot for a run of its own
}

// Logged is a run, and what it changed.
type Logged struct {
	snapshot.Run

	Counts    *diff.Counts   // nil if it cannot be compared
	Gaps      []snapshot.Gap // within it, and just before
	Elsewhere bool           // it was written where the state was before a migration
}

// Log returns the chosen runs, newest first.
func (t *Timeline) Log(ctx context.Context, h *snapshot.History, chosen Selection) ([]Logged, error) {
	runs := h.Runs()
	if chosen.EachSnapshot {
		runs = slices.Collect(slices.Chunk(snapshot.Run(h.Snapshots), 1))
	}
	results := make([]*snapshot.Snapshot, len(runs))
	for i, run := range runs {
		results[i] = run.Result()
	}
	runs = slices.DeleteFunc(runs, func(run snapshot.Run) bool { return !chosen.Contains(run.Result().Written) })
	if runs = runs[:max(len(runs)-chosen.Skip, 0)]; chosen.Limit > 0 {
		runs = runs[max(len(runs)-chosen.Limit, 0):]
	}
	if len(runs) == 0 {
		return nil, nil
	}
	counts, err := t.counts(ctx, results[:slices.Index(results, runs[len(runs)-1].Result())+1], slices.Index(results, runs[0].Result()))
	gaps := map[*snapshot.Snapshot][]snapshot.Gap{}
	for _, gap := range h.Gaps() {
		gaps[gap.Before] = append(gaps[gap.Before], gap)
	}
	log := make([]Logged, 0, len(runs))
	for _, run := range slices.Backward(runs) {
		logged := Logged{Run: run, Counts: counts[run.Result()], Elsewhere: run.Result().State.Location != h.State.Location}
		for _, s := range run {
			logged.Gaps = append(logged.Gaps, gaps[s]...)
		}
		log = append(log, logged)
	}
	return log, err
}

// counts returns what each of steps[from:] changed since the readable one before it.
func (t *Timeline) counts(ctx context.Context, steps []*snapshot.Snapshot, from int) (map[*snapshot.Snapshot]*diff.Counts, error) {
	start := max(from-1, 0)
	for start > 0 && !Comparable(steps[start]) {
		start--
	}
	type counted struct {
		snapshot *snapshot.Snapshot
		counts   diff.Counts
	}
	list, _ := eachStep(ctx, t, steps[start:], func(before, after version) (counted, bool) {
		if before.Snapshot == nil {
			return counted{after.Snapshot, diff.Counts{Added: after.state.Instances}}, after.Snapshot == steps[0]
		}
		return counted{after.Snapshot, diff.Count(diff.Objects(before.state, after.state))}, true
	})
	counts := make(map[*snapshot.Snapshot]*diff.Counts, len(list))
	for _, c := range list {
		counts[c.snapshot] = &c.counts
	}
	return counts, ctx.Err()
}

// Comparable reports whether a snapshot can be one side of a diff, given the key.
func Comparable(s *snapshot.Snapshot) bool {
	return s.Format.Whole() || s.Format == tfstate.Empty || !s.HasContent()
}

// Before returns what stood before the run that wrote s, or nil if nothing did.
func Before(h *snapshot.History, s *snapshot.Snapshot) *snapshot.Snapshot {
	for _, earlier := range slices.Backward(h.Snapshots[:slices.Index(h.Snapshots, s)]) {
		if !earlier.Intermediate && Comparable(earlier) {
			return earlier
		}
	}
	return nil
}
