package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// edited returns the state with its next serial, and without what path names.
func (s stack) edited(path string) []byte {
	state, err := sjson.DeleteBytes(s.content(), path)
	must(s.t, err)
	state, err = sjson.SetBytes(state, "serial", gjson.GetBytes(state, "serial").Int()+1)
	must(s.t, err)
	return state
}

func TestLastGoodRepairsEachDamage(t *testing.T) {
	incidents := []struct {
		rule    audit.Rule
		inflict func(stack)
	}{
		{audit.ResourcesLost, func(s stack) { s.put(s.edited("resources.0")) }},
		{audit.ResourcesLost, func(s stack) { s.run(s.tool, "state", "rm", "terraform_data.item") }},
		{audit.StateEmptied, func(s stack) { s.put(nil) }},
		{audit.StateCorrupt, func(s stack) { s.put(s.content()[:len(s.content())/2]) }},
		{audit.StateDeleted, stack.remove},
		{audit.LineageChanged, damages[1].inflict},
		{audit.LineageChanged, damages[2].inflict},
		{audit.SerialRegressed, func(s stack) {
			s.put(s.run(binary, "export", "@~"+fmt.Sprint(len(report[logReport](s.lab, "log").Snapshots)-1)))
		}},
		{audit.SerialForked, func(s stack) {
			s.put(bytes.Replace(s.content(), []byte(gjson.GetBytes(s.content(), "resources.0.instances.0.attributes.id").Str), []byte("another"), 1))
		}},
	}
	eachStack(t, func(s stack) {
		s.apply(resources(2))
		s.record()
		s.apply(resources(3))
		for _, incident := range incidents {
			s.t.Log(incident.rule)
			good := s.record()
			s.wantAlarms()
			incident.inflict(s)
			s.record()
			backendtest.Equal(s.t, "last good", s.wantOpen(incident.rule).Evidence.LastGood.String(), good)
			s.exits(2, string(incident.rule), binary, "audit")
			s.exits(0, "Restored.", binary, "restore", "@last-good", "--yes")
		}
		s.wantAlarms()
		s.wantNoChanges()
	}, onDisk, onMinIO)
}

func TestForceCopyNamesTheStateThatItCameFrom(t *testing.T) {
	s := newProject(t)
	ours, theirs := s.sibling("ours"), s.sibling("theirs")
	for dir, stack := range map[string]stack{"ours": ours, "theirs": theirs} {
		stack.use(dir)
		stack.apply(resources(2))
	}
	ours.migrate("theirs")
	s.run(binary, "snapshot", source)
	f := s.wantAlarms(audit.LineageChanged)[0]
	backendtest.Equal(t, "where", f.Location+" from "+f.Evidence.Other, source+"/theirs from "+source+"/ours")
	s.run(binary, "snapshot", ".")
	s.wantOpen(audit.StateKeyShared)

	theirs.fix(f)
	theirs.wantNoChanges()
	ours.use("ours", "-reconfigure")
	s.run(binary, "snapshot", ".", source)
	s.wantAlarms()
	s.wantNo(audit.StateKeyShared)
}

func TestReconfigureAbandonsAState(t *testing.T) {
	s := newProject(t)
	s.use("old")
	s.apply(resources(2))
	s.run(binary, "snapshot", ".", source)
	s.use("new", "-reconfigure")
	s.run(binary, "snapshot", ".", source)
	s.fix(s.wantAlarms(audit.StateAbandoned)[0])
	s.wantNoChanges()
	s.wantAlarms()
}

func TestRenamingATerragruntUnitAbandonsItsState(t *testing.T) {
	s := newProject(t, "terragrunt")
	s.lab = s.with("TG_TF_PATH=terraform", "TG_NON_INTERACTIVE=true")
	block := bytes.Replace(s3Backend(s.server, bucket, lockfile), []byte(key), []byte("${path_relative_to_include()}/state"), 1)
	s.write("root.hcl", fmt.Appendf(nil, "generate \"backend\" {\n  path = \"backend.tf\"\n  if_exists = \"overwrite\"\n  contents = <<EOF\n%sEOF\n}\n", block))
	unit := s.sibling("db")
	unit.write("terragrunt.hcl", []byte(`include "root" { path = find_in_parent_folders("root.hcl") }`))
	unit.write("main.tf", resources(2))
	unit.run("terragrunt", "apply", "-auto-approve")
	s.run(binary, "snapshot", ".", source)
	s.wantAlarms()

	must(t, os.RemoveAll(filepath.Join(unit.Dir, ".terragrunt-cache")))
	must(t, os.Rename(unit.Dir, filepath.Join(s.Dir, "database")))
	unit = s.sibling("database")
	unit.run("terragrunt", "init")
	s.run(binary, "snapshot", ".", source)
	s.fix(s.wantAlarms(audit.StateAbandoned)[0])
	unit.run("terragrunt", "plan", "-detailed-exitcode")
	s.wantAlarms()
}

