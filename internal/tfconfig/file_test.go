package tfconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

const native = `terraform {
  backend "s3" {
    bucket       = "b$${x}"
    key          = "${var.env}/state"
    use_lockfile = true
    max_retries  = -1
    assume_role  = { role_arn = "arn", "tags" = ["a", var.b] }
  }
}
provider "aws" {
  endpoints { s3 = ("http://localhost") }
}
module "db" { source = "./db" }
variable "password" { sensitive = true }
resource "aws_vpc" "main" {}
moved {
  from = aws_vpc.old.0
  to   = module.db[ "e\u0075" ].aws_vpc.main
}
removed {
  from = aws_vpc.kept
  lifecycle { destroy = false }
}
removed { from = module.gone }
`

const inJSON = `{
  "terraform": {"backend": {"s3": {
    "bucket": "b$${x}",
    "key": "${var.env}/state",
    "use_lockfile": true,
    "max_retries": -1, "//": "a comment",
    "assume_role": {"role_arn": "arn", "tags": ["a", "${var.b}"]}
  }}},
  "provider": {"aws": [{"endpoints": {"s3": "http://localhost"}}]},
  "module": {"db": {"source": "./db"}},
  "variable": {"password": {"sensitive": true}},
  "resource": {"aws_vpc": {"main": {}}},
  "moved": [{"from": "aws_vpc.old[0]", "to": "module.db[\"eu\"].aws_vpc.main"}],
  "removed": [{"from": "aws_vpc.kept", "lifecycle": {"destroy": false}}, {"from": "module.gone"}]
}`

func parse(t *testing.T, name, text string) *tfconfig.File {
	t.Helper()
	f, err := tfconfig.NewSource(name, []byte(text)).File()
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func describe(f *tfconfig.File) (lines []string) {
	blocks := append(append(append([]tfconfig.Block{}, f.Providers...), f.ModuleCalls...), f.Variables...)
	if f.Backend != nil {
		blocks = append(blocks, *f.Backend)
	}
	for _, b := range blocks {
		lines = append(lines, b.Type+" "+b.Settings.Raw)
	}
	for _, r := range f.Resources {
		lines = append(lines, r.Type+"."+r.Name)
	}
	for _, m := range f.Moved {
		lines = append(lines, m.From+" > "+m.To)
	}
	for _, r := range f.Removed {
		lines = append(lines, fmt.Sprint(r.From, " kept: ", r.Destroy != nil && !*r.Destroy))
	}
	return lines
}

func TestEverySpellingOfAFileMeansTheSame(t *testing.T) {
	want := []string{
		`aws {"endpoints":{"s3":"http://localhost"}}`,
		`db {"source":"./db"}`,
		`password {"sensitive":true}`,
		`s3 {"assume_role":{"role_arn":"arn","tags":["a",null]},"bucket":"b${x}","max_retries":-1,"use_lockfile":true}`,
		`aws_vpc.main`,
		`aws_vpc.old[0] > module.db["eu"].aws_vpc.main`,
		`aws_vpc.kept kept: true`,
		`module.gone kept: false`,
	}
	for name, text := range map[string]string{"main.tf": native, "main.tofu.json": inJSON} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), wide} {
			f := parse(t, name, saved)
			if diff := cmp.Diff(want, describe(f)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if b := f.Backend; b.Line != 2 || b.Lines["key"] != 4 || b.Lines["assume_role.role_arn"] != 7 {
				t.Errorf("%s: backend at line %d, with %v", name, b.Line, b.Lines)
			}
			if !tfconfig.MayDeclareBackend([]byte(saved)) {
				t.Errorf("%s: the filter misses the backend", name)
			}
		}
	}
}

func TestRepeatedBlocksKeepAllTheirValues(t *testing.T) {
	p := parse(t, "main.tf", "provider \"helm\" {\n registry { password = \"a\" }\n registry { password = \"b\" }\n}").Providers[0]
	if p.Settings.Get("registry.1.password").Str != "b" || p.Lines["registry.1.password"] != 3 {
		t.Errorf("got %s at %v", p.Settings.Raw, p.Lines)
	}
}

