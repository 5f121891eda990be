package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// data declares a resource with one value, and any other arguments.
func data(name, input string, arguments ...string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %q\n  %s\n}\n", name, input, strings.Join(arguments, "\n"))
}

// refer declares a block whose arguments are addresses of such resources.
func refer(block, from, to string, arguments ...string) string {
	for name, address := range map[string]string{"from": from, "to": to} {
		if address != "" {
			arguments = append(arguments, name+" = terraform_data."+address)
		}
	}
	return fmt.Sprintf("%s {\n  %s\n}\n", block, strings.Join(arguments, "\n"))
}

func removed(name string, destroy bool) string {
	return refer("removed", name, "", fmt.Sprintf("lifecycle { destroy = %t }", destroy))
}

func imported(name, id string) string { return refer("import", "", name, fmt.Sprintf("id = %q", id)) }

// plan saves a plan of a configuration in both forms.
func (s stack) plan(config string) {
	s.t.Helper()
	s.write("main.tf", []byte(config))
	s.run(s.tool, "plan", "-out=tfplan")
	s.write("plan.json", s.run(s.tool, "show", "-json", "tfplan"))
}

// wantCheck checks that both forms of the plan have exactly these findings, each
// as "rule severity", and returns those of the saved one.
func (s stack) wantCheck(want ...string) (findings []audit.Finding) {
	s.t.Helper()
	for _, file := range []string{"plan.json", "tfplan"} {
		cmd := s.Command(s.t.Context(), binary, "check", file, "--json")
		out, _ := cmd.Output() // The code is checked below.
		var review audit.Review
		must(s.t, json.Unmarshal(out, &review))
		code, got := 0, []string(nil)
		for _, f := range review.Findings {
			if got = append(got, fmt.Sprint(f.Rule, " ", f.Severity)); f.Severity >= audit.High {
				code = 2
			}
		}
		if findings = review.Findings; !slices.Equal(got, want) || cmd.ProcessState.ExitCode() != code {
			s.t.Fatalf("check %s exited %d with %q, want %q:\n%s", file, cmd.ProcessState.ExitCode(), got, want, out)
		}
	}
	return findings
}

// wantFixed checks that a configuration keeps every object once it has the
// blocks that check printed.
func (s stack) wantFixed(config string, findings []audit.Finding) {
	s.t.Helper()
	for _, f := range findings {
		config += f.Fix
	}
	s.write("main.tf", []byte(config))
	s.exits(0, "0 to add, 0 to change, 0 to destroy", s.tool, "plan")
}

func (s stack) snapshot() { s.t.Helper(); s.run(binary, "snapshot", ".") }

// beside returns another environment that shares the archive.
func (s stack) beside() stack {
	s.lab = s.aside()
	return s
}

const (
	renameDestroys = "rename-destroys high"
	moveDestroys   = "move-destroys high"
)

