package timeline

import "time"

// Period is a stretch of time. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Contains compares whole seconds, as times are shown.
func (p Period) Contains(t time.Time) bool { return p.Overlaps(t, t) }

// Overlaps reports whether p has a moment in common with the time from start to
// end, which is open if it is zero.
func (p Period) Overlaps(start, end time.Time) bool {
	return (end.IsZero() || !end.Before(p.Since)) && (p.Until.IsZero() || !start.Truncate(time.Second).After(p.Until))
}