func TestMigrationsThatGoWrong(t *testing.T) {
	s := newProject(t)
	stale, moved := s.sibling("a/app"), s.sibling("b/app")
	stale.use("old")
	stale.apply(resources(3))
	moved.use("new")
	partial, err := sjson.DeleteBytes(stale.run(s.tool, "state", "pull"), "resources.0.instances.2")
	must(t, err)
	moved.write("partial.json", partial)
	moved.run(s.tool, "state", "push", "partial.json")
	s.run(binary, "snapshot", source)
	moved.fix(s.wantAlarms(audit.MigrationIncomplete)[0])
	moved.write("main.tf", resources(3))
	moved.wantNoChanges()
	s.wantAlarms()

	moved.apply(resources(4))
	s.run(binary, "snapshot", source)
	s.wantAlarms()
	stale.apply(resources(5))
	s.run(binary, "snapshot", source)
	s.wantAlarms(audit.SplitBrain)
}

func TestAnObjectImportedTwice(t *testing.T) {
	s := newStack(t, "terraform", onDisk)
	s.apply([]byte(`resource "terraform_data" "a" {}`))
	s.record()
	s.write("b.tf", []byte(`resource "terraform_data" "b" {}`))
	s.run(s.tool, "import", "terraform_data.b", gjson.GetBytes(s.content(), "resources.0.instances.0.attributes.id").Str)
	s.record()
	s.fix(s.wantAlarms(audit.ObjectManagedTwice)[0])
	s.record()
	s.wantAlarms()
}

func TestAStrandedErroredState(t *testing.T) {
	s := newProject(t)
	job := s.sibling("job")
	var expired atomic.Bool
	server, err := url.Parse(s.server.Endpoint)
	must(t, err)
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if expired.Load() && r.Method == http.MethodPut {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		httputil.NewSingleHostReverseProxy(server).ServeHTTP(w, r)
	}))
	defer gate.Close()
	job.write("backend.tf", bytes.Replace(s3Backend(s.server, bucket, lockfile), []byte(s.server.Endpoint), []byte(gate.URL), 1))
	job.run(s.tool, "init")
	job.apply(resources(1))

	w := s.watch(".", source)
	finish := job.stall(resources(1))
	expired.Store(true)
	finish()
	config := job.read("main.tf")
	s.awaitRecorded(w, job.read("errored.tfstate"))
	must(t, os.RemoveAll(job.Dir))

	job = s.sibling("next")
	job.use(key)
	job.write("main.tf", config)
	s.fix(s.wantOpen(audit.ErroredState))
	job.wantNoChanges()
	s.wantAlarms()
}

func TestLocksThatWereIgnoredOrBroken(t *testing.T) {
	s := newProject(t)
	first, second := s.sibling("a/app"), s.sibling("b/app")
	first.use(key)
	second.use(key)
	first.apply(resources(1))
	first.apply(resources(2))
	s.run(binary, "snapshot", source)
	s.wantAlarms()
	first.apply(resources(3), "-lock=false")
	s.run(binary, "snapshot", source)
	s.run(binary, "accept", s.wantAlarms(audit.WriteWithoutLock)[0].ID, "--reason", "we know")

	finish := first.stall(resources(3))
	second.run(s.tool, "force-unlock", "-force", second.onlyLock().ID)
	second.apply(resources(4))
	finish()
	s.run(binary, "snapshot", source)
	s.wantOpen(audit.LockBroken)
}

// stall starts an apply of config and one more resource, and returns while that
// is being created.
func (s stack) stall(config []byte) (finish func()) {
	s.write("main.tf", append(config, `resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "touch started; while test ! -e go; do sleep 0.05; done" }
}`...))
	cmd := s.Command(s.t.Context(), s.tool, "apply", "-auto-approve")
	must(s.t, cmd.Start())
	s.run("sh", "-c", "while test ! -e started; do sleep 0.05; done")
	return func() {
		s.write("go", nil)
		_ = cmd.Wait() // The caller has made it fail.
	}
}

func TestLocksThatStay(t *testing.T) {
	s := newStack(t, "terraform", onMinIO)
	s.apply(resources(1))
	kill := s.holdLock()
	s.record()
	s.wantAlarms()
	kill()

	config := filepath.Join(t.TempDir(), "impatient.hcl")
	must(t, os.WriteFile(config, []byte(`stale_lock_after = "1s"`), 0o600))
	s.lab = s.with("TFBLACKBOX_CONFIG="+config, "TFBLACKBOX_ARCHIVE="+t.TempDir())
	time.Sleep(time.Second)
	s.record()
	f := s.wantAlarms(audit.LockStale)[0]
	backendtest.Equal(t, "holder", f.Evidence.Who, s.onlyLock().Who)
	s.fix(f)
	s.record()
	s.wantAlarms()

	must(t, s.server.Put(t.Context(), bucket, key+".tflock", []byte("not JSON")))
	s.record()
	s.fix(s.wantAlarms(audit.LockMalformed)[0])
	s.wantNoChanges()
	s.record()
	s.wantAlarms()
}