func TestTerragrunt(t *testing.T) {
	f := parse(t, "root.hcl", `remote_state {
  backend = "s3"
  config = {
    bucket = "b"
    key    = "${path_relative_to_include()}/state"
  }
}
generate "provider" {
  contents = <<-EOF
    provider "aws" {
      region     = "${local.region}"
      secret_key = "x"
    }
  EOF
}
generate "readme" { contents = "not { HCL" }
`)
	if diff := cmp.Diff([]string{`aws {"secret_key":"x"}`, `s3 {"bucket":"b"}`}, describe(f)); diff != "" {
		t.Fatal(diff)
	}
	if f.Backend.Lines["key"] != 5 || f.Providers[0].Lines["secret_key"] != 12 {
		t.Errorf("lines %v and %v", f.Backend.Lines, f.Providers[0].Lines)
	}
	if f := parse(t, "terragrunt.hcl", "remote_state {\n backend = \"s3\"\n config = local.config\n}"); f.Backend != nil {
		t.Errorf("settings that are computed gave %+v", f.Backend)
	}
}

func TestParseSettings(t *testing.T) {
	b, err := tfconfig.NewSource("prod.s3.tfbackend", []byte("# prod\nbucket = \"b\"\n")).Settings()
	if err != nil || b.Settings.Raw != `{"bucket":"b"}` || b.Lines["bucket"] != 2 {
		t.Errorf("got %+v, %v", b, err)
	}
}

func TestIsConfig(t *testing.T) {
	for name, want := range map[string]bool{
		"a/main.tf": true, "main.tofu": true, "main.tf.json": true, "main.tofu.json": true,
		"main.json": false, "a.tfvars": false, "a/.#main.tf": false, "main.tf~": false,
	} {
		if tfconfig.IsConfig(name) != want {
			t.Errorf("IsConfig(%q) is not %v", name, want)
		}
	}
}

func TestBadFilesAreRefusedWithoutBeingQuoted(t *testing.T) {
	deep := func(s string) string { return strings.Repeat(s, 20_000) }
	for _, c := range []struct{ name, text, want string }{
		{"a.tf", "\npassword = hunter2 hunter2", "a.tf:2: it does not parse"},
		{"a.tf", "a = \"%{hunter2}\"", "a.tf:1: it does not parse"},
		{"a.tf", "hunter2 = 1\nhunter2 = 2", "a.tf:2: it does not parse"},
		{"a.tf", "moved {\n from = \"hunter2\"\n to = a.b\n}", "a.tf:1: the moved block's from is not an address"},
		{"a.tf.json", "{\n\"a\": hunter2}", "a.tf.json:2: it does not parse"},
		{"a.tf.json", "{\"a\": [", "a.tf.json:1: it does not parse"},
		{"a.tf.json", "", "a.tf.json:1: it does not parse"},
		{"a.tf.json", deep("["), "nests deeper"},
		{"a.tf", "a = " + deep("("), "nests deeper"},
		{"a.tf", "a = " + deep("(]"), "nests deeper"},
		{"a.tf", "a = " + deep("!") + "b", "nests deeper"},
		{"a.tf", "a = " + deep("b ? c : ") + "d", "nests deeper"},
		{"a.tf", "a = b" + deep("[*]"), "nests deeper"},
		{"a.tf", "a = \"" + deep("%{for k, v in b}") + "\"", "nests deeper"},
		{"a.tf", strings.Repeat(" ", tfconfig.MaxSize+1), "larger than the limit"},
		{"a.tf", "a = [" + strings.Repeat("1,", 500_000) + "]", "words and signs"},
		{"a.tf", "a = " + strings.Repeat("9", 1001), "1000 digits"},
		{"a.tf.json", `{"a": ` + strings.Repeat("9", 1001) + "}", "1000 digits"},
		{"a.tf", "a = <<E\n" + strings.Repeat("a\n", 30_000) + "E\n", "strings are over the limit"},
		{"a.tf", `a = "` + strings.Repeat("$", 30_000) + `"`, "strings are over the limit"},
	} {
		_, err := tfconfig.NewSource(c.name, []byte(c.text)).File()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
	parse(t, "long.tf", "locals {\n a = ["+deep("[-1],")+"]\n}\n")
}
