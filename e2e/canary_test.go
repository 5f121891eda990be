package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// markup stands in names, tags and a lock's holder.
const markup = "<b onclick=x>\x1b[2J"

// aviary is a project with a secret in every place that can have one.
type aviary struct {
	stack

	canaries map[string]string // to what each is
	tried    map[string]bool   // the commands
}

func (a *aviary) canary(what string) string {
	value := "c" + strings.ToLower(rand.Text()[:12]) + "7" + rand.Text()[:12]
	a.canaries[value] = what
	return value
}

func (a *aviary) wantNone(where string, output []byte) {
	a.t.Helper()
	for value, what := range a.canaries {
		hash := fmt.Sprintf("%x", sha256.Sum256([]byte(value)))
		for _, form := range []string{value[:12], value[len(value)-12:], base64.StdEncoding.EncodeToString([]byte(value))[:16], hash[:16]} {
			if bytes.Contains(output, []byte(form)) {
				a.t.Errorf("%s shows the %s:\n%.2000s", where, what, output[max(bytes.Index(output, []byte(form))-300, 0):])
			}
		}
	}
}

// ask runs a command at debug level, which must end with one of the codes.
func (a *aviary) ask(codes string, args ...string) string {
	a.t.Helper()
	a.tried[args[0]] = true
	code, output := a.try(binary, append([]string{"--log-level", "debug"}, args...)...)
	if !strings.Contains(codes, fmt.Sprint(code)) || strings.Contains(output, "\x1b") {
		a.t.Errorf("%q exited %d, or can drive a terminal:\n%q", args, code, output)
	}
	a.wantNone(strings.Join(args, " "), []byte(output))
	return output
}

func (a *aviary) plant() {
	var login []string
	for _, variable := range a.server.Env() {
		if name, value, _ := strings.Cut(variable, "="); name == "AWS_SECRET_ACCESS_KEY" {
			a.canaries[value], login = "backend's key", append(login, "-backend-config=secret_key="+value)
		} else if name == "AWS_ACCESS_KEY_ID" {
			login = append(login, "-backend-config=access_key="+value)
		}
	}
	a.use(key, login...)
	token := "ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44]
	a.canaries[token] = "token"
	keyedToken := a.canary("token under a secret key")
	config := func(name string) []byte {
		return fmt.Appendf(nil, `
variable "password" { sensitive = true }
resource "terraform_data" %q {
  input = { password = var.password, tags = { owner = %q } }
}
resource "terraform_data" "app" {
  input = {
    url       = "postgres://app:%s@db.internal/app"
    settings  = jsonencode({ api_key = %q })
    user_data = base64encode("export DB_PASSWORD=${nonsensitive(var.password)}")
    note      = "deploys with %s"
  }
}
resource "terraform_data" "keyed" {
  for_each = toset([nonsensitive(var.password), %[2]q])
  input    = { api_token = %[6]q }
}
output "password" {
  value     = var.password
  sensitive = true
}`, name, strings.TrimSuffix(markup, "\x1b[2J"), a.canary("URL's password"), a.canary("key inside JSON"), token, keyedToken)
	}
	a.apply(config("db"), "-var=password="+a.canary("first password"))
	a.lab = a.with("TF_VAR_password=" + a.canary("second password"))
	a.apply(config("db"))
	a.write("main.tf", config("database"))
	a.run(a.tool, "plan", "-out=plan")
	a.write("plan.json", a.run(a.tool, "show", "-json", "plan"))
	a.write("errored.tfstate", a.content())
	a.write("torn.tfstate", fmt.Appendf(nil, `{"version": 4, "outputs": {"password": {"value": %q`, a.canary("value in a torn state")))
	a.write("prod.s3.tfbackend", fmt.Appendf(nil, "secret_key = %q", a.canary("key in a settings file")))
	other := a.sibling("other")
	other.write("main.tf", fmt.Appendf(nil, "provider \"aws\" { secret_key = %q }\nmodule \"m\" { source = \"git::https://ci:%s@git.internal/m\" }",
		a.canary("provider's key"), a.canary("module's password")))
	other.write("broken.tf", fmt.Appendf(nil, "provider \"x\" { password = %q %s", a.canary("password in broken HCL"), a.canary("stray word in broken HCL")))

	lock, err := sjson.SetBytes(backendtest.LockInfo("someone"), "Who", markup)
	must(a.t, err)
	must(a.t, a.server.Put(a.t.Context(), bucket, key+".tflock", lock))
}

