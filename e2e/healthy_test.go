package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
)

// newProject returns a directory with no backend block, beside an empty bucket.
func newProject(t *testing.T, programs ...string) stack {
	s := stack{lab: newLab(t, append(programs, "terraform", "minio")...).with("TF_CLI_ARGS=-no-color"), tool: "terraform"}
	s.server = s.minio()
	s.lab = s.with(s.server.Env()...)
	return s
}

// sibling returns another working directory within s.
func (s stack) sibling(name string) stack {
	s.Dir = filepath.Join(s.Dir, name)
	must(s.t, os.MkdirAll(s.Dir, 0o700))
	return s
}

// use points the directory at a key of the bucket, or at no backend for "".
func (s stack) use(newKey string, initArgs ...string) {
	s.t.Helper()
	block := bytes.Replace(s3Backend(s.server, bucket, lockfile), []byte(key), []byte(newKey), 1)
	if newKey == "" {
		block = nil
	}
	s.write("backend.tf", block)
	s.run(s.tool, append([]string{"init"}, initArgs...)...)
}

func (s stack) migrate(newKey string) {
	s.t.Helper()
	s.use(newKey, "-migrate-state", "-force-copy")
}

func (s stack) refactor() {
	const rest = `
resource "terraform_data" "b" {}
resource "terraform_data" "c" {}
`
	s.sibling("part").write("main.tf", []byte(`resource "terraform_data" "a" { for_each = toset(["x"]) }`))
	s.apply([]byte(rest + `resource "terraform_data" "old" {}`))
	s.apply([]byte(rest + `resource "terraform_data" "a" {}
moved {
  from = terraform_data.old
  to   = terraform_data.a
}`))
	s.run(s.tool, "state", "mv", "terraform_data.a", `module.part.terraform_data.a["x"]`)
	s.write("main.tf", []byte(rest+`module "part" { source = "./part" }`))
	s.run(s.tool, "get")
	s.run(s.tool, "taint", "terraform_data.b")
	s.apply([]byte(rest + `module "part" { source = "./part" }
resource "terraform_data" "found" {}
import {
  to = terraform_data.found
  id = "found-elsewhere"
}`))
	s.apply([]byte(rest + `removed {
  from = module.part
  lifecycle { destroy = false }
}
resource "terraform_data" "found" {}`))
}

// live goes through all that a team does to a state on purpose.
func (s stack) live() {
	grow := func(n int) { s.write("more.tf", resources(n)); s.run(s.tool, "apply", "-auto-approve") }
	s.use("")
	s.refactor()
	s.migrate("first")
	grow(1)

	s.run(s.tool, "workspace", "new", "preview")
	s.run(s.tool, "apply", "-auto-approve", "-target=terraform_data.b")
	s.run(s.tool, "plan", "-destroy", "-out=goodbye")
	s.run(s.tool, "apply", "goodbye")
	s.run(s.tool, "workspace", "select", "default")
	s.run(s.tool, "workspace", "delete", "preview")

	s.migrate("second")
	grow(2)
	s.tool = "tofu"
	s.use("second", "-reconfigure")
	grow(3)
	s.run(binary, "snapshot", ".")
	s.run(binary, "restore", "@~1", "--yes")
	grow(4)
	s.migrate("")
	grow(5)
}

func TestAHealthyLifeRaisesNoAlarm(t *testing.T) {
	s := newProject(t, "tofu")
	w := s.watch(".", source)
	s.live()
	s.awaitRecorded(w, s.read("terraform.tfstate"))
	must(t, w.Stop())
	s.wantAlarms()
	for _, e := range w.Events() {
		if e.Is("finding") && audit.Rule(fmt.Sprint(e.Attrs["rule"])).Incident() {
			t.Errorf("on the way: %v", e.Attrs)
		}
	}
	s.exits(0, "terraform_data.old", binary, "log", ".", "terraform_data.a") // from before all three migrations

	afterwards := s.with("TFBLACKBOX_ARCHIVE=" + t.TempDir())
	afterwards.run(binary, "snapshot", ".", source)
	afterwards.wantAlarms()
	for _, l := range []lab{s.lab, afterwards} {
		migrations := slices.DeleteFunc(l.findings(), func(f audit.Finding) bool { return f.Rule != audit.StateMigrated })
		if len(migrations) < 2 {
			t.Errorf("got migrations %+v", migrations)
		}
	}
}
