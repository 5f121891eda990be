package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

const (
	beforeRefactor = `
resource "terraform_data" "old" {}
resource "terraform_data" "loose" {}
resource "terraform_data" "zone" { count = 2 }
module "net" { source = "./module" }
`
	afterRefactor = `
resource "terraform_data" "new" {}
resource "terraform_data" "zone" { for_each = toset(["east", "it's west"]) }
module "network" { source = "./module" }
module "home" { source = "./module" }
`
)

// replayRefactor refactors one environment by hand, and has repeat do the same
// to another with what diff prints for flag.
func replayRefactor(t *testing.T, flag string, repeat func(production stack, printed []byte)) {
	eachStack(t, func(staging stack) {
		production := staging
		production.lab = staging.aside()
		for _, s := range []stack{staging, production} {
			must(s.t, os.Mkdir(filepath.Join(s.Dir, "module"), 0o700))
			s.write("module/main.tf", []byte(`resource "terraform_data" "inner" {}`))
			s.write("main.tf", []byte(beforeRefactor))
			s.run(s.tool, "get")
			s.apply([]byte(beforeRefactor))
			s.write("main.tf", []byte(afterRefactor))
			s.run(s.tool, "get")
		}
		before := staging.record()
		for from, to := range map[string]string{
			"terraform_data.old": "terraform_data.new", "terraform_data.loose": "module.home.terraform_data.inner", "module.net": "module.network",
			"terraform_data.zone[0]": `terraform_data.zone["east"]`, "terraform_data.zone[1]": `terraform_data.zone["it's west"]`,
		} {
			staging.run(staging.tool, "state", "mv", from, to)
		}
		staging.wantNoChanges()
		repeat(production, staging.run(binary, "diff", before, staging.record(), flag))
	}, onDisk)
}

func TestMovedBlocksRepeatARefactor(t *testing.T) {
	replayRefactor(t, "--moved-blocks", func(s stack, blocks []byte) {
		s.write("moved.tf", blocks)
		s.exits(0, "0 to add, 0 to change, 0 to destroy", s.tool, "plan")
	})
}

func TestStateMvRepeatsARefactor(t *testing.T) {
	replayRefactor(t, "--state-mv", func(s stack, script []byte) {
		s.run("sh", "-ec", string(script))
		s.wantNoChanges()
	})
}
