package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// home is a way to keep and lock a state.
type home string

const (
	onDisk       home = "local"
	onMinIO      home = "minio"
	withDynamoDB home = "dynamodb" // on MinIO, with no lock object
)

const table = "locks"

// stack is an initialised working directory.
type stack struct {
	lab

	tool    string
	backend []byte          // its backend block
	server  *testlab.Server // nil on disk
	dynamo  *testlab.Server // nil without a table
}

func newStack(t *testing.T, tool string, at home, env ...string) stack {
	programs := map[home][]string{onMinIO: {"minio"}, withDynamoDB: {"minio", "moto_server"}}
	s := stack{lab: newLab(t, append(programs[at], tool)...).with(env...).with("TF_CLI_ARGS=-no-color"), tool: tool}
	s.backend = fmt.Appendf(nil, "terraform {\n  backend \"local\" {\n    path = %q\n  }\n}\n", s.file())
	if at != onDisk {
		s.server = s.minio()
		s.lab, s.backend = s.with(s.server.Env()...), s3Backend(s.server, bucket, lockfile)
	}
	if at == withDynamoDB {
		s.dynamo = s.keep(s.aside().StartDynamoDB(t.Context(), table))
		s.lab = s.with("AWS_ENDPOINT_URL_DYNAMODB=" + s.dynamo.Endpoint)
		s.backend = s3Backend(s.server, bucket, fmt.Sprintf("dynamodb_table = %q", table))
	}
	s.write("backend.tf", s.backend)
	s.run(tool, "init")
	return s
}

// eachStack runs a test with both tools in each of the homes.
func eachStack(t *testing.T, test func(stack), homes ...home) {
	t.Parallel()
	for _, tool := range []string{"terraform", "tofu"} {
		for _, home := range homes {
			t.Run(tool+"/"+string(home), func(t *testing.T) { test(newStack(t, tool, home)) })
		}
	}
}

func (s stack) file() string { return filepath.Join(s.Dir, "app.tfstate") }

func (s stack) apply(config []byte, args ...string) {
	s.t.Helper()
	s.write("main.tf", config)
	s.run(s.tool, append([]string{"apply", "-auto-approve"}, args...)...)
}

// record returns the id of the current version.
func (s stack) record() string {
	s.t.Helper()
	s.run(binary, "snapshot", ".")
	return report[logReport](s.lab, "log").Snapshots[0].ID
}

func (s stack) wantNoChanges() {
	s.t.Helper()
	s.exits(0, "No changes", s.tool, "plan", "-detailed-exitcode")
}

// content, put and remove go round the tool, its lock and its digest.
func (s stack) content() []byte {
	if s.server == nil {
		return s.read(filepath.Base(s.file()))
	}
	object, err := s.server.Client.GetObject(s.t.Context(), &s3.GetObjectInput{Bucket: new(bucket), Key: new(key)})
	must(s.t, err)
	defer object.Body.Close()
	content, err := io.ReadAll(object.Body)
	must(s.t, err)
	return content
}

func (s stack) put(content []byte) {
	if s.server == nil {
		s.write(filepath.Base(s.file()), content)
	} else {
		must(s.t, s.server.Put(s.t.Context(), bucket, key, content))
	}
}

func (s stack) remove() {
	if s.server == nil {
		must(s.t, os.Remove(s.file()))
	} else {
		must(s.t, s.server.Delete(s.t.Context(), bucket, key))
	}
}
