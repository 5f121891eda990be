package leak_test

import (
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/leak"
)

// The fixtures are real output of the release in each name.

func TestBackendFixtures(t *testing.T) {
	values := []string{
		"secret var.db_password=fake-var-password-0001",
		"secret terraform_data.s.input.password=fake-var-password-0001",
		"secret terraform_data.s.output.password=fake-var-password-0001",
	}
	for fixture, want := range map[string]struct{ saved, written []string }{
		"backend-http-tf1.5.7": {
			[]string{"credential backend.config.password=fake-http-password-0001"},
			[]string{"credential backend.config.password@3=fake-http-password-0001"},
		},
		"backend-pg-tf1.15.5": {
			[]string{"credential backend.config.conn_str=fake-pg-password-0001"},
			[]string{"credential backend.config.conn_str@1=fake-pg-password-0001"},
		},
		"backend-s3-tofu1.11.5": {
			[]string{"credential backend.config.access_key=FAKEACCESSKEY0000001", "credential backend.config.secret_key=fake-s3-secret-0001"},
			[]string{"credential backend.config.access_key@4=FAKEACCESSKEY0000001", "credential backend.config.secret_key@5=fake-s3-secret-0001"},
		},
	} {
		t.Run(fixture, func(t *testing.T) {
			expect(t, inCache(t, read(t, "testdata", fixture, "backend-cache.json")), want.saved...)
			expect(t, inPlan(t, read(t, "testdata", fixture, "plan.tfplan")), append(want.saved, values...)...)
			expect(t, inConfig(t, "backend.hcl", string(read(t, "testdata", fixture, "backend.hcl"))), want.written...)
		})
	}
	t.Run("show -json leaves the backend out", func(t *testing.T) {
		expect(t, inPlan(t, read(t, "testdata/backend-s3-tofu1.11.5/plan.json")), values...)
	})
}

func TestCredentialsFromTheEnvironmentLeaveNothing(t *testing.T) {
	const fixture = "testdata/backend-http-envonly-tofu1.11.5"
	expect(t, inCache(t, read(t, fixture, "backend-cache.json")))
	expect(t, inPlan(t, read(t, fixture, "plan.tfplan")))
}

func TestModuleFixture(t *testing.T) {
	const fixture = "testdata/module-credentials"
	leaks, err := leak.InModules(read(t, fixture, "modules.json"))
	check(t, err)
	expect(t, leaks, "module-source module.g.source=fake-git-token-0001", "module-source module.h.source=fake-url-token-0001")

	leaks, err = leak.InGitConfig(read(t, fixture, "git-config.txt"))
	check(t, err)
	expect(t, leaks, "module-source remote.origin.url@7=fake-git-token-0001")

	expect(t, inConfig(t, "main.tf", string(read(t, fixture, "main.tf"))),
		"module-source module.g.source@1=fake-git-token-0001", "module-source module.h.source@2=fake-url-token-0001")
	expect(t, inPlan(t, read(t, fixture, "plan.tfplan")),
		"module-source tfconfig/m-/main.tf:module.g.source@1=fake-git-token-0001",
		"module-source tfconfig/m-/main.tf:module.h.source@2=fake-url-token-0001",
		"module-source tfconfig/modules.json:module.g.source=fake-git-token-0001",
		"module-source tfconfig/modules.json:module.h.source=fake-url-token-0001")
}
