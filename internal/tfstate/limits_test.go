package tfstate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func TestWorkIsBoundedBySize(t *testing.T) {
	list := func(element string, n int) string { return strings.Repeat(element+",", n-1) + element }
	v4 := func(resources string) string { return `{"version":4,"lineage":"l","resources":[` + resources + `]}` }
	v3 := func(module string) string { return `{"version":3,"lineage":"l","modules":[{` + module + `}]}` }
	long := `"` + strings.Repeat("n", 1<<20) + `"`
	for name, text := range map[string]string{
		"resources":        v4(list(`{"instances":[]}`, 200_000)),
		"instances":        v4(`{"instances":[` + list(`{}`, 200_000) + `]}`),
		"values":           v4(`{"instances":[{"attributes":[` + list("1", tfstate.MaxValues) + `]}]}`),
		"members":          `{"version":4,"lineage":"l",` + list(`"":0`, 200_000) + `}`,
		"name":             v4(`{"name":` + long + `,"instances":[` + list(`{}`, 200) + `]}`),
		"name, sorted":     v4(`{"instances":[` + list(`{}`, 200) + `],"name":` + long + `}`),
		"format 3 module":  v3(`"path":["root",` + long + `],"resources":{` + list(`"a.b":{}`, 200) + `}`),
		"format 3 deposed": v3(`"resources":{"a.b":{"deposed":[` + list(`{}`, 200_000) + `]}}`),
	} {
		doc := tfstate.Parse([]byte(text), nil)
		if s := doc.Summary(); s.Format != tfstate.Corrupt || !strings.Contains(s.Defect, "over a limit") || !s.IsState() || string(doc.Bytes()) != text {
			t.Errorf("%s: got %+v", name, s)
		}
	}

	// The smallest instances that OpenTofu writes pay their way, however many.
	smallest := `{"index_key":1,"schema_version":0,"attributes":{"id":"1","triggers":null},"sensitive_attributes":[]}`
	text := v4(`{"mode":"managed","type":"null_resource","name":"a","provider":"provider[\"registry.opentofu.org/hashicorp/null\"]","instances":[` + list(smallest, 200_000) + `]}`)
	if s := tfstate.Parse([]byte(text), nil).Summary(); s.Instances != 200_000 {
		t.Errorf("got %+v", s)
	}
}

func TestDotsInFlatKeysMakeFewLevels(t *testing.T) {
	state := statetest.Read(fmt.Appendf(nil, `{"version":4,"resources":[{"instances":[{"attributes_flat":{"%s":"kept"}}]}]}`, strings.Repeat("a.", 200)))
	for o := range state.Objects() {
		if raw := o.Attributes.Raw; strings.Count(raw, "{") > 40 || !strings.Contains(raw, "kept") {
			t.Error(raw)
		}
	}
}

func TestIterationsAreLimitedForTheWholeFile(t *testing.T) {
	meta := map[string][]byte{}
	for i := range 100 {
		meta[fmt.Sprint(i)] = fmt.Appendf(nil, `{"salt":"c2FsdA==","iterations":%d,"hash_function":"sha256","key_length":32}`, i+1)
	}
	sealed, _ := json.Marshal(map[string]any{"meta": meta})
	if _, err := tfstate.NewKeyring("passphrase").Decrypt(sealed); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Errorf("got %v", err)
	}
}
