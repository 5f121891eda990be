package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

var races = flag.Int("races", 8, "how often a restore races an apply, shared among four stacks")

// stranger returns another team's directory, with a local state.
func (s stack) stranger() stack {
	s.lab = s.aside()
	s.apply([]byte(`resource "terraform_data" "theirs" {}`))
	return s
}

var damages = []struct {
	name    string
	inflict func(stack)
}{
	{"state rm", func(s stack) { s.run(s.tool, "state", "rm", "terraform_data.item[1]") }},
	{"state push -force", func(s stack) {
		s.run(s.tool, "state", "push", "-force", filepath.Join(s.stranger().Dir, "terraform.tfstate"))
	}},
	{"-force-copy", func(s stack) {
		theirs := s.stranger()
		theirs.write("backend.tf", s.backend)
		theirs.run(s.tool, "init", "-migrate-state", "-force-copy")
	}},
	{"half a file", func(s stack) { s.put(s.content()[:len(s.content())/2]) }},
	{"zero bytes", func(s stack) { s.put(nil) }},
	{"deletion", stack.remove},
}

// survives checks that a restore undoes the damage, and revives no saved plan.
func (s stack) survives(name string, inflict func(stack)) {
	s.t.Log(name)
	good := s.record()
	s.run(s.tool, "plan", "-destroy", "-out=saved")
	inflict(s)
	s.exits(0, "Restored.", binary, "restore", good, "--yes")
	s.wantNoChanges()
	s.exits(1, "Saved plan is stale", s.tool, "apply", "saved")
}

func TestRestoreUndoesEachDamage(t *testing.T) {
	eachStack(t, func(s stack) {
		s.apply(resources(3))
		for _, damage := range damages {
			s.survives(damage.name, damage.inflict)
		}
		s.exits(0, "No locks are held", binary, "locks")
		s.run(binary, "verify")
	}, onDisk, onMinIO, withDynamoDB)
}

func TestRestoreOfAnEncryptedState(t *testing.T) {
	t.Parallel()
	for _, home := range []home{onDisk, onMinIO} {
		t.Run(string(home), func(t *testing.T) {
			s := newStack(t, "tofu", home, fmt.Sprintf(`TF_ENCRYPTION=
key_provider "pbkdf2" "main" {
  passphrase = %q
  iterations = 200000
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
state { method = method.aes_gcm.main }`, rand.Text()))
			s.apply(resources(3))
			first, sealed := s.record(), s.content()
			for _, damage := range damages {
				if damage.name != "state push -force" { // OpenTofu pushes no ciphertext.
					s.survives(damage.name, damage.inflict)
					backendtest.Equal(t, "is encrypted", gjson.GetBytes(s.content(), "encrypted_data").Exists(), true)
				}
			}
			keyless := s.with("TF_ENCRYPTION=")
			keyless.exits(3, "--exact", binary, "restore", first, "--yes")
			keyless.run(binary, "restore", first, "--yes", "--exact")
			backendtest.Equal(t, "content", s.content(), sealed)
			s.wantNoChanges()
		})
	}
}

func TestRestoreMendsAStaleDigest(t *testing.T) {
	s := newStack(t, "terraform", withDynamoDB)
	s.apply(resources(1))
	first, old := s.record(), s.content()
	s.apply(resources(2))
	second := s.record()
	s.put(old)
	s.exits(1, "does not have the expected content", s.tool, "plan")

	elsewhere := s.aside()
	elsewhere.exits(3, "--dynamodb-table", binary, "restore", second, "--yes")
	elsewhere.run(binary, "restore", second, "--yes", "--dynamodb-table", table)
	s.wantNoChanges()

	// The undo names no directory, so it has to carry what that said about locking.
	undo := report[struct{ Undo string }](elsewhere, "restore", first, "--to", s.Dir, "--yes").Undo
	s.exits(2, "1 to add", s.tool, "plan", "-detailed-exitcode")
	elsewhere.run(binary, append(strings.Fields(undo)[1:], "--yes")...)
	s.wantNoChanges()
}

