package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

func (l lab) wrapped(args ...string) *exec.Cmd {
	return l.Command(l.t.Context(), binary, append([]string{"run", "--"}, args...)...)
}

// wrap runs a command that must succeed, and about which `run` has nothing to say.
func (l lab) wrap(args ...string) {
	l.t.Helper()
	if out, err := l.wrapped(args...).CombinedOutput(); err != nil || bytes.Contains(out, []byte("tfblackbox:")) {
		l.t.Fatalf("run %q: %v\n%s", args, err, out)
	}
}

// as returns the lab as a CI job that actor started.
func (l lab) as(actor string) lab {
	return l.with("GITLAB_CI=true", "GITLAB_USER_LOGIN="+actor, "CI_JOB_URL=https://ci.example/"+actor)
}

// in returns the lab in a directory below its own.
func (l lab) in(dir string) lab {
	l.Dir = filepath.Join(l.Dir, dir)
	must(l.t, os.MkdirAll(l.Dir, 0o750))
	return l
}

func (l lab) exists(name string) bool {
	_, err := os.Stat(filepath.Join(l.Dir, name))
	return err == nil
}

type jobLog struct {
	Snapshots []struct { // newest first
		ID           string
		Instances    int
		Intermediate bool
		Job          struct{ Command, Commit, Actor, URL string }
	}
}

// wantRuns checks what each run left in a state, oldest first, as "instances actor".
func (l lab) wantRuns(state string, want ...string) {
	l.t.Helper()
	var got []string
	for _, s := range slices.Backward(report[jobLog](l, "log", state).Snapshots) {
		if !s.Intermediate {
			got = append(got, strings.TrimSpace(fmt.Sprint(s.Instances, " ", s.Job.Actor)))
		}
	}
	// A quick command can let go of its lock unseen, and is then several runs.
	if got = slices.Compact(got); !slices.Equal(got, want) {
		l.t.Errorf("%s has runs %q, want %q:\n%s", state, got, want, l.run(binary, "log", "--all", state))
	}
}

func TestRunFollowsAStateFromDiskIntoABucket(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			l := newLab(t, tool, "minio")
			server := l.minio()
			// Only the directory names the endpoint.
			const elsewhere = "http://127.0.0.1:1"
			l = l.with(server.Env()...).with("AWS_ENDPOINT_URL="+elsewhere, "AWS_ENDPOINT_URL_S3="+elsewhere, "TF_DATA_DIR="+t.TempDir())
			app := l.in("app")
			tf := func(l lab, args ...string) { l.wrap(append([]string{tool, "-chdir=app"}, args...)...) }

			app.write("main.tf", resources(1))
			tf(l.as("first"), "apply", "-auto-approve")
			app.write("backend.tf", s3Backend(server, bucket, lockfile))
			tf(l.as("mover"), "init", "-migrate-state", "-force-copy")
			app.write("main.tf", resources(3))
			app.run(tool, "apply", "-auto-approve")
			tf(l.as("reader"), "plan", "-destroy", "-out="+filepath.Join(l.Dir, "plan"))
			tf(l.as("destroyer"), "apply", filepath.Join(l.Dir, "plan"))
			l.wantRuns(keyState, "1 first", "1 mover", "3", "0 destroyer")

			app.run(tool, "workspace", "new", "blue")
			app.run(tool, "workspace", "select", "default")
			blue := l.with("TF_WORKSPACE=blue")
			tf(blue.as("second"), "apply", "-auto-approve")
			tf(blue.as("destroyer"), "destroy", "-auto-approve")
			l.wantRuns("env:/blue", "0", "3 second", "0 destroyer")
			l.wantAlarms()
		})
	}
}

// stateServer is an http backend.
type stateServer struct {
	mu     sync.Mutex
	states map[string][]byte
	refuse bool
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state := s.states[r.URL.Path]; {
	case r.Method == http.MethodPost && s.refuse:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPost:
		s.states[r.URL.Path], _ = io.ReadAll(r.Body) // A cut state fails the test later.
	case state == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(state)
	}
}

func serveStates(t *testing.T) (*stateServer, string) {
	states := &stateServer{states: map[string][]byte{}}
	server := httptest.NewServer(states)
	t.Cleanup(server.Close)
	return states, server.URL
}

const httpBackend = "terraform {\n  backend \"http\" {}\n}\n"

