package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/suggest"
)

// Revision is what a person types to name a snapshot: an id, or a state and a
// selector, as in prod@12.
type Revision struct {
	State    string // empty for the current directory's
	Selector string // empty for the latest
}

// LastGood is the selector that only an audit can resolve.
const LastGood = "last-good"

// selectorShape keeps directories such as job@2/ and names such as a@b whole.
var selectorShape = regexp.MustCompile(`^(latest|last-good|~\d*|\d+|\d{4}-\d\d-\d\d[^/]*)$`)

// ParseRevision splits a revision at its "@".
func ParseRevision(text string) Revision {
	if at := strings.LastIndexByte(text, '@'); at >= 0 && selectorShape.MatchString(text[at+1:]) {
		return Revision{State: text[:at], Selector: text[at+1:]}
	}
	return Revision{State: text}
}

// StateOf returns the state that holds or held the snapshot with this id, or nil.
func (a *Archive) StateOf(ctx context.Context, id ID) (*State, error) {
	return first(ctx, a.reader, (*State).fields, selectStates+`WHERE id = (
		SELECT state FROM snapshots s JOIN states t ON t.id = s.state WHERE s.id = ? ORDER BY origin, store, name)`, id)
}

// Find returns the snapshot that text is the id of, and its history; or else nil.
func (a *Archive) Find(ctx context.Context, text string) (*History, *Snapshot, error) {
	var id ID
	if isID := id.UnmarshalText([]byte(text)) == nil; !isID {
		return nil, nil, nil
	}
	state, err := a.StateOf(ctx, id)
	if state == nil {
		return nil, nil, err
	}
	h, err := a.History(ctx, *state)
	if err != nil {
		return nil, nil, err
	}
	s, err := h.find(id)
	return h, s, err
}

// States returns the states that have a snapshot, by name.
func (a *Archive) States(ctx context.Context) ([]State, error) {
	return all(ctx, a.reader, (*State).fields, selectStates+`WHERE EXISTS (SELECT 1 FROM snapshots WHERE state = states.id AND removed = '') ORDER BY name, store`)
}

// Match returns the one state that text names, in whole or in part.
func Match(states []State, text string) (State, error) {
	// From the most exact reading to the loosest: "prod" is a name before it is
	// a directory, and a directory before it is a part of "preprod".
	for _, matches := range []func(State) bool{
		func(s State) bool { return s.String() == text },
		func(s State) bool { return s.Name == text },
		func(s State) bool { return strings.Contains(s.String()+"/", "/"+strings.Trim(text, "/")+"/") },
		func(s State) bool { return strings.Contains(s.String(), text) },
	} {
		switch found := slices.DeleteFunc(slices.Clone(states), func(s State) bool { return !matches(s) }); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return State{}, fmt.Errorf("%q matches %d states; give more of the name:%s", text, len(found), suggest.List(found))
		}
	}
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		if _, err := Match(states, text[:at]); err == nil {
			return State{}, fmt.Errorf("%q is not a revision: after the @ comes a serial, latest, last-good, ~N or a time such as 2027-01-02T10:00", text)
		}
	}
	return State{}, fmt.Errorf("no recorded state or snapshot matches %q; `tfblackbox status` lists the states%s", text, suggest.Nearest(text, states))
}

// ByID returns the snapshot with this id, or nil.
func (h *History) ByID(id ID) *Snapshot {
	if i := slices.IndexFunc(h.Snapshots, func(s *Snapshot) bool { return s.ID == id }); i >= 0 {
		return h.Snapshots[i]
	}
	return nil
}

// find is ByID for an id that a person gave, and says why it finds nothing.
func (h *History) find(id ID) (*Snapshot, error) {
	for _, s := range h.Entries {
		if slices.ContainsFunc(s.Accounts(), func(c *Snapshot) bool { return c.ID == id }) {
			if s.Removed != "" {
				return nil, &RemovedError{s}
			}
			return s, nil
		}
	}
	return nil, fmt.Errorf("%s has no snapshot %s", h.State, id)
}

