package tfplan_test

import (
	"flag"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

var (
	plans = flag.String("plans", "testdata", "a tree of directories that each hold plan.tfplan and its plan.json")
	keys  = tfstate.NewKeyring("fake-passphrase-for-tests")
)

func load(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(t *testing.T, data []byte) *tfplan.Plan {
	t.Helper()
	plan, err := tfplan.Read(data, keys)
	if err != nil {
		t.Fatal(err)
	}
	if !tfplan.MayBePlan(data[:min(len(data), tfstate.SniffSize)]) {
		t.Error("MayBePlan misses it")
	}
	return plan
}

// sameMeaning overlooks what only a provider's schema can tell: that a string is
// a huge number.
var sameMeaning = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.SortSlices(slices.Compare[tfplan.Path]),
	cmp.Transformer("value", func(v gjson.Result) any { return v.Value() }),
	cmp.FilterValues(func(a, b any) bool {
		text, _ := a.(string)
		number, _ := b.(float64)
		if text == "" {
			text, _ = b.(string)
			number, _ = a.(float64)
		}
		parsed, err := strconv.ParseFloat(text, 64)
		return err == nil && parsed == number && math.Abs(number) > math.MaxInt64
	}, cmp.Ignore()),
}

func addresses(s *tfstate.State) (list []string) {
	if s != nil {
		for o := range s.Objects() {
			list = append(list, o.Address.String()+" "+o.Attributes.Get("id").String())
		}
	}
	slices.Sort(list)
	return list
}

func TestASavedPlanAgreesWithShowJSON(t *testing.T) {
	compared := 0
	err := filepath.WalkDir(*plans, func(name string, _ fs.DirEntry, err error) error {
		dir := filepath.Dir(name)
		if both, _ := filepath.Glob(filepath.Join(dir, "plan.*")); filepath.Base(name) != "plan.tfplan" || len(both) < 2 {
			return err
		}
		compared++
		t.Run(dir, func(t *testing.T) {
			saved, shown := read(t, load(t, name)), read(t, load(t, filepath.Join(dir, "plan.json")))
			for variable := range shown.Variables { // A saved plan leaves out defaults.
				if _, set := saved.Variables[variable]; !set {
					delete(shown.Variables, variable)
				}
			}
			common := func(p *tfplan.Plan) []any {
				return []any{p.Tool, p.Created, p.Errored, p.Variables, p.SensitiveVariables(), p.Changes, p.Drift, p.Outputs, addresses(p.Prior)}
			}
			// `show -json` marks a sensitive output as a whole.
			outputMarks := cmpopts.IgnoreFields(tfplan.Output{}, "BeforeSensitive", "AfterSensitive")
			if diff := cmp.Diff(common(shown), common(saved), sameMeaning, outputMarks); diff != "" {
				t.Errorf("-shown +saved:\n%s", diff)
			}
		})
		return nil
	})
	if err != nil || compared == 0 {
		t.Fatalf("compared %d plans: %v", compared, err)
	}
}
