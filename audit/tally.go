package audit

import "github.com/tfblackbox/tfblackbox/snapshot"

// Tally counts findings.
type Tally struct {
	Open               [Critical + 1]int // by severity
	Accepted, Resolved int
}

// Count tallies findings.
func Count(findings []Finding) (t Tally) {
	for _, f := range findings {
		switch f.Status {
		case Open:
			t.Open[f.Severity]++
		case Accepted:
			t.Accepted++
		case Resolved:
			t.Resolved++
		}
	}
	return t
}

// Rank is how many findings of one severity are open.
type Rank struct {
	Severity Severity
	Open     int
}

// Ranked returns the counts from critical down to low.
func (t Tally) Ranked() (ranks []Rank) {
	for s := Critical; s > Info; s-- {
		ranks = append(ranks, Rank{s, t.Open[s]})
	}
	return ranks
}

// BySnapshot returns the findings under the snapshots that are at fault.
func BySnapshot(findings []Finding) map[snapshot.ID][]Finding {
	marks := map[snapshot.ID][]Finding{}
	for _, f := range findings {
		if id := f.Evidence.Snapshot; id != 0 {
			marks[id] = append(marks[id], f)
		}
	}
	return marks
}