// Results returns what each run left behind, oldest first, deletions aside.
func (h *History) Results() []*Snapshot {
	return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *Snapshot) bool { return s.Intermediate || !s.HasContent() })
}

// Select returns the snapshot that a Revision's selector names.
func (h *History) Select(selector string) (*Snapshot, error) {
	if serial, err := strconv.ParseInt(selector, 10, 64); err == nil {
		return h.bySerial(serial)
	}
	switch selector {
	case "", "latest":
		selector = "~0"
	case "~":
		selector = "~1"
	}
	if count, ok := strings.CutPrefix(selector, "~"); ok {
		results := h.Results()
		if count != "0" && len(results) > 0 && !h.Snapshots[len(h.Snapshots)-1].HasContent() {
			results = append(results, nil) // One run back from a deletion is what was deleted.
		}
		if back, err := strconv.Atoi(count); err == nil && back < len(results) {
			return results[len(results)-1-back], nil
		} else if len(results) == 0 {
			return nil, fmt.Errorf("no version of %s is left in the archive", h.State)
		}
		return nil, fmt.Errorf("@%s is too far back: the oldest run of %s is @~%d", selector, h.State, len(results)-1)
	}
	t, err := ParseTime(selector)
	if err != nil {
		return nil, err
	}
	return h.at(t)
}

func (h *History) bySerial(serial int64) (*Snapshot, error) {
	numbered := slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *Snapshot) bool { return !s.HasSerial() })
	found := slices.DeleteFunc(slices.Clone(numbered), func(s *Snapshot) bool { return s.Serial != serial })
	if len(found) == 0 {
		if i := slices.IndexFunc(h.Entries, func(s *Snapshot) bool { return s.HasSerial() && s.Serial == serial }); i >= 0 {
			return nil, &RemovedError{h.Entries[i]}
		}
		distance := func(s *Snapshot) int64 { return max(s.Serial-serial, serial-s.Serial) }
		slices.SortStableFunc(numbered, func(a, b *Snapshot) int { return cmp.Compare(distance(a), distance(b)) })
		return nil, fmt.Errorf("serial %d of %s was not recorded%s", serial, h.State, suggest.Closest(numbered))
	}
	last := found[len(found)-1]
	if slices.ContainsFunc(found, func(s *Snapshot) bool { return s.SHA256 != last.SHA256 }) {
		return nil, fmt.Errorf("%s had serial %d %d times; name one by its id:%s", h.State, serial, len(found), suggest.List(found))
	}
	return last, nil
}

func (h *History) at(t time.Time) (*Snapshot, error) {
	// Times are shown to the second, so one copied from a listing covers all of it.
	if t.Nanosecond() == 0 {
		t = t.Add(time.Second - 1)
	}
	for _, s := range slices.Backward(h.Entries) {
		if s.Written.After(t) {
			continue
		}
		if s.Removed != "" {
			return nil, &RemovedError{s}
		}
		if !s.HasContent() {
			return nil, fmt.Errorf("%s did not exist then: it was deleted at %s", h.State, s.Written.Format(time.DateTime))
		}
		return s, nil
	}
	return nil, fmt.Errorf("the history of %s starts later, at %s", h.State, h.Snapshots[0].Written.Format(time.DateTime))
}

// String describes a snapshot in a list of candidates.
func (s *Snapshot) String() string {
	return fmt.Sprintf("%s  %s  serial %d  lineage %.8s  %d instances", s.ID, s.Written.Format(time.DateTime), s.Serial, s.Lineage, s.Instances)
}

// ParseTime reads a date or a time, in the local zone unless it names another.
func ParseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil { //nolint:gosmopolitan // People type their own time.
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 2027-01-02 or 2027-01-02T10:00", text)
}
