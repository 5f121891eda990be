package diff_test

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

// addresses reports false if one occurs twice, which Terraform refuses.
func addresses(s *tfstate.State) (map[tfstate.Address]bool, bool) {
	set := map[tfstate.Address]bool{}
	for o := range s.Objects() {
		set[o.Address] = true
	}
	return set, len(set) == s.Instances
}

// The changes lead from one state's addresses to the other's, a state does not
// differ from itself, and the report can be written as JSON.
func FuzzCompare(f *testing.F) {
	const before = `{"version":4,"outputs":{"o":{"value":[1]}},"resources":[{"type":"a","name":"b","instances":[` +
		`{"index_key":0,"attributes":{"id":"i-0a1b2c3d","tags":{"k":"v"},"policy":"{\"a\":[1,2]}"}},{"index_key":"k","deposed":"1","attributes":{"id":"x"}}]}]}`
	f.Add([]byte(before), []byte(`{"version":4,"resources":[{"type":"a","name":"c","instances":[{"attributes":{"id":"i-0a1b2c3d","policy":"{\"a\":[2]}"}}]}]}`))
	f.Add([]byte(before), []byte(`{"version":3,"modules":[{"path":["root"],"resources":{"a.b.0":{"primary":{"id":"i-1","attributes":{"tags.%":"1","tags.k":"w"}}}}}]}`))
	f.Add(statetest.JSON("l", 1, "a.x=1", "a.y=2"), statetest.JSON("l", 2, "a.x=2", "a.y=1"))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		before, errBefore := tfstate.Parse(a, nil).State(nil)
		after, errAfter := tfstate.Parse(b, nil).State(nil)
		if errBefore != nil || errAfter != nil {
			return
		}
		if report := diff.Compare(before, statetest.Read(a), diff.Options{}); !report.Empty() {
			t.Errorf("a state differs from itself: %+v", report)
		}
		report := diff.Compare(before, after, diff.Options{})
		if _, err := json.Marshal(report); err != nil {
			t.Error(err)
		}
		have, soundBefore := addresses(before)
		want, soundAfter := addresses(after)
		if !soundBefore || !soundAfter {
			return
		}
		changes := diff.Objects(before, after)
		for _, c := range changes {
			if c.Before != nil {
				delete(have, c.Before.Address)
			}
		}
		for _, c := range changes {
			if c.After != nil {
				have[c.After.Address] = true
			}
		}
		if !maps.Equal(have, want) {
			t.Errorf("the changes lead to %v, not %v", have, want)
		}
		if counts := diff.Count(changes); counts != report.Counts {
			t.Errorf("in brief %v, but in full %v", counts, report.Counts)
		}
	})
}
