package audit

import (
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// record is a state's history, reduced to what its runs left behind.
type record struct {
	*snapshot.History

	results []*snapshot.Snapshot // oldest first, deletions included
	dirs    []*directory         // those that have used it
}

func newRecord(h *snapshot.History) *record {
	return &record{History: h, results: slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool { return s.Intermediate })}
}

// latest returns nil for a state of which only a lock was seen.
func (r *record) latest() *snapshot.Snapshot {
	if len(r.results) == 0 {
		return nil
	}
	return r.results[len(r.results)-1]
}

// after returns the results that follow s.
func (r *record) after(s *snapshot.Snapshot) []*snapshot.Snapshot {
	i, found := slices.BinarySearchFunc(r.results, s, func(a, b *snapshot.Snapshot) int { return a.Compare(b.Position) })
	if found {
		i++
	}
	return r.results[i:]
}

// relative is another state that has held some of the same objects.
type relative struct {
	*record

	shared, doubled int
}

// stateCase is everything that the rules need to judge one state.
type stateCase struct {
	*record
	*contents

	dossier   *timeline.Dossier
	doubled   bool // it holds some object twice
	relatives []relative
	observed  []observation    // of the state itself
	source    *snapshot.Source // the one that covers it, if any
	world     world

	// families holds the migrations within each set of states, by their names.
	families map[string][]*migration

	now       time.Time
	staleLock time.Duration

	migrations []*migration // among it and its relatives
	recheck    time.Time    // when time alone may change the findings
}

func (c *stateCase) findings() []Finding {
	if c.State.Errored() {
		return slices.Concat(c.erroredFindings(), c.secretFindings())
	}
	c.findMigrations()
	return slices.Concat(c.historyFindings(), c.migrationFindings(), c.abandonedFindings(), c.doubledFindings(),
		c.lockFindings(), c.gapFindings(), c.secretFindings())
}

func (c *stateCase) recheckAt(t time.Time) {
	if c.recheck.IsZero() || t.Before(c.recheck) {
		c.recheck = t
	}
}

func firstOf(list []*snapshot.Snapshot, test func(*snapshot.Snapshot) bool) *snapshot.Snapshot {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i]
	}
	return nil
}

func lastOf(list []*snapshot.Snapshot, test func(*snapshot.Snapshot) bool) *snapshot.Snapshot {
	for _, s := range slices.Backward(list) {
		if test(s) {
			return s
		}
	}
	return nil
}
