package config

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/encoding/unicode"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// machine gives a test a home and system directories of its own.
func machine(t *testing.T) *bt.Dir {
	dir, etc, archive := bt.NewDir(t), systemDir, systemArchive
	t.Cleanup(func() { systemDir, systemArchive = etc, archive })
	systemDir, systemArchive = dir.Name("etc"), dir.Name("lib")
	t.Setenv("HOME", dir.Name("home"))
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "TFBLACKBOX_MIRROR", "TFBLACKBOX_MIRROR_RECIPIENTS"} {
		t.Setenv(name, "")
	}
	return dir
}

func load(t *testing.T, dir *bt.Dir, text string) *Config {
	t.Helper()
	dir.Put("c.hcl", []byte(text))
	c, err := Load(dir.Name("c.hcl"))
	bt.Must(t, err)
	return c
}

func TestMistakesNameFileLineAndFix(t *testing.T) {
	dir, secret := machine(t), rand.Text()
	const slack = "webhook \"w\" {\n format = \"slack\"\n"
	for _, c := range []struct{ text, want string }{
		{"\narchvie = \"x\"", `2,.*Did you mean "archive"`},
		{"sorce \"x\" {}", `1,.*Did you mean "source"`},
		{"source {}", `1,.*must have 1 labels`},
		{"source \"x\" {\n\n", `1,.*no closing brace`},
		{"archive = 'x'", `1,.*Use double quotes`},
		{"archive = \"a\"\narchive = \"b\"", `2,.*only once`},
		{"max_state_size = \"huge\"", `1,.*such as "500MB"`},
		{"source \"x\" {\n poll_interval = 30\n}", `2,.*such as "30s"`},
		{"source \"x\" {\n exclude = \"vendor\"\n}", `2,.*list of string required`},
		{"source \"x\" {\n exclude = [\"[\"]\n}", `1,.*pattern such as "vendor"`},
		{"source \"gs://x\" {}", `1,.*a path or s3://bucket`},
		{"source \"s3://\" {}", `1,.*a path or s3://bucket`},
		{"source \"s3://b\" {\n endpoint = \"http://me:SECRET@h\"\n}", `2,.*no user or password`},
		{slack + "}", `1,.*add url`},
		{slack + " url = \"http://h/SECRET\"\n url_file = \"f\"\n}", `4,.*remove either it or url`},
		{slack + " url = http://h/SECRET\n}", `3,.*must end with a newline`},
		{"webhook \"w\" {\n url = \"http://h/SECRET\"\n}", `1,.*add secret or secret_file`},
		{"webhook \"http://h/SECRET\" {}", `1,.*such as "on-call"`},
		{strings.Repeat(slack+" url_file = \"f\"\n}\n", 2), `5,.*a name of its own`},
		{"health {\n listen = \"http://localhost\"\n}", `2,.*such as "127.0.0.1:9847"`},
		{"#\x00\n\x00", `1,.*save it as UTF-8`},
	} {
		dir.Put("c.hcl", []byte(strings.ReplaceAll(c.text, "SECRET", secret)))
		_, err := Load(dir.Name("c.hcl"))
		if err == nil || !regexp.MustCompile(regexp.QuoteMeta(dir.Name("c.hcl"))+":"+c.want).MatchString(err.Error()) || strings.Contains(err.Error(), secret) {
			t.Errorf("%q gave %v, want %s", c.text, err, c.want)
		}
	}
	if _, err := Load(dir.Name("absent.hcl")); err == nil || !strings.Contains(err.Error(), "--config") {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestEveryWayOfSavingGivesTheSame(t *testing.T) {
	dir := machine(t)
	const text = `# Café
archive = "données"
source "work" {
  exclude       = ["vendor"]
  poll_interval = "5s"
}
webhook "chat" {
  url_file = "url"
  format   = "slack"
}
health {}
`
	want := load(t, dir, text)
	bt.Equal(t, "archive", want.Archive, dir.Name("données"))
	bt.Equal(t, "sources", want.Sources, []Source{{Name: dir.Name("work"), Exclude: []string{"vendor"}, PollInterval: 5 * time.Second}})

	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		bt.Must(t, err)
		return encoded
	}
	for name, saved := range map[string]string{
		"BOM": "\ufeff" + text, "CRLF": crlf, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"tabs": strings.ReplaceAll(text, "  ", "\t"), "no last newline": strings.TrimSpace(text),
	} {
		if diff := cmp.Diff(want, load(t, dir, saved), cmp.AllowUnexported(Config{}, Deferred{}), cmpopts.IgnoreFields(hcl.Pos{}, "Byte", "Column")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestTildeIsTheHomeDirectory(t *testing.T) {
	dir := machine(t)
	bt.Equal(t, "source", load(t, dir, `source "~/work" {}`).Sources[0].Name, dir.Name("home/work"))
}

func TestHealthIsOffOrOnLoopbackUnlessTold(t *testing.T) {
	dir := machine(t)
	for text, want := range map[string]string{
		``:                                "",
		`health {}`:                       "127.0.0.1:9847",
		`health { listen = 80 }`:          "127.0.0.1:80",
		`health { listen = ":80" }`:       "127.0.0.1:80",
		`health { listen = "[::]:9000" }`: "[::]:9000",
	} {
		bt.Equal(t, text, load(t, dir, text).Listen, want)
	}
}

func TestWhichArchiveIsFound(t *testing.T) {
	dir := machine(t)
	want := func(when, archive, key string) {
		t.Helper()
		c, err := Load("")
		bt.Must(t, err)
		bt.Equal(t, when, []string{c.Archive, c.KeyFor(c.Archive), c.KeyFor(dir.Name("another"))}, []string{dir.Name(archive), key, ""})
	}
	const own = "home/.local/state/tfblackbox"
	want("with no file", own, "")
	dir.Put("etc/tfblackbox.hcl", nil)
	dir.Put("etc/key", nil)
	want("before the service has run", own, "")
	dir.Put("lib/archive.db", nil)
	want("beside the service", "lib", dir.Name("etc/key"))
	dir.Put("home/.config/tfblackbox/tfblackbox.hcl", nil)
	want("with a file of the user's", own, "")
}

func TestExamplesAreRight(t *testing.T) {
	dir := machine(t)
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("../..", name))
		bt.Must(t, err)
		return string(text)
	}
	// What the package ships has its examples commented out.
	shipped := load(t, dir, regexp.MustCompile(`(?m)^# ([a-z]+ ["{]|  |})`).ReplaceAllString(read("systemd/tfblackbox.hcl"), "$1"))
	bt.Equal(t, "sources", len(shipped.Sources), 2)
	for _, page := range []string{"configuration", "service", "alerts"} {
		examples := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(read("docs/"+page+".md"), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, example := range examples {
			load(t, dir, example[1])
		}
	}
}

func TestReferenceHasEverySetting(t *testing.T) {
	reference, err := os.ReadFile("../../docs/configuration.md")
	bt.Must(t, err)
	files, err := filepath.Glob("*.go")
	bt.Must(t, err)
	for _, file := range files {
		code, err := os.ReadFile(file)
		bt.Must(t, err)
		for _, tag := range regexp.MustCompile(`hcl:"(\w+)(,optional|,block)?"`).FindAllSubmatch(code, -1) {
			if !regexp.MustCompile("`" + string(tag[1]) + "[` ]").Match(reference) {
				t.Errorf("%s is not documented", tag[1])
			}
		}
	}
}