func TestCheckOnRefactors(t *testing.T) {
	const perKey = "resource \"terraform_data\" %q {\n  for_each = toset(%s)\n  input = each.key\n}\n"
	parts := map[string]string{
		"db": data("db", "orders"), "cache": data("cache", "sessions"), "zone": data("zone", "z${count.index}", "count = 2"),
		"twins": data("left", "twin") + data("right", "twin"), "user": fmt.Sprintf(perKey, "user", `["ann", "bo"]`),
		"net": "module \"net\" { source = \"./module\" }\n", "outside": data("outside", "x") + imported("outside", "ext-1"),
	}
	cases := []struct {
		name, part, becomes string
		want                string
		says                string // in the message or the fix
		fixes               bool   // the printed blocks keep everything
		replacing           string // once this is taken out
	}{
		{name: "rename", part: "db", becomes: data("orders", "orders"), want: renameDestroys, fixes: true},
		{name: "rename with its block", part: "db", becomes: data("orders", "orders") + refer("moved", "db", "orders")},
		{name: "one goes and another comes", part: "db", becomes: data("queue", "jobs")},
		{name: "replacement", part: "db", becomes: data("db", "orders", "triggers_replace = 1")},
		{
			name: "typo in from", part: "db", becomes: data("orders", "orders"), replacing: refer("moved", "bd", "orders"),
			want: renameDestroys, says: "In place of the block", fixes: true,
		},
		{name: "count to for_each", part: "zone", becomes: fmt.Sprintf(perKey, "zone", `["z0", "z1"]`), want: renameDestroys, fixes: true},
		{name: "whole resource", part: "user", becomes: fmt.Sprintf(perKey, "member", `["ann", "bo"]`), want: renameDestroys, says: "to   = terraform_data.member\n", fixes: true},
		{name: "turnover", part: "user", becomes: fmt.Sprintf(perKey, "user", `["ann", "cy"]`)},
		{name: "whole module", part: "net", becomes: "module \"network\" { source = \"./module\" }\n", want: renameDestroys, says: "to   = module.network\n", fixes: true},
		{name: "twins", part: "twins", becomes: data("one", "twin") + data("two", "twin"), want: renameDestroys, says: "several pairings fit"},
		{name: "typo in to", part: "db", becomes: data("orders", "orders"), replacing: refer("moved", "db", "ordres"), want: moveDestroys, fixes: true},
		{name: "undeclared target", part: "db", becomes: refer("moved", "db", "orders"), want: moveDestroys, says: "does not declare"},
		{name: "occupied target", part: "db", becomes: refer("moved", "db", "cache"), want: moveDestroys, says: "already has terraform_data.cache"},
		{name: "turned off", part: "db", becomes: data("db", "orders", "count = 0")},
		{name: "moved and shrunk", part: "zone", becomes: data("area", "z${count.index}", "count = 1") + refer("moved", "zone", "area")},
		{name: "removed", part: "db", becomes: removed("db", true), want: "removed-destroys medium"},
		{name: "forgotten", part: "db", becomes: removed("db", false)},
		{name: "imported again", part: "none", becomes: data("again", "x") + imported("again", "ext-1"), want: "import-duplicates medium", says: "as terraform_data.outside"},
		{name: "imported", part: "none", becomes: data("new", "x") + imported("new", "ext-2")},
		{name: "forgotten and imported", part: "outside", becomes: removed("outside", false) + data("again", "x") + imported("again", "ext-1")},
		{name: "destroyed and imported", part: "outside", becomes: data("again", "x") + imported("again", "ext-1"), want: renameDestroys, says: "also imports"},
	}
	config := func(part, becomes string) string {
		edited := maps.Clone(parts)
		edited[part] = becomes
		return strings.Join(slices.Sorted(maps.Values(edited)), "")
	}
	eachStack(t, func(s stack) {
		must(s.t, os.Mkdir(filepath.Join(s.Dir, "module"), 0o700))
		s.write("module/main.tf", []byte(data("vpc", "10.0/16")+data("subnet", "10.0.1/24")))
		s.write("main.tf", []byte(config("none", `module "network" { source = "./module" }`+"\n")))
		s.run(s.tool, "get")
		s.apply([]byte(config("none", "")))
		for _, c := range cases {
			s.t.Run(c.name, func(t *testing.T) {
				s := s
				s.t = t
				s.plan(config(c.part, c.becomes+c.replacing))
				findings := s.wantCheck(slices.DeleteFunc([]string{c.want}, func(want string) bool { return want == "" })...)
				if c.says != "" && !strings.Contains(findings[0].Message+findings[0].Fix, c.says) {
					t.Errorf("%q is missing from %+v", c.says, findings[0])
				}
				if c.fixes {
					s.wantFixed(config(c.part, c.becomes), findings)
				}
			})
		}
	}, onDisk)
}

func TestCheckReadsAnEncryptedPlanAndShowsNoSecret(t *testing.T) {
	password := rand.Text()
	s := newStack(t, "tofu", onDisk, "TF_VAR_password="+password, fmt.Sprintf(`TF_ENCRYPTION=
key_provider "pbkdf2" "main" {
  passphrase = %q
  iterations = 200000
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
plan { method = method.aes_gcm.main }`, rand.Text()))
	const variable, keyed = "variable \"password\" { sensitive = true }\n", "for_each = toset([nonsensitive(var.password)])"
	s.apply([]byte(variable + data("old", "${var.password}", keyed)))
	s.plan(variable + data("new", "${var.password}", "count = 1") + data("other", "x") + imported("other", password))
	s.wantCheck(renameDestroys)
	for _, args := range [][]string{{"check", "tfplan"}, {"check", "tfplan", "--json"}, {"check", "plan.json"}} {
		if _, out := s.try(binary, args...); strings.Contains(out, password) || !strings.Contains(out, "terraform_data.old[") {
			t.Errorf("%q printed:\n%s", args, out)
		}
	}
	s.with("TF_ENCRYPTION=").exits(1, "passphrase", binary, "check", "tfplan")
}

func TestCheckKnowsAMovedBlockThatWasRemoved(t *testing.T) {
	eachStack(t, func(s stack) {
		before, after := data("a", "v1"), data("c", "v2")+refer("moved", "b", "c")
		unrelated := s.beside()
		for _, s := range []stack{s, unrelated} {
			s.apply([]byte(before))
			s.plan(after)
			s.snapshot()
			s.wantCheck() // Nothing shows that c is a.
		}
		s.write("main.tf", []byte(data("b", "v1")+refer("moved", "a", "b")))
		s.snapshot()
		s.write("main.tf", []byte(after))
		s.snapshot()
		unrelated.wantCheck()
		findings := s.wantCheck("moved-block-removed high")
		s.plan(after + findings[0].Fix)
		s.wantCheck()
		s.exits(0, "0 to add, 1 to change, 0 to destroy", s.tool, "show", "tfplan")
	}, onDisk)
}

