package leak_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func inState(objects ...string) []leak.Leak {
	s := statetest.State(objects...)
	return append(leak.InResources(s.Resources()), leak.InOutputs(s)...)
}

func inBackend(backendType string, settings object) []leak.Leak {
	return leak.InBackend(tfconfig.Backend{Type: backendType, Settings: gjson.Parse(toJSON(settings))})
}

func inCache(t *testing.T, data []byte) []leak.Leak {
	t.Helper()
	b, err := tfconfig.ParseCache(data)
	check(t, err)
	return leak.InBackend(b)
}

func inPlan(t *testing.T, data []byte) []leak.Leak {
	t.Helper()
	p, err := tfplan.Read(data, nil)
	check(t, err)
	return leak.InPlan(p)
}

func inConfig(t *testing.T, name, text string) []leak.Leak {
	t.Helper()
	leaks, err := leak.InConfig(tfconfig.NewSource(name, []byte(text)))
	check(t, err)
	return leaks
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

// expect compares leaks with lines that read CLASS PLACE[@LINE]=VALUE, in any order.
func expect(t *testing.T, leaks []leak.Leak, want ...string) {
	t.Helper()
	var got []string
	for _, l := range leaks {
		if l.Line > 0 {
			l.Place += fmt.Sprint("@", l.Line)
		}
		if l.Unscanned() {
			l.Value += "(unscanned)"
		}
		got = append(got, fmt.Sprintf("%s %s=%s", l.Class, l.Place, l.Value))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("leaks (-want +got):\n%s", diff)
	}
}