func TestARollbackByHandLeavesAStaleDigest(t *testing.T) {
	s := newStack(t, "terraform", withDynamoDB)
	s.apply(resources(1))
	old := s.content()
	s.apply(resources(2))
	s.record()
	s.wantAlarms()
	s.wantOpen(audit.LockingDeprecated)
	s.put(old)
	s.record()
	s.wantAlarms(audit.DigestMismatch, audit.SerialRegressed)
	s.run(binary, "restore", "@last-good", "--yes")
	s.wantNoChanges()
	s.record()
	s.wantAlarms()
}

func TestEncryptionThatIsTakenOff(t *testing.T) {
	encryption := fmt.Sprintf(`TF_ENCRYPTION=
key_provider "pbkdf2" "main" {
  passphrase = %q
  iterations = 200000
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
method "unencrypted" "none" {}
state {
  method = method.aes_gcm.main
  fallback { method = method.unencrypted.none }
}`, rand.Text())
	s := newStack(t, "tofu", onDisk)
	s.apply(resources(1))
	s.record()
	s.lab = s.with(encryption)
	s.apply(resources(2))
	s.record()
	s.wantAlarms()

	careless := s
	careless.lab = s.with(strings.NewReplacer("= method.aes_gcm.main", "= method.unencrypted.none", "= method.unencrypted.none", "= method.aes_gcm.main").Replace(encryption))
	careless.apply(resources(2), "-refresh-only")
	s.record()
	s.wantAlarms(audit.EncryptionRemoved)
	s.run(binary, "restore", "@last-good", "--yes")
	s.wantAlarms()
	s.wantNoChanges()
}

func TestBackendsThatAreNotWhatTheySeem(t *testing.T) {
	s := newProject(t)
	s.use(key)
	s.run(binary, "snapshot", ".", source)
	for _, rule := range []audit.Rule{audit.LockingDisabled, audit.BackendOverridden, audit.StateNotRecorded, audit.BucketUnversioned} {
		s.wantNo(rule)
	}

	must(t, s.server.MakeBucket(t.Context(), "plain"))
	app := s.sibling("app")
	app.lab = app.with("TF_DATA_DIR=" + filepath.Join(app.Dir, "data"))
	app.write("backend.tf", s3Backend(s.server, bucket, ""))
	app.run(s.tool, "init", "-backend-config=bucket=plain")
	s.run(binary, "snapshot", ".", source)
	for _, rule := range []audit.Rule{audit.LockingDisabled, audit.BackendOverridden, audit.StateNotRecorded} {
		s.wantOpen(rule)
	}
	app.exits(0, "s3://plain/"+key, binary, "status")

	app.apply(resources(1))
	s.run(binary, "snapshot", "s3://plain")
	s.wantNo(audit.StateNotRecorded)
	s.wantOpen(audit.BucketUnversioned)

	must(t, s.server.Delete(t.Context(), "plain", key))
	_, err := s.server.Client.DeleteBucket(t.Context(), &s3.DeleteBucketInput{Bucket: new("plain")})
	must(t, err)
	s.exits(1, "plain", binary, "snapshot", "s3://plain")
	s.wantOpen(audit.SourceUnreachable)
	s.run(binary, "restore", "s3://plain/"+key, "--to", source+"/rescued", "--yes", "--lock=false")
}

func TestCopiesBesideAWatchedStateChangeNothing(t *testing.T) {
	s := newProject(t)
	w := s.watch(".", source)
	s.use("")
	s.apply(resources(4))
	s.write("backup.tfstate", s.run(s.tool, "state", "pull"))
	s.awaitRecorded(w, s.read("backup.tfstate"))
	must(t, os.Remove(filepath.Join(s.Dir, "backup.tfstate")))

	s.migrate(key)
	s.run(s.tool, "state", "rm", "terraform_data.item")
	s.awaitRecorded(w, s.content())
	s.run(binary, "export", "@~1", "-o", "old.tfstate")
	must(t, w.Stop())
	s.run(binary, "snapshot", ".", source)
	s.wantAlarms(audit.ResourcesLost)
	backendtest.Equal(t, "states", len(report[statusReport](s.lab, "status").States), 4)
	local := report[logReport](s.lab, "log", "./terraform.tfstate").Snapshots
	backendtest.Equal(t, "the emptying is part of the apply", local[0].Format != "empty" || local[1].Intermediate, false)
}