func TestRunPullsOtherBackends(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			l := newLab(t, tool)
			states, url := serveStates(t)
			l = l.with("TF_HTTP_ADDRESS=" + url + "/prod")
			apply := func(l lab, n int) {
				l.write("main.tf", resources(n))
				l.wrap(tool, "apply", "-auto-approve")
			}
			apply(l.as("first"), 1)
			l.write("backend.tf", []byte(httpBackend))
			l.as("mover").wrap(tool, "init", "-migrate-state", "-force-copy")
			apply(l.as("second"), 2)
			apply(l.as("idle"), 2)
			l.wantRuns(".", "1 first", "1 mover", "2 second")

			// The same directory, for another environment that has no state yet.
			staging := l.with("TF_HTTP_ADDRESS=" + url + "/staging")
			apply(staging.as("third"), 4)
			staging.as("destroyer").wrap(tool, "destroy", "-auto-approve")
			l.wantRuns(url+"/staging", "4 third", "0 destroyer")
			l.wantAlarms()

			states.mu.Lock()
			states.refuse = true
			states.mu.Unlock()
			l.write("main.tf", resources(3))
			l.as("unlucky").exits(1, "tfblackbox: rescued", binary, "run", "--", tool, "apply", "-auto-approve")
			l.wantRuns("errored.tfstate", "3 unlucky")
			if !bytes.Equal(l.run(binary, "export", "errored.tfstate"), l.read("errored.tfstate")) {
				t.Error("errored.tfstate was not recorded as it is")
			}
		})
	}
}

func TestRunTerragrunt(t *testing.T) {
	l := newLab(t, "terragrunt", "terraform", "minio").with("TG_TF_PATH=terraform", "TG_NON_INTERACTIVE=true")
	server := l.minio()
	_, url := serveStates(t)
	l = l.with(server.Env()...).with("TF_HTTP_ADDRESS=" + url + "/unit")
	units := map[string][]byte{"disk": nil, "bucket": s3Backend(server, bucket, lockfile), "pulled": []byte(httpBackend)}
	for name, backend := range units {
		unit := l.in("live/" + name)
		unit.write("terragrunt.hcl", nil)
		// Long enough for the backend to be pulled between init and the write.
		unit.write("main.tf", slices.Concat(backend, provisioned("sleep 3")))
	}
	l.as("all").wrap("terragrunt", "run", "--all", "--working-dir", "live", "--", "apply")

	// In a new checkout, the backend is known only once Terragrunt has run init.
	must(t, os.RemoveAll(filepath.Join(l.Dir, "live/bucket/.terragrunt-cache")))
	fresh := l.with("TFBLACKBOX_ARCHIVE=" + t.TempDir())
	fresh.in("live/bucket").as("one").wrap("terragrunt", "destroy", "-auto-approve")

	for _, state := range []string{"live/disk", keyState, url + "/unit"} {
		l.wantRuns(state, "1 all")
	}
	fresh.wantRuns(keyState, "1", "0 one")
	l.wantAlarms()
	fresh.wantAlarms()
}

// provisioned is a resource that runs a script when it is created.
func provisioned(script string) []byte {
	return fmt.Appendf(nil, "resource \"terraform_data\" \"slow\" {\n  provisioner \"local-exec\" {\n    command = %q\n  }\n}\n", script)
}

// Terminals and some runners signal the whole group; others signal one process.
func TestRunPassesEachSignalOnce(t *testing.T) {
	l := newLab(t)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		l := l.aside()
		cmd := l.wrapped("sh", "-c", fmt.Sprintf("ulimit -c 0; trap 'echo >>heard' %d; : >heard; until [ -e stop ]; do sleep 0.02; done; exit 5", sig))
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		must(t, cmd.Start())
		backendtest.Eventually(t, "the command", func() bool { return l.exists("heard") })
		for i, target := range []int{-cmd.Process.Pid, cmd.Process.Pid, -cmd.Process.Pid} {
			must(t, syscall.Kill(target, sig))
			backendtest.Eventually(t, sig.String(), func() bool { return len(l.read("heard")) > i })
			time.Sleep(400 * time.Millisecond) // for an echo, if there is to be one
		}
		l.write("stop", nil)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 5 || len(l.read("heard")) != 3 {
			t.Errorf("three of %q arrived as %d, and the command ended with %v", sig, len(l.read("heard")), err)
		}
	}
	l.exits(0, "survived", "nohup", binary, "run", "--", "sh", "-c", "kill -HUP $$; echo survived")
}