func TestCheckKnowsAMoveThatAnotherStateApplied(t *testing.T) {
	s := newStack(t, "terraform", onDisk)
	staging := s.beside()
	s.apply([]byte(data("a", "v")))
	for _, config := range []string{data("a", "v"), data("b", "v") + refer("moved", "a", "b")} {
		staging.apply([]byte(config))
		staging.run(binary, "snapshot", "--as", "staging", "terraform.tfstate")
	}
	s.plan(data("b", "v"))
	s.wantFixed(data("b", "v"), s.wantCheck("moved-block-removed high"))
}

func TestCheckKnowsAStalePlan(t *testing.T) {
	eachStack(t, func(s stack) {
		for _, config := range []string{data("a", "first"), data("a", "second")} {
			s.plan(config)
			s.snapshot()
			s.wantCheck()
			s.run(s.tool, "apply", "tfplan")
			s.snapshot()
			s.wantCheck("plan-stale high")
			s.exits(1, "Saved plan", s.tool, "apply", "tfplan")
		}
		s.apply([]byte(data("a", "third")))
		s.plan(data("a", "fourth"))
		s.wantCheck() // It is the archive that is behind.
	}, onDisk)
}

func TestCheckKnowsWhatIsAlreadyManaged(t *testing.T) {
	const recreates = "plan-recreates high"
	config := func(env string) string { return data("db", env+"-db") + data("dns", "example.com") }
	eachStack(t, func(s stack) {
		s.apply([]byte(config("prod")))
		s.snapshot()

		other := s.beside()
		other.plan(config("staging"))
		other.wantCheck()
		other.plan(config("prod"))
		other.wantCheck(recreates)
		var state struct {
			Resources []struct {
				Instances []struct{ Attributes struct{ ID string } }
			}
		}
		must(s.t, json.Unmarshal(s.content(), &state))
		other.plan(data("taken", "x") + imported("taken", state.Resources[0].Instances[0].Attributes.ID))
		other.wantCheck("import-duplicates medium")

		s.run(s.tool, "workspace", "new", "copy")
		s.plan(config("prod"))
		s.wantCheck()
		s.run(s.tool, "workspace", "select", "default")

		s.remove()
		s.snapshot()
		s.plan(config("prod"))
		s.fix(s.wantCheck(recreates)[0])
		s.wantNoChanges()

		s.run(s.tool, "plan", "-destroy", "-out=tfplan")
		s.run(s.tool, "apply", "tfplan")
		s.snapshot()
		s.plan(config("prod"))
		s.wantCheck()
	}, onDisk)
}

func TestCheckKnowsWhatAStateHasLost(t *testing.T) {
	s := newStack(t, "terraform", onDisk)
	config := data("a", "a", "count = 5")
	s.apply([]byte(config))
	saved := s.content()
	config += data("b", "b")
	s.apply([]byte(config))
	s.write("errored.tfstate", s.content())
	s.put(saved)
	s.plan(config)
	s.snapshot()
	s.fix(s.wantCheck("plan-recreates high")[0])
	s.wantNoChanges()

	s.run(s.tool, "destroy", "-auto-approve")
	s.plan(config)
	s.snapshot()
	s.wantCheck("plan-recreates medium")
}

func TestCheckKnowsAStateInS3(t *testing.T) {
	s := newProject(t)
	s.use(key)
	s.apply([]byte(data("a", "first")))
	s.plan(data("a", "second"))
	s.run(binary, "snapshot", ".", source)
	s.wantCheck()
	s.run(s.tool, "apply", "tfplan")
	s.run(binary, "snapshot", ".", source)
	s.aside().exits(2, "plan-stale", binary, "check", filepath.Join(s.Dir, "tfplan"))

	s.use("elsewhere.tfstate", "-reconfigure")
	s.plan(data("a", "second"))
	s.run(binary, "snapshot", ".", source)
	backendtest.Equal(t, "mentions", strings.Contains(s.wantCheck("plan-recreates high")[0].Message, "state-abandoned"), true)
}

