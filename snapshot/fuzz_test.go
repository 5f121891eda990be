package snapshot

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Any file survives being stored against any other, as chunks and as edits.
func FuzzDelta(f *testing.F) {
	const text = `{"version":4,"resources":[{"type":"a","instances":[{"id":1},{"id":2}]},{"type":"b","instances":[]}]}`
	f.Add([]byte(text), []byte(`{"version":4,"resources":[{"type":"b","instances":[{"id":2}]},{"type":"a","instances":[{"id":3},{"id":1}]}]}`))
	f.Add([]byte(text), []byte(text[:40]))
	f.Add([]byte{}, []byte(text))
	c := new(codec)
	f.Fuzz(func(t *testing.T, before, after []byte) {
		base := tfstate.Parse(before, nil)
		doc := tfstate.Parse(after, base)
		if !slices.EqualFunc(roundTrip(t, c, doc, base), doc.Pieces(), (*tfstate.Piece).Equal) {
			t.Error("the pieces changed")
		}
		var edited []byte
		for _, e := range Edits(doc, base) {
			edited = append(append(edited, e.Text...), before[e.Offset:e.Offset+e.Length]...)
			if e.Text != "" && bytes.Equal(before, after) {
				t.Errorf("%q is stored again, though nothing changed", e.Text)
			}
		}
		if !bytes.Equal(edited, after) {
			t.Errorf("the edits give %q", edited)
		}
	})
}

// A revision loses none of its text, and selects what it says or nothing.
func FuzzRevision(f *testing.F) {
	for _, seed := range []string{"prod@2", "job@2/prod@~1", "a@b", "@latest", "prod@~", "prod@2027-01-02T10:00Z", "prod@2027-01-03", "@99999999999999999999"} {
		f.Add(seed, []byte{1, 2, 2, 0, 7})
	}
	f.Fuzz(func(t *testing.T, text string, serials []byte) {
		r := ParseRevision(text)
		if r.Selector == "" && r.State != text || r.Selector != "" && r.State+"@"+r.Selector != text {
			t.Fatalf("%q was read as %+v", text, r)
		}
		h := new(History)
		for i, serial := range append([]byte{1}, serials...) {
			s := &Snapshot{Intermediate: serial%3 == 0}
			if s.Written = time.Date(2027, 1, 2, 9, i, 0, 0, time.UTC); serial > 0 { // zero is a deletion
				s.Format, s.Serial = tfstate.V4, int64(serial)
			} else {
				s.Format = Deleted
			}
			h.Snapshots = append(h.Snapshots, s)
		}
		s, err := h.Select(r.Selector)
		if err != nil {
			return
		}
		if !slices.Contains(h.Snapshots, s) || !s.HasContent() {
			t.Fatalf("%q selects %v", text, s)
		}
		if serial, err := strconv.ParseInt(r.Selector, 10, 64); err == nil {
			if s.Serial != serial {
				t.Errorf("%q selects serial %d", text, s.Serial)
			}
		} else if at, err := ParseTime(r.Selector); err == nil {
			if s.Written.After(at) || s != h.Snapshots[len(h.Snapshots)-1] && !s.Written.Add(time.Minute).After(at) {
				t.Errorf("%q selects what was written at %v", text, s.Written)
			}
		} else if s.Intermediate {
			t.Errorf("%q selects the middle of a run", text)
		}
	})
}