func TestRunRecordsACancelledApply(t *testing.T) {
	cancels := map[string]func(lab) (*exec.Cmd, func() error){
		"Ctrl-C at a terminal": func(l lab) (*exec.Cmd, func() error) {
			cmd := l.Command(l.t.Context(), "script", "-qec", "exec "+binary+" run -- tofu apply -no-color", os.DevNull)
			keys, err := cmd.StdinPipe()
			must(l.t, err)
			_, err = io.WriteString(keys, "yes\n")
			must(l.t, err)
			return cmd, func() error { _, err := io.WriteString(keys, "\x03"); return err }
		},
		"SIGTERM from a runner": func(l lab) (*exec.Cmd, func() error) {
			cmd := l.wrapped("tofu", "apply", "-no-color", "-auto-approve")
			return cmd, func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		},
	}
	for name, prepare := range cancels {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, "tofu", "script").as("impatient")
			l.write("main.tf", provisioned("touch begun; exec sleep 60"))
			cmd, cancel := prepare(l)
			var out bytes.Buffer
			cmd.Stdout, cmd.Stderr = &out, &out
			must(t, cmd.Start())
			backendtest.Eventually(t, "the apply", func() bool { return l.exists("begun") })
			must(t, cancel())
			err := cmd.Wait()
			if text := out.String(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(text, "Gracefully shutting down") || strings.Contains(text, "Two interrupts") {
				t.Fatalf("ended with %v:\n%s", err, text)
			}
			l.wantRuns(".", "1 impatient")
		})
	}
}

func TestRunsShareAnArchiveWithADaemon(t *testing.T) {
	l := newLab(t, "terraform")
	w := l.watch()
	actors := []string{"a", "b", "c", "d"}
	var runs sync.WaitGroup
	for _, actor := range actors {
		job := l.in(actor).as(actor)
		job.write("main.tf", resources(5))
		runs.Go(func() {
			for _, verb := range []string{"apply", "destroy"} {
				if out, err := job.wrapped("terraform", verb, "-auto-approve").CombinedOutput(); err != nil || bytes.Contains(out, []byte("tfblackbox:")) {
					t.Errorf("%s: %v\n%s", verb, err, out)
				}
			}
		})
	}
	runs.Wait()
	for _, actor := range actors {
		l.wantRuns(actor, "5 "+actor, "0 "+actor)
	}
	l.wantAlarms()
	must(t, w.Stop())
	if i := slices.IndexFunc(w.Events(), func(e testlab.Event) bool { return e.Attrs["rule"] == "resources-lost" }); i >= 0 {
		t.Errorf("the daemon raised %v", w.Events()[i].Attrs)
	}
	l.run(binary, "verify")
}

func TestRunAsksGitAndRunsNothingOfTheRepository(t *testing.T) {
	l := newLab(t, "git", "terraform")
	l.write("main.tf", resources(1))
	for _, args := range []string{"init", "config user.email dev@example.com", "config user.name dev", "add .", "commit -m first"} {
		l.run("git", strings.Fields(args)...)
	}
	commit := strings.TrimSpace(string(l.run("git", "rev-parse", "HEAD")))
	for _, setting := range []string{"core.fsmonitor", "core.pager", "pager.config", "pager.rev-parse"} {
		l.run("git", "config", setting, "touch ran")
	}
	l.wrap("terraform", "apply", "-auto-approve")
	if job := report[jobLog](l, "log").Snapshots[0].Job; job.Commit != commit || job.Actor != "dev@example.com" || l.exists("ran") {
		t.Errorf("got job %+v, want commit %s; the repository's command ran: %t", job, commit, l.exists("ran"))
	}
}

func TestRunOutlastsASilentBucket(t *testing.T) {
	l := newLab(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	l.in(".terraform").write("terraform.tfstate", []byte(`{"version": 3, "backend": {"type": "s3", "config": {"bucket": "states", "key": "app"}}}`))
	l.with((&testlab.Server{Endpoint: silent.URL}).Env()...).exits(4, "s3://states/app was not recorded: it did not finish in time",
		binary, "run", "--timeout=1s", "--", "sh", "-c", "exit 4")
}
