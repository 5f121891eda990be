package timeline

import (
	"context"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Counts returns what each of steps[from:] changed since the readable one before it.
func (t *Timeline) Counts(ctx context.Context, steps []*snapshot.Snapshot, from int) (map[*snapshot.Snapshot]diff.Counts, error) {
	start := max(from-1, 0)
	for start > 0 && !Comparable(steps[start]) {
		start--
	}
	counts := map[*snapshot.Snapshot]diff.Counts{}
	var previous *tfstate.State
	for v := range t.forward(ctx, steps[start:]) {
		if previous != nil {
			counts[v.Snapshot] = diff.Count(diff.Objects(previous, v.state))
		} else if v.Snapshot == steps[0] {
			counts[v.Snapshot] = diff.Counts{Added: v.state.Instances}
		}
		previous = v.state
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