// wantCauses checks what diff gives as the cause of each change in the last run,
// and that the log of each address agrees.
func (s stack) wantCauses(want map[string]string) {
	s.t.Helper()
	type entry struct{ Address, Cause string }
	got := map[string]string{}
	for _, change := range report[struct{ Changes []entry }](s.lab, "diff").Changes {
		got[strings.TrimPrefix(change.Address, "terraform_data.")] = change.Cause
		backendtest.Equal(s.t, "the log's cause", report[struct{ Events []entry }](s.lab, "log", ".", change.Address).Events[0], change)
	}
	if !maps.Equal(got, want) {
		s.t.Fatalf("got causes %q, want %q:\n%s", got, want, s.run(binary, "log"))
	}
}

func TestPlansTellCausesApart(t *testing.T) {
	eachStack(t, func(s stack) {
		apply := func(config string) {
			s.write("main.tf", []byte(config))
			s.run(s.tool, "plan", "-out=tfplan")
			s.run(s.tool, "apply", "tfplan")
			s.snapshot()
		}
		apply(data("a", "a") + data("b", "b") + data("c", "c") + imported("c", "ext-c"))
		s.wantCauses(map[string]string{"a": "create", "b": "create", "c": "import"})

		kept := data("z", "a") + data("d", "d") + data("e", "e")
		apply(kept + refer("moved", "a", "z") + removed("b", false) + imported("e", "ext-e"))
		s.wantCauses(map[string]string{"z": "moved block", "b": "forget", "c": "destroy", "d": "create", "e": "import"})
		s.exits(0, "terraform_data.b (planned as forget)", binary, "diff")
		s.exits(0, "planned as forget", binary, "log", ".", "terraform_data.b")
		s.exits(0, "planned as 1 create + 1 destroy + 1 forget + 1 import + 1 moved block", binary, "log")

		// The plan that is still there was made from another serial.
		s.apply([]byte(data("y", "a") + refer("moved", "z", "y") + data("d", "d") + data("b", "b")))
		s.snapshot()
		s.wantCauses(map[string]string{"y": "", "b": "", "e": ""})

		// This one is not what happened.
		s.plan(data("y", "a") + data("b", "b") + data("f", "f"))
		s.run(s.tool, "state", "rm", "terraform_data.d")
		s.snapshot()
		s.wantCauses(map[string]string{"d": ""})

		// And either of these may have been applied.
		for _, config := range []string{data("y", "a"), data("y", "a") + removed("b", false)} {
			s.plan(config)
			s.snapshot()
		}
		s.run(s.tool, "apply", "tfplan")
		s.snapshot()
		s.wantCauses(map[string]string{"b": ""})
	}, onDisk)
}

// A versioned bucket keeps every lock, however briefly it was held.
func TestLocksTellCausesApart(t *testing.T) {
	eachStack(t, func(s stack) {
		s.apply([]byte(data("a", "a") + data("b", "b")))
		step := func(config string, want map[string]string, args ...string) {
			s.t.Helper()
			s.plan(config) // which would do the same in another way
			s.run(s.tool, args...)
			s.run(binary, "snapshot", ".", source)
			s.wantCauses(want)
		}
		step(data("z", "a")+data("b", "b")+refer("moved", "a", "z"), map[string]string{"z": "state mv"}, "state", "mv", "terraform_data.a", "terraform_data.z")
		step(data("z", "a"), map[string]string{"b": "state rm"}, "state", "rm", "terraform_data.b")
		step(data("z", "a")+data("c", "c"), map[string]string{"c": "import"}, "import", "terraform_data.c", "ext-c")
		s.exits(0, "(by import)", binary, "diff")
	}, onMinIO)
}

func TestRunTellsCausesApart(t *testing.T) {
	s := newStack(t, "terraform", onDisk)
	s.apply([]byte(data("a", "a") + data("b", "b")))
	s.plan(data("a", "a"))
	s.snapshot()
	s.run(binary, "run", "--", s.tool, "state", "rm", "-lock=false", "terraform_data.b")
	s.wantCauses(map[string]string{"b": ""})
	s.write("main.tf", []byte(data("a", "a")+data("c", "c")))
	s.run(binary, "run", "--", s.tool, "import", "-lock=false", "terraform_data.c", "ext-c")
	s.wantCauses(map[string]string{"c": "import"})
}

func TestWatchKeepsWhatADeletedPlanSaid(t *testing.T) {
	s := newStack(t, "terraform", onDisk)
	s.apply([]byte(data("a", "a") + data("b", "b") + data("c", "c")))
	s.write("main.tf", []byte(data("z", "a")+refer("moved", "a", "z")+removed("b", false)+data("c", "c")))
	s.run(s.tool, "plan", "-out=tfplan")
	w := s.watch(".")
	s.run(s.tool, "apply", "tfplan")
	must(t, os.Remove(filepath.Join(s.Dir, "tfplan")))
	s.awaitRecorded(w, s.content())
	must(t, w.Stop())
	s.wantCauses(map[string]string{"z": "moved block", "b": "forget"})
}
