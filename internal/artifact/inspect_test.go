package artifact_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

func fingerprint(secret string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(secret))) }

func inspect(name string, data []byte) (artifact.Facts, bool) {
	return artifact.NewInspector("/w", nil, fingerprint).Inspect(name, artifact.Named(name), data)
}

func fixture(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../leak/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestNamed(t *testing.T) {
	for kind, names := range map[artifact.Kind]string{
		artifact.Cache:      ".terraform/terraform.tfstate",
		artifact.Modules:    ".terraform/modules/modules.json",
		artifact.ModuleGit:  ".terraform/modules/a/.git/config",
		artifact.Settings:   "prod.s3.tfbackend backend.hcl prod.backend.hcl backend-prod.tfvars backend.conf backend.cfg state.config backends/prod.hcl backend-config/prod.conf terraform.tfvars a.tfvars.json",
		artifact.Terragrunt: "terragrunt.hcl root.hcl terragrunt.hcl.json",
		artifact.SavedPlan:  "tfplan prod.tfplan",
		artifact.Config:     "backend.tf main.tofu main.tf.json",
		"":                  "terraform.tfstate modules.json .main.tf .terraform.lock.hcl backends.hcl backend/.terraform.lock.hcl backends/a.md plan.out",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := artifact.Named("/w/" + name); got != kind {
				t.Errorf("%s is %q, want %q", name, got, kind)
			}
		}
	}
}

func TestFactsKeepSecretsOnlyAsFingerprints(t *testing.T) {
	const reordered = `{"errored":false,"planned_values":{},"variables":{"password":{"value":"fake-plan-0001"}},"format_version":"1.2"}`
	const shown = `{"format_version":"1.0","terraform_version":"1.15.5","values":{"outputs":{"password":{"value":"fake-shown-0001"}}}}`
	for _, c := range []struct {
		name   string
		data   []byte
		kind   artifact.Kind
		secret string
	}{
		{"data/terraform.tfstate", fixture(t, "backend-pg-tf1.15.5/backend-cache.json"), artifact.Cache, "fake-pg-password-0001"},
		{"notes.bin", fixture(t, "backend-s3-tofu1.11.5/plan.tfplan"), artifact.SavedPlan, "fake-s3-secret-0001"},
		{"notes.txt", fixture(t, "backend-s3-tofu1.11.5/plan.json"), artifact.SavedPlan, "fake-var-password-0001"},
		{"reordered", []byte(reordered), artifact.SavedPlan, "fake-plan-0001"},
		{"backend.conf", fixture(t, "backend-http-tf1.5.7/backend.hcl"), artifact.Settings, "fake-http-password-0001"},
		{"state.json", []byte(shown), artifact.ShownState, "fake-shown-0001"},
		{"main.tf", []byte("terraform {\n backend \"http\" { address = \"https://ci:fake-0001@a.internal/b\" }\n}"), artifact.Config, "fake-0001"},
	} {
		facts, ok := inspect("/w/"+c.name, c.data)
		stored := facts.Encode()
		if !ok || facts.Kind != c.kind || facts.Unscanned != "" || !bytes.Contains(stored, []byte(fingerprint(c.secret))) || bytes.Contains(stored, []byte("fake-")) {
			t.Errorf("%s: got %v, %s", c.name, ok, stored)
		}
		if artifact.Named(c.name) == "" && !artifact.Worthwhile(c.data[:min(len(c.data), 512)]) {
			t.Errorf("%s would not be read", c.name)
		}
		if decoded, err := artifact.Decode(stored); err != nil || !reflect.DeepEqual(decoded, facts) {
			t.Errorf("%s decodes as %+v, %v", c.name, decoded, err)
		}
	}
}

func TestWhatCannotBeReadIsUnscanned(t *testing.T) {
	plan, cache := fixture(t, "backend-s3-tofu1.11.5/plan.tfplan"), fixture(t, "backend-s3-tofu1.11.5/backend-cache.json")
	for name, data := range map[string][]byte{
		"cut.bin":                          plan[:len(plan)/2],
		"cut.json":                         []byte(`{"format_version":"1.0","terraform_version":"1.15.5","values":{`),
		"empty.tfplan":                     nil,
		"old":                              []byte("tfplan\x02"),
		".terraform/terraform.tfstate":     cache[:len(cache)/2],
		".terraform/modules/modules.json":  []byte(`{"Modules":[{"Source":"fake-0001`),
		".terraform/modules/a/.git/config": []byte("[remote fake-0001"),
		"main.tf":                          []byte(`provider "a" { password = "fake-0001`),
		"a.tfbackend":                      []byte(`password = "fake-0001`),
	} {
		if facts, ok := inspect("/w/"+name, data); !ok || facts.Unscanned == "" || strings.Contains(facts.Unscanned, "fake-") {
			t.Errorf("%s: got %v, %+v", name, ok, facts)
		}
	}
}

func TestOtherFilesArePassedOver(t *testing.T) {
	for name, data := range map[string][]byte{
		"terraform.tfstate": statetest.JSON("a", 1, `db.backend={"id":"backend"}`),
		"package.json":      []byte(`{"version":3,"name":"backend"}`),
		".gitignore":        []byte("tfplan\n"),
		"backend.conf":      []byte("upstream backend { server 127.0.0.1:8080; }\n"),
	} {
		if facts, ok := inspect("/w/"+name, data); ok {
			t.Errorf("%s: got %+v", name, facts)
		}
	}
}

func TestWhatIsTooLargeIsNotClean(t *testing.T) {
	data := make([]byte, artifact.MaxSize+1)
	for _, name := range []string{"/w/main.tf", "/w/.terraform/terraform.tfstate", "/w/.terraform/modules/modules.json"} {
		if facts, ok := inspect(name, data); !ok || !strings.Contains(facts.Unscanned, "limit of 16 MiB") {
			t.Errorf("%s: got %+v", name, facts)
		}
	}
}

func TestALongNameIsKeptOnce(t *testing.T) {
	cache := `{"version":3,"backend":{"type":"s3","config":{"` + strings.Repeat("k", 1000) + `":{"a":1,"b":2}}}}`
	if facts, _ := inspect("/w/.terraform/terraform.tfstate", []byte(cache)); len(facts.Backend.Settings) != 1 {
		t.Errorf("got %d settings", len(facts.Backend.Settings))
	}
}
