package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// These plans are for providers that the real tools cannot run without a cloud.

// planOf reads lines such as `-aws_vpc.a={"id": "x"}`, where "-" deletes, "+"
// creates and "=" keeps.
func planOf(t *testing.T, lines ...string) *tfplan.Plan {
	t.Helper()
	var changes, prior []string
	for _, line := range lines {
		address, values, _ := strings.Cut(line[1:], "=")
		change := map[byte]string{
			'-': `"actions": ["delete"], "before": %s`, '=': `"actions": ["no-op"], "before": %s`,
			'+': `"actions": ["create"], "after": %s, "after_unknown": {"id": true, "arn": true, "status": true}`,
		}[line[0]]
		changes = append(changes, fmt.Sprintf(`{"address": %q, "action_reason": %q, "change": {`+change+`}}`, address, tfplan.NoResourceConfig, values))
		if line[0] != '+' {
			prior = append(prior, line[1:])
		}
	}
	plan, err := tfplan.Read([]byte(`{"format_version": "1.2", "resource_changes": [`+strings.Join(changes, ",")+`]}`), nil)
	check(t, err)
	plan.Prior = statetest.State(prior...)
	return plan
}

func review(t *testing.T, known audit.Known, lines ...string) (findings []audit.Finding, verdict string) {
	t.Helper()
	r, err := audit.Check("plan", planOf(t, lines...), known)
	check(t, err)
	var verdicts []string
	for _, f := range r.Findings {
		verdicts = append(verdicts, fmt.Sprint(f.Rule, " ", f.Severity))
	}
	return r.Findings, strings.Join(verdicts, "; ")
}

func TestRenamesOfCloudObjects(t *testing.T) {
	const (
		bucket = `-aws_s3_bucket.a={"id": "logs", "bucket": "logs", "region": "eu", "force_destroy": false, "status": "ok", "tags": {}}`
		policy = `-aws_iam_policy.a={"id": "p-1", "policy": "{\"Action\":[\"a\",\"b\"],\"Effect\":\"Allow\"}"}`
	)
	for name, c := range map[string]struct{ gone, come, want string }{
		"same values":    {bucket, `+aws_s3_bucket.b={"bucket": "logs", "region": "eu", "force_destroy": null, "tags": null}`, "rename-destroys high"},
		"also edited":    {bucket, `+aws_s3_bucket.b={"bucket": "logs", "region": "eu", "tags": {"team": "web"}}`, "rename-destroys high"},
		"another name":   {bucket, `+aws_s3_bucket.b={"bucket": "assets", "region": "eu"}`, ""},
		"another region": {bucket, `+aws_s3_bucket.b={"bucket": "logs", "region": "us"}`, ""},
		"another type":   {bucket, `+aws_s3_bucket_acl.b={"bucket": "logs", "region": "eu"}`, ""},
		"respaced JSON":  {policy, `+aws_iam_policy.b={"policy": "{\"Effect\": \"Allow\", \"Action\": [\"b\", \"a\"]}"}`, "rename-destroys high"},
		"narrower JSON":  {policy, `+aws_iam_policy.b={"policy": "{\"Effect\": \"Allow\", \"Action\": [\"a\"]}"}`, ""},
		"turnover":       {`-random_password.user["ann"]={"id": "none", "length": 20}`, `+random_password.user["bo"]={"length": 20}`, "rename-destroys medium"},
	} {
		if _, got := review(t, audit.Known{}, c.gone, c.come); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRecreationsOfCloudObjects(t *testing.T) {
	role := func(address, account, name string) string {
		return fmt.Sprintf(`aws_iam_role.%s={"id": %q, "name": %[2]q, "arn": "arn:aws:iam::%s:role/%[2]s"}`, address, name, account)
	}
	theirs := statetest.State(role("ci", "111", "ci"), role("ops", "111", "ops"), role("dev", "111", "dev"),
		`aws_s3_bucket.logs={"id": "logs", "bucket": "logs", "arn": "arn:aws:s3:::logs"}`)
	var s snapshot.Snapshot
	s.State.Name = "theirs"
	known := audit.Known{Recorded: slices.Values([]audit.RecordedState{{Snapshot: &s, Content: theirs}})}
	const deploy = `+aws_iam_role.deploy={"name": "ci"}`
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"same account":    {[]string{deploy, "=" + role("mine", "111", "mine")}, "plan-recreates high"},
		"another account": {[]string{deploy, "=" + role("mine", "222", "mine")}, ""},
		"unknown account": {[]string{deploy}, "plan-recreates medium"},
		"another name":    {[]string{`+aws_iam_role.ci={"name": "cd"}`, "=" + role("mine", "111", "mine")}, ""},
		"a global name":   {[]string{`+aws_s3_bucket.b={"bucket": "logs"}`, "=" + role("mine", "222", "mine")}, "plan-recreates high"},
	} {
		if _, got := review(t, known, c.lines...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPastMoves(t *testing.T) {
	var known audit.Known
	for _, move := range [][2]string{{"t.a", "t.elsewhere"}, {"t.a", "t.b"}, {"t.b", "t.a"}, {"t.b", "t.c"}} {
		known.Declared = append(known.Declared, audit.PastMove{Moved: tfconfig.Moved{From: move[0], To: move[1]}, Own: true})
	}
	for to, want := range map[string]string{
		`module.m.t.b[0]`: "from = module.m.t.a\n  to   = module.m.t.b\n",
		`module.m.t.c[0]`: "from = module.m.t.a[0]\n  to   = module.m.t.c[0]\n",
		`module.m.t.d[0]`: "",
	} {
		findings, got := review(t, known, `-module.m.t.a[0]={"id": "x", "size": 1}`, "+"+to+`={"size": 2}`)
		if want == "" && got != "" || want != "" && (got != "moved-block-removed high" || !strings.Contains(findings[0].Fix, want)) {
			t.Errorf("to %s: got %+v", to, findings)
		}
	}
}

func TestTenThousandRenames(t *testing.T) {
	const n = 10_000
	for name, c := range map[string]struct {
		from, to, values string
		findings, blocks int
	}{
		"resources": {"t.old%d", "t.new%d", `"size": %d`, n, n},
		"keys":      {"t.r[%d]", `t.r["k%d"]`, `"name": "n%d"`, 1, n},
		"modules":   {"module.old%d.t.r", "module.new%d.t.r", `"name": "n%d"`, n, n},
		"twins":     {"t.old%d", "t.new%d", `"size": 1`, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var lines []string
			for i := 1; i <= n; i++ {
				values := strings.ReplaceAll(c.values, "%d", fmt.Sprint(i))
				lines = append(lines, fmt.Sprintf("-"+c.from+`={"id": "i-%[1]d", %s}`, i, values), fmt.Sprintf("+"+c.to+"={%s}", i, values))
			}
			findings, _ := review(t, audit.Known{}, lines...)
			blocks := 0
			for _, f := range findings {
				blocks += strings.Count(f.Fix, "moved {")
			}
			if len(findings) != c.findings || blocks != c.blocks {
				t.Errorf("got %d findings with %d blocks", len(findings), blocks)
			}
		})
	}
}