func TestRestoreAcrossARealMigration(t *testing.T) {
	eachStack(t, func(s stack) {
		before := s
		before.lab = s.aside()
		before.apply(resources(3))
		good := before.record()
		before.write("backend.tf", s.backend)
		before.run(s.tool, "init", "-migrate-state", "-force-copy")
		lineage := gjson.GetBytes(s.content(), "lineage").Str
		before.record() // Once it is emptied, only its history shows the migration.
		before.run(s.tool, "state", "rm", "terraform_data.item")

		before.run(binary, "restore", good, "--to", ".", "--yes")
		before.wantNoChanges()
		backendtest.Equal(s.t, "lineage", gjson.GetBytes(s.content(), "lineage").Str, lineage)
	}, onMinIO)
}

func TestRestoreOfLostResourcesKeepsLaterWork(t *testing.T) {
	eachStack(t, func(s stack) {
		s.apply(resources(10))
		good := s.record()
		s.run(s.tool, "state", "rm", "terraform_data.item[2]", "terraform_data.item[5]", "terraform_data.item[9]")
		s.write("later.tf", []byte(`resource "terraform_data" "later" {}`))
		s.apply(resources(10), "-target=terraform_data.later")
		s.run(binary, "restore", good, "--target", "terraform_data.item", "--yes")
		s.wantNoChanges()
	}, onDisk)
}

func TestRestoreAfterTheBucketIsDeleted(t *testing.T) {
	s := newStack(t, "terraform", onMinIO)
	s.apply(resources(3))
	good := s.record()
	versions, err := s.server.Client.ListObjectVersions(t.Context(), &s3.ListObjectVersionsInput{Bucket: new(bucket)})
	must(t, err)
	for _, marker := range versions.DeleteMarkers {
		versions.Versions = append(versions.Versions, types.ObjectVersion{Key: marker.Key, VersionId: marker.VersionId})
	}
	for _, v := range versions.Versions {
		_, err := s.server.Client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: new(bucket), Key: v.Key, VersionId: v.VersionId})
		must(t, err)
	}
	_, err = s.server.Client.DeleteBucket(t.Context(), &s3.DeleteBucketInput{Bucket: new(bucket)})
	must(t, err)
	s.exits(1, "--to restores elsewhere", binary, "restore", good, "--yes")

	must(t, s.server.MakeBucket(t.Context(), "spare"))
	s.exits(3, "--use-lockfile", binary, "restore", good, "--yes", "--to", "s3://spare/"+key)
	s.run(binary, "restore", good, "--yes", "--to", "s3://spare/"+key, "--use-lockfile")
	s.write("backend.tf", s3Backend(s.server, "spare", lockfile))
	s.run(s.tool, "init", "-reconfigure")
	s.wantNoChanges()
}

func TestRestoreKeepsTagsAndEncryption(t *testing.T) {
	s := newStack(t, "terraform", onMinIO, "MINIO_KMS_SECRET_KEY=lab:"+base64.StdEncoding.EncodeToString([]byte((rand.Text() + rand.Text())[:32])))
	client := s.server.Client
	settings := func() string {
		head, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new(bucket), Key: new(key)})
		must(t, err)
		tagging, err := client.GetObjectTagging(t.Context(), &s3.GetObjectTaggingInput{Bucket: new(bucket), Key: new(key)})
		must(t, err)
		tags := map[string]string{}
		for _, tag := range tagging.TagSet {
			tags[*tag.Key] = *tag.Value
		}
		return fmt.Sprintln(head.ServerSideEncryption, aws.ToString(head.SSEKMSKeyId), tags, head.Metadata)
	}
	for encryption, keyID := range map[types.ServerSideEncryption]*string{types.ServerSideEncryptionAes256: nil, types.ServerSideEncryptionAwsKms: new("lab")} {
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: new(bucket), Key: new(key), Body: strings.NewReader(string(backendtest.State(1))), Metadata: map[string]string{"owner": "ann"},
			Tagging: new("team=core%20infra&tier=a%2Bb"), ServerSideEncryption: encryption, SSEKMSKeyId: keyID,
		})
		must(t, err)
		want, good := settings(), s.record()
		if !strings.HasPrefix(want, string(encryption)) || !strings.Contains(want, "team:core infra") {
			t.Fatalf("the server shows only %s", want)
		}
		s.run(binary, "restore", good, "--yes")
		backendtest.Equal(t, "settings", settings(), want)
		s.remove()
		s.run(binary, "restore", good, "--yes")
		backendtest.Equal(t, "settings after a deletion", settings(), want)
	}
}

