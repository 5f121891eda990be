// Package e2e tests the built binary beside real tools and servers. A test is
// skipped if a program that it needs is not on PATH.
package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

var binary string

func TestMain(m *testing.M) {
	// Under nohup or in the background these are ignored, and our children would inherit that.
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	dir, err := os.MkdirTemp("", "e2e")
	if err == nil {
		binary, err = testlab.Build(context.Background(), dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

var must = backendtest.Must

// lab is an empty working directory, with its own home and archive beside it.
type lab struct {
	testlab.Lab

	t *testing.T
}

func newLab(t *testing.T, programs ...string) lab {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not on PATH", program)
		}
	}
	t.Parallel()
	home := backendtest.NewDir(t)
	// An empty configuration, so that the machine's own is not read.
	home.Put("empty.hcl", nil)
	l := lab{testlab.New(binary, home.Name("")).With("TFBLACKBOX_CONFIG=" + home.Name("empty.hcl")), t}
	l.Dir = backendtest.NewDir(t).Name("")
	return l
}

func (l lab) with(env ...string) lab { return lab{l.With(env...), l.t} }

// aside returns the lab in another directory, which no test watches.
func (l lab) aside() lab {
	l.Dir = l.t.TempDir()
	return l
}

func (l lab) write(name string, content []byte) {
	must(l.t, os.WriteFile(filepath.Join(l.Dir, name), content, 0o600))
}

func (l lab) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(l.Dir, name))
	must(l.t, err)
	return content
}

// run runs a program that must succeed, and returns its output.
func (l lab) run(program string, args ...string) []byte {
	l.t.Helper()
	out, err := testlab.Output(l.Command(l.t.Context(), program, args...))
	must(l.t, err)
	return out
}

// try runs a program, and returns its exit code and all that it printed.
func (l lab) try(program string, args ...string) (code int, output string) {
	cmd := l.Command(l.t.Context(), program, args...)
	out, _ := cmd.CombinedOutput() // The code tells, and is -1 if it never ran.
	return cmd.ProcessState.ExitCode(), string(out)
}

// exits runs a program that must end with this code, having printed text.
func (l lab) exits(want int, text, program string, args ...string) {
	l.t.Helper()
	if code, out := l.try(program, args...); code != want || !strings.Contains(out, text) {
		l.t.Fatalf("%s %q exited %d, want %d and %q:\n%s", filepath.Base(program), args, code, want, text, out)
	}
}

func (l lab) watch(args ...string) *testlab.Watch {
	l.t.Helper()
	w, err := l.StartWatch(l.t.Context(), args...)
	must(l.t, err)
	l.t.Cleanup(func() { must(l.t, w.Kill()) })
	return w
}

func (l lab) awaitRecorded(w *testlab.Watch, state []byte) {
	l.t.Helper()
	_, err := w.AwaitRecorded(l.t.Context(), state)
	must(l.t, err)
}

const bucket = "states"

// minio starts a MinIO that has the versioned bucket.
func (l lab) minio() *testlab.Server {
	server := l.keep(l.aside().StartMinIO(l.t.Context()))
	must(l.t, server.MakeVersionedBucket(l.t.Context(), bucket))
	return server
}

// keep has a server that was just started run until the test ends.
func (l lab) keep(server *testlab.Server, err error) *testlab.Server {
	must(l.t, err)
	l.t.Cleanup(func() { must(l.t, server.Kill()) })
	return server
}

// report runs a tfblackbox command with --json.
func report[T any](l lab, args ...string) (result T) {
	l.t.Helper()
	must(l.t, json.Unmarshal(l.run(binary, append(args, "--json")...), &result))
	return result
}

type logReport struct {
	Snapshots []struct { // newest first
		ID, SHA256, Format string
		Serial             int
		Intermediate       bool
		Lock               struct{ ID, Who, Operation string }
	}
	Gaps []struct {
		First int `json:"first_serial"`
		Last  int `json:"last_serial"`
	}
}

func (r logReport) wantRisingSerials(t *testing.T) {
	t.Helper()
	for i, older := range r.Snapshots[1:] {
		if newer := r.Snapshots[i]; older.Serial >= newer.Serial {
			t.Errorf("serial %d is followed by %d", older.Serial, newer.Serial)
		}
	}
}

type statusReport struct {
	States  []struct{ Name string }
	Sources []struct {
		Problems []struct{ Kind, Subject string }
	}
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