func (a *aviary) askEverything() {
	w := a.watch("--log-level", "debug", ".", source)
	a.awaitRecorded(w, a.content())
	a.wantOpen("credential-in-plan")
	must(a.t, w.Stop())
	a.tried["watch"] = true
	a.wantNone("watch", fmt.Append(nil, w.Events()))

	for _, args := range [][]string{
		{"snapshot", ".", source},
		{"status"},
		{"log"},
		{"log", ".", "terraform_data.keyed"},
		{"show"},
		{"show", "errored.tfstate"},
		{"diff"},
		{"diff", "@~1", "--run"},
		{"blame", "terraform_data.app"},
		{"blame", "terraform_data.keyed"},
		{"search", "terraform_data"},
		{"search", "c"},
		{"check", "plan"},
		{"check", "plan.json"},
		{"locks"},
		{"verify"},
		{"version"},
	} {
		a.ask("02", args...)
		a.ask("02", append(args, "--json")...)
	}
	for _, format := range []string{"--stat", "--markdown", "--moved-blocks", "--state-mv"} {
		a.ask("0", "diff", format)
	}
	for _, format := range []string{"text", "json", "sarif", "markdown", "csv", "html"} {
		a.ask("2", "audit", "--all", "--format", format)
		a.ask("2", "audit", "--all", "--format", format, ".")
	}
	a.ask("1", "show", "torn.tfstate")
	a.ask("1", "blame", "terraform_data.keyd")
	a.ask("1", "check", "other/broken.tf")
	a.ask("0", "export", "-o", filepath.Join(a.t.TempDir(), "state"))
	a.ask("0", "accept", a.wantOpen("state-corrupt").ID, "--reason", markup)
	for value, what := range a.canaries {
		a.ask("0", "search", value)
		cmd := a.Command(a.t.Context(), binary, "search", "--secret")
		cmd.Stdin = strings.NewReader(value)
		output, _ := cmd.CombinedOutput() // The code is checked.
		if a.wantNone("search --secret", output); cmd.ProcessState.ExitCode() != 2 && !strings.Contains(what, "passphrase") && !strings.Contains(what, "broken") {
			a.t.Errorf("search --secret does not find the %s: %s", what, output)
		}
	}
}

func (a *aviary) changeEverything() {
	a.ask("3", "restore", "@~1", "--yes")
	a.ask("0", "unlock", ".", a.onlyLock().ID, "--yes")
	a.ask("0", "restore", "@~1", "--dry-run")
	a.ask("0", "restore", "@~1", "--dry-run", "--json")
	a.ask("0", "restore", "@~1", "--yes")
	a.ask("0", "run", "--", "sh", "-c", `terraform apply -auto-approve -var="password=$TF_VAR_password" >/dev/null`)

	mirror, identity := a.t.TempDir(), filepath.Join(a.t.TempDir(), "identity")
	recipient := regexp.MustCompile(`age1\w+`).FindString(a.ask("0", "mirror", "keygen", "-o", identity))
	a.ask("0", "mirror", "push", mirror, "--recipient", recipient)
	a.ask("0", "mirror", "pull", mirror, "--identity", identity, "--archive", a.t.TempDir())
	a.ask("0", "prune", "--keep-last", "1", "--dry-run")
	a.ask("0", "purge", "@~1", "--yes")
	for _, dir := range []string{mirror, report[struct{ Archive string }](a.lab, "status").Archive} {
		must(a.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var content []byte
				content, err = os.ReadFile(path) //nolint:gosec // The test made the tree.
				a.wantNone(path, content)
			}
			return err
		}))
	}
}

// crawl follows every link of the site.
func (a *aviary) crawl() {
	a.tried["serve"] = true
	var log bytes.Buffer
	site := a.serve(&log, "--log-level", "debug")
	queue := []string{"/", "/search?q=terraform_data", "/search?q=onclick", "/findings?status=any&severity=info"}
	for value := range a.canaries {
		queue = append(queue, "/search?q="+url.QueryEscape(value))
	}
	links, pages := regexp.MustCompile(`href="(/[^"]*)"`), map[string]bool{}
	for i := 0; i < len(queue); i++ {
		page, err := site.Get(a.t.Context(), queue[i])
		if err != nil || bytes.Contains(page, []byte("<b onclick")) {
			a.t.Errorf("%s: %v, or it has markup:\n%s", queue[i], err, page)
		}
		a.wantNone(queue[i], page)
		if path, _, _ := strings.Cut(queue[i], "?"); bytes.Contains(page, []byte("&lt;b onclick")) {
			pages[path] = true
		}
		for _, link := range links.FindAllSubmatch(page, -1) {
			if next := html.UnescapeString(string(link[1])); !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	backendtest.Equal(a.t, "pages that show the markup as text", strings.Join(slices.Sorted(maps.Keys(pages)), " "),
		"/ /compare /finding /findings /locks /report /resource /resources /search")
	must(a.t, site.Stop())
	a.wantNone("serve", log.Bytes())
}

func TestNoSecretLeaves(t *testing.T) {
	a := aviary{newProject(t), map[string]string{}, map[string]bool{"help": true, "completion": true}}
	a.lab = a.with("TFBLACKBOX_PASSPHRASE=" + a.canary("passphrase"))
	a.plant()
	a.askEverything()
	a.crawl()
	a.changeEverything()
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(a.ask("0", "help"), -1) {
		if !a.tried[command[1]] {
			t.Errorf("this test does not run %s", command[1])
		}
	}
}