func TestRunbookPoliciesSuffice(t *testing.T) {
	s := newStack(t, "terraform", onMinIO)
	runbook, err := os.ReadFile("../docs/runbook.md")
	must(t, err)
	policies := regexp.MustCompile("(?s)```json\n(.*?)```").FindAllSubmatch(runbook, -1)
	under := func(policy []byte) stack {
		client := sts.New(sts.Options{BaseEndpoint: &s.server.Endpoint, Region: testlab.Region, Credentials: s.server.Client.Options().Credentials})
		role, err := client.AssumeRole(t.Context(), &sts.AssumeRoleInput{
			RoleArn: new("arn:aws:iam::111122223333:role/test"), RoleSessionName: new("test"), Policy: new(strings.ReplaceAll(string(policy), "BUCKET", bucket)),
		})
		must(t, err)
		c, limited := role.Credentials, s
		limited.lab = s.with("AWS_ACCESS_KEY_ID="+*c.AccessKeyId, "AWS_SECRET_ACCESS_KEY="+*c.SecretAccessKey, "AWS_SESSION_TOKEN="+*c.SessionToken)
		return limited
	}
	watcher, restorer := under(policies[0][1]), under(policies[1][1])
	s.apply(resources(2))
	good := watcher.record()
	s.remove()
	watcher.exits(1, "was not written", binary, "restore", good, "--yes")
	restorer.run(binary, "restore", good, "--yes")
	s.wantNoChanges()
}

// An apply and a restore each change a resource of their own, so the state shows
// whether either write was lost.
func TestRacesWithAnApplyLoseNoWrite(t *testing.T) {
	rounds := *races / 4
	config := func(applied int, restored string) []byte {
		return fmt.Appendf(nil, "resource \"terraform_data\" \"applied\" { input = \"%d\" }\nresource \"terraform_data\" \"restored\" { input = %q }\n", applied, restored)
	}
	eachStack(t, func(s stack) {
		snapshots, other := map[string]string{}, map[string]string{"a": "b", "b": "a"}
		var span time.Duration
		for _, value := range []string{"a", "b"} {
			start := time.Now()
			s.apply(config(-1, value))
			span, snapshots[value] = time.Since(start), s.record()
		}
		applied, restored, outcomes := "-1", "b", map[string]int{}
		for round := range rounds {
			s.write("main.tf", config(round, ""))
			patience := "-lock-timeout=" + []string{"0s", "1m"}[round%2]
			delay := span * time.Duration(round+1) / time.Duration(rounds+1)
			var applyCode int
			var applyOut string
			var apply sync.WaitGroup
			apply.Go(func() {
				start := time.Now()
				applyCode, applyOut = s.try(s.tool, "apply", "-auto-approve", "-target=terraform_data.applied", patience)
				span = min(span*2, time.Since(start))
			})
			// Any order must pass. The delay only spreads the restores over the apply.
			time.Sleep(delay)
			code, out := s.try(binary, "restore", snapshots[other[restored]], "--target=terraform_data.restored", "--yes", "-"+patience)
			apply.Wait()

			if code != 0 && (code != 3 || applyCode != 0) {
				s.t.Fatalf("round %d: the restore exited %d and the apply %d:\n%s\n%s", round, code, applyCode, out, applyOut)
			}
			if applyCode == 0 {
				applied = fmt.Sprint(round)
			}
			if code == 0 {
				restored = other[restored]
			}
			input := func(name string) string {
				return gjson.GetBytes(s.content(), `resources.#(name=="`+name+`").instances.0.attributes.input.value`).Str
			}
			if input("applied") != applied || input("restored") != restored {
				s.t.Fatalf("round %d: got %s and %s, want %s and %s:\n%s\n%s", round, input("applied"), input("restored"), applied, restored, out, applyOut)
			}
			outcomes[fmt.Sprintf("apply %d, restore %d", applyCode, code)]++
		}
		s.t.Logf("exit codes: %v", outcomes)
		s.exits(0, "No locks are held", binary, "locks")
	}, onDisk, onMinIO)
}
