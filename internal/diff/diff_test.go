package diff_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func brief(before, after *tfstate.State) string {
	var lines []string
	for _, e := range diff.Compare(before, after, diff.Options{Brief: true}).Changes {
		lines = append(lines, e.PreviousAddress+e.Action.Symbol()+e.Address)
	}
	return strings.Join(lines, " ")
}

func states(before, after string) (_, _ *tfstate.State) {
	return statetest.State(strings.Fields(before)...), statetest.State(strings.Fields(after)...)
}

func TestRealRefactors(t *testing.T) {
	for name, want := range map[string]string{
		"state-mv":                 "terraform_data.a→terraform_data.b",
		"moved-into-module":        "terraform_data.a→module.m.terraform_data.a",
		"moved-single-to-foreach":  `terraform_data.a→terraform_data.a["k"]`,
		"implicit-count":           "terraform_data.a→terraform_data.a[0]",
		"moved-cross-type":         "null_resource.a→terraform_data.a",
		"rename-no-moved":          "-terraform_data.a +terraform_data.b",
		"moved-and-replaced":       "-terraform_data.a +terraform_data.b",
		"import-twice":             "+terraform_data.b",
		"password-rename-no-moved": "-random_password.a +random_password.b",
		"destroy":                  "-terraform_data.a",
		"noop-reorder":             "",
		"other-tool":               "",
	} {
		read := func(side string) *tfstate.State {
			data, err := os.ReadFile("testdata/" + name + "." + side + ".tfstate")
			if err != nil {
				t.Fatal(err)
			}
			return statetest.Read(data)
		}
		if got := brief(read("before"), read("after")); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestIdentity(t *testing.T) {
	for name, tt := range map[string]struct{ before, after, want string }{
		"replaced":            {`t.a=1`, `t.a=2`, "±t.a"},
		"moved and changed":   {`t.a={"id":"1","n":1}`, `t.b={"id":"1","n":2}`, "t.a→t.b"},
		"moved, old reused":   {`t.a=1`, `t.a=2 t.b=1`, "+t.a t.a→t.b"},
		"swapped":             {`t.a=1 t.b=2`, `t.a=2 t.b=1`, "t.b→t.a t.a→t.b"},
		"count to for_each":   {`t.a[0]=x t.a[1]=y`, `t.a["x"]=x t.a["y"]=y`, `t.a[0]→t.a["x"] t.a[1]→t.a["y"]`},
		"0 is not \"0\"":      {`t.a[0]=x`, `t.a["0"]=x`, `t.a[0]→t.a["0"]`},
		"by arn":              {`t.a={"arn":"arn:1","n":1}`, `t.b={"arn":"arn:1","n":2}`, "t.a→t.b"},
		"by identity":         {`t.a={"attributes":{"n":1},"identity":{"name":"x"}}`, `t.b={"attributes":{"n":2},"identity":{"name":"x"}}`, "t.a→t.b"},
		"by all attributes":   {`t.a={"id":"none","r":"x"} t.b={"id":"none","r":"y"}`, `t.c={"id":"none","r":"y"} t.d={"id":"none","r":"z"}`, "-t.a t.b→t.c +t.d"},
		"only a placeholder":  {`t.a=none`, `t.b=none`, "-t.a +t.b"},
		"a shared id":         {`t.a={"id":"b","n":1} t.k={"id":"b","n":2}`, `t.c={"id":"b","n":3} t.k={"id":"b","n":2}`, "-t.a +t.c"},
		"one name, two arns":  {`t.a={"id":"admin","arn":"arn:1"}`, `t.b={"id":"admin","arn":"arn:2"}`, "-t.a +t.b"},
		"same file content":   {`local_file.a={"id":"c0ffee","filename":"a"}`, `local_file.b={"id":"c0ffee","filename":"b"}`, "-local_file.a +local_file.b"},
		"a type's new name":   {`kubernetes_secret.a=ns/x`, `kubernetes_secret_v1.a=ns/x`, "kubernetes_secret.a→kubernetes_secret_v1.a"},
		"a data source's id":  {`data.t.a=1 t.b=2`, `data.t.a=3 data.t.c=2`, "~data.t.a +data.t.c -t.b"},
		"a deposed object":    {`t.a=1`, `t.a=2 t.a={"deposed":"d1","attributes":{"id":"1"}}`, "±t.a +t.a (deposed d1)"},
		"tainted":             {`t.a=1`, `t.a={"status":"tainted","attributes":{"id":"1"}}`, "~t.a"},
		"reordered resources": {`t.a=1 t.b=2 t.c=3`, `t.c=3 t.a=1 t.b=2`, ""},
		"named after a bucket": {
			`aws_s3_bucket_acl.a={"id":"logs-2026-eu-1","bucket":"logs-2026-eu-1"}`,
			`aws_s3_bucket_policy.a={"id":"logs-2026-eu-1","bucket":"logs-2026-eu-1"}`, "-aws_s3_bucket_acl.a +aws_s3_bucket_policy.a",
		},
		"a module with its data": {
			`module.a.data.t.d=9 module.a.t.x=1`, `module.b.data.t.d=9 module.b.t.x=1`, "module.a.data.t.d→module.b.data.t.d module.a.t.x→module.b.t.x",
		},
	} {
		if got := brief(states(tt.before, tt.after)); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func TestAttributes(t *testing.T) {
	quote := func(s string) string { return fmt.Sprintf("%q", s) }
	for name, tt := range map[string]struct {
		before, after string
		want          []string
	}{
		"nested":         {`{"b":[{"c":1}],"x.y":1}`, `{"b":[{"c":2}],"x.y":"1"}`, []string{"v.b[0].c 1 2", `v["x.y"] 1 "1"`}},
		"exact numbers":  {`[9007199254740993,1.50,1e3,0.0]`, `[9007199254740992,1.5,1000,0]`, []string{"v[0] 9007199254740993 9007199254740992"}},
		"key order":      {`{"a":1,"b":"\u003c"}`, `{"b":"<","a":1,"new":null}`, nil},
		"insertion":      {`["a","b","c"]`, `["z","a","b","c"]`, []string{`v[0] null "z"`}},
		"list order":     {`["a","b"]`, `["b","a"]`, []string{`v[0] "a" "b"`, `v[1] "b" "a"`}},
		"another shape":  {`"x"`, `{"a":1}`, []string{`v "x" null`, "v.a null 1"}},
		"dynamic":        {`{"value":{"a":1},"type":["object",{"a":"number"}]}`, `{"value":{"a":2},"type":["object",{"a":"number"}]}`, []string{"v.a 1 2"}},
		"no wrapper":     {`{"type":"string","value":"1"}`, `{"type":"number","value":"1"}`, []string{`v "1" null`, `v.type null "number"`, `v.value null "1"`}},
		"type in JSON":   {quote(`{"type":"number","value":1}`), quote(`{"type":"bool","value":1}`), []string{`v.type "number" "bool"`}},
		"null in JSON":   {quote(`{"a":1}`), quote(`{"a":1,"b":null}`), []string{"v.b null null"}},
		"JSON unquoted":  {quote(`{"a":1}`), `{"a":1}`, []string{"v.a 1 null", "v.a null 1"}},
		"empty unquoted": {quote(`[]`), `[]`, []string{`v "[]" []`}},
		"JSON reformat":  {quote(`{"a":[1,2],"b":1}`), quote("{\n \"b\": 1, \"a\": [1, 2]}"), nil},
		"policy rewrite": {quote(`{"Statement":[{"Action":["a","b"],"Resource":["r"]}]}`), quote(`{"Statement":{"Action":["b","a"],"Resource":"r"}}`), nil},
		"policy change":  {quote(`{"Statement":[{"Action":"a"}]}`), quote(`{"Statement":[{"Action":["*","a"]}]}`), []string{`v.Statement[0].Action[0] null "*"`}},
		"secret in JSON": {
			quote(`{"password":"fake-old-1","user":"a"}`), quote(`{"password":"fake-new-2","user":"b"}`),
			[]string{"v.password (sensitive) (sensitive)", `v.user "a" "b"`},
		},
		"secret elsewhere":     {`{"password":"fake-old-1","note":"x"}`, `{"password":null,"note":"was fake-old-1"}`, []string{"v.note (sensitive) (sensitive)", "v.password (sensitive) null"}},
		"secret as a key":      {`{"password":"fake-old-1"}`, `{"password":"fake-old-1","fake-old-1":1}`, []string{`v["(sensitive)"] null 1`}},
		"secret that stays so": {`{"password":"fake-old-1","n":1}`, `{"password":"fake-old-1","n":2}`, []string{"v.n 1 2"}},
	} {
		var got []string
		for _, e := range diff.Compare(statetest.State(`t.a={"v":`+tt.before+"}"), statetest.State(`t.a={"v":`+tt.after+"}"), diff.Options{}).Changes {
			if len(e.Attributes) == 0 {
				t.Errorf("%s: a change without attributes", name)
			}
			for _, a := range e.Attributes {
				got = append(got, fmt.Sprint(a.Path, " ", a.Before, " ", a.After))
			}
		}
		if d := cmp.Diff(tt.want, got); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}

func TestUpgradeFromFormat3IsNoChange(t *testing.T) {
	v3 := statetest.Read([]byte(`{"version":3,"terraform_version":"0.11.14","lineage":"l","modules":[{"path":["root"],"resources":{"t.a":{"primary":{"id":"1",
		"attributes":{"id":"1","port":"80","on":"true","note":"","tags.%":"1","tags.a.b":"c","rule.#":"2","rule.901.to":"2","rule.77.to":"9","none.#":"0"}}}}}]}`))
	const v4 = `t.a={"id":"1","port":%d,"on":true,"note":null,"tags":{"a.b":"c"},"rule":[{"to":2},{"to":9}],"none":[],"timeouts":null}`
	if got := brief(v3, statetest.State(fmt.Sprintf(v4, 80))); got != "" {
		t.Errorf("got %q", got)
	}
	if got := brief(v3, statetest.State(fmt.Sprintf(v4, 81))); got != "~t.a" {
		t.Errorf("with another port, got %q", got)
	}
}

func TestReplay(t *testing.T) {
	for name, tt := range map[string]struct{ before, after, want string }{
		"a whole module":      {`module.a.t.x=1 module.a.t.gone=3 module.a.module.n.t.y[0]=2`, `module.b.t.x=1 module.b.module.n.t.y[0]=2`, "module.a module.b"},
		"part of a module":    {`module.a.t.x=1 module.a.t.y=2`, `module.a.t.y=2 module.b.t.x=1`, "module.a.t.x module.b.t.x"},
		"into one that is in": {`module.a.t.x=1 module.b.t.y=2`, `module.b.t.x=1 module.b.t.y=2`, "module.a.t.x module.b.t.x"},
		"a module gets a key": {`module.a.t.x=1 module.a.t.y=2`, `module.a["k"].t.x=1 module.a["k"].t.y=2`, `module.a 'module.a["k"]'`},
		"a whole resource":    {`t.a[0]=1 t.a[1]=2`, `t.b[0]=1 t.b[1]=2`, "t.a t.b"},
		"awkward keys":        {`t.a[0]=1`, `t.a["it's${x}\""]=1`, `'t.a[0]' 't.a["it'"'"'s$${x}\""]'`},
		"a shift":             {`t.a[0]=1 t.a[1]=2`, `t.a[1]=1 t.a[2]=2`, "'t.a[1]' 't.a[2]'|'t.a[0]' 't.a[1]'"},
		"a swap":              {`t.a=1 t.b=2`, `t.a=2 t.b=1`, "t.b t.b_moving|t.a t.b|t.b_moving t.a"},
	} {
		before, after := states(tt.before, tt.after)
		moves := diff.Replay(before, after, diff.Objects(before, after))
		got, err := diff.StateMv("terraform", moves)
		if got = strings.NewReplacer("terraform state mv ", "", "\n", "|").Replace(strings.TrimSpace(got)); got != tt.want || err != nil {
			t.Errorf("%s: got %s, want %s (%v)", name, got, tt.want, err)
		}
		if _, err := diff.MovedBlocks(moves); (err != nil) != strings.Contains(tt.want, "|") {
			t.Errorf("%s: as moved blocks: %v", name, err)
		}
	}
	if _, err := diff.MovedBlocks([]diff.Move{{From: "t.a", To: "t.b\n}\nresource"}}); err == nil {
		t.Error("a name that breaks out of its block was accepted")
	}
}

// Whatever is edited, the changes turn the one set of objects into the other.
func TestChangesAccountForEverything(t *testing.T) {
	anyObjects := rapid.Custom(func(t *rapid.T) (objects []string) {
		for _, address := range rapid.Permutation([]string{"t.a[0]", "t.a[1]", "t.b", "u.b", "module.m.t.a[0]", "data.t.a"}).Draw(t, "order") {
			if rapid.Bool().Draw(t, "present") {
				objects = append(objects, fmt.Sprintf(`%s={"id":"%d","n":%d}`, address, rapid.IntRange(0, 4).Draw(t, "id"), rapid.IntRange(0, 1).Draw(t, "n")))
			}
		}
		return objects
	})
	contents := func(s *tfstate.State) map[string]string {
		m := map[string]string{}
		for o := range s.Objects() {
			m[o.Address.String()] = o.Attributes.Raw
		}
		return m
	}
	rapid.Check(t, func(t *rapid.T) {
		first := tfstate.Parse(statetest.JSON("l", 1, anyObjects.Draw(t, "before")...), nil)
		before, _ := first.State(nil)
		after, _ := tfstate.Parse(statetest.JSON("l", 2, anyObjects.Draw(t, "after")...), first).State(nil)
		got, changes := contents(before), diff.Objects(before, after)
		for _, c := range changes {
			if c.Before != nil {
				delete(got, c.Before.Address.String())
			}
		}
		for _, c := range changes {
			if c.After != nil {
				got[c.After.Address.String()] = c.After.Attributes.Raw
			}
		}
		if d := cmp.Diff(contents(after), got); d != "" {
			t.Fatal(d)
		}

		target := rapid.SampledFrom([]tfstate.Target{"t.a", "t.b", "module.m"}).Draw(t, "target")
		spelt := func(changes []diff.Change) (list []string) {
			for _, c := range changes {
				list = append(list, fmt.Sprint(diff.NewViewer(nil).Entry(c, false)))
			}
			return list
		}
		within := slices.DeleteFunc(changes, func(c diff.Change) bool { return !c.Within(target) })
		if d := cmp.Diff(spelt(within), spelt(diff.ObjectsOf(before, after, target.Touches))); d != "" {
			t.Fatal("looking only at", target, d)
		}
	})
}

func BenchmarkModuleRename(b *testing.B) {
	for _, n := range []int{1_000, 10_000, 100_000} {
		module := func(name string) *tfstate.State {
			objects := make([]string, n)
			for i := range objects {
				objects[i] = fmt.Sprintf(`module.%s.t.r%d[%d]={"id":"i-%08d","size":"large"}`, name, i/4, i%4, i)
			}
			return statetest.State(objects...)
		}
		before, after := module("old"), module("new")
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				changes := diff.Compare(before, after, diff.Options{}).Changes
				if len(changes) != n || slices.ContainsFunc(changes, func(e diff.Entry) bool { return e.Action != diff.Moved }) {
					b.Fatal("not all moved")
				}
			}
		})
	}
}

func TestJSONThatIsSecretElsewhereIsNotWalkedInto(t *testing.T) {
	const document = `{"host":"db.example.com","port":5432}`
	known := new(secret.Mask)
	known.Recall([]string{document}, true)
	report := diff.Compare(statetest.State(`t.a={"id":"1"}`), statetest.State(fmt.Sprintf(`t.a={"id":"1","note":%q}`, document)), diff.Options{Known: known})
	if got := report.Changes[0].Attributes; len(got) != 1 || !got[0].After.IsHidden() {
		t.Errorf("got %+v, want one hidden value", got)
	}
}
