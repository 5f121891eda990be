package diff_test

import (
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func TestALongNameIsNotRepeatedForAllWithinIt(t *testing.T) {
	after := statetest.State(`a.b={"` + strings.Repeat("k", 3000) + `":[1,2,3]}`)
	for reveal, want := range map[bool]string{false: "(sensitive)", true: "[1,2,3]"} {
		got := diff.Compare(statetest.State(), after, diff.Options{Reveal: reveal}).Changes[0].Attributes
		if len(got) != 1 || got[0].After.String() != want {
			t.Errorf("got %d attributes, the first %s", len(got), got[0].After)
		}
	}
}
