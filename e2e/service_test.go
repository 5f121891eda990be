package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// service is a lab whose watch runs as under systemd.
type service struct {
	lab

	etc     *backendtest.Dir
	manager *testlab.Manager
}

func newService(t *testing.T, programs ...string) service {
	l := newLab(t, programs...)
	manager, err := testlab.NewManager()
	must(t, err)
	t.Cleanup(func() { must(t, manager.Close()) })
	etc := backendtest.NewDir(t)
	etc.Put("credentials/tfblackbox.key", []byte(rand.Text()+rand.Text()))
	return service{l.with("TFBLACKBOX_CONFIG="+etc.Name("tfblackbox.hcl"), "CREDENTIALS_DIRECTORY="+etc.Name("credentials")), etc, manager}
}

func (s service) configure(format string, args ...any) {
	s.etc.Put("tfblackbox.hcl", fmt.Appendf(nil, "archive = \"archive\"\n"+format, args...))
}

// start returns once the service is ready.
func (s service) start() (w *testlab.Watch) {
	s.awaitReady(func() { w = s.with("NOTIFY_SOCKET=" + s.manager.Socket).watch("--service") })
	return w
}

func (s service) reload(w *testlab.Watch) {
	s.awaitReady(func() { must(s.t, syscall.Kill(w.PID(), syscall.SIGHUP)) })
}

func (s service) awaitReady(after func()) {
	before := s.manager.Count("READY=1")
	after()
	backendtest.Eventually(s.t, "readiness", func() bool { return s.manager.Count("READY=1") > before })
}

func TestServiceReloadsAndKeepsWhatWorks(t *testing.T) {
	s := newService(t)
	one, two := backendtest.NewDir(t), backendtest.NewDir(t)
	serial := 0
	records := func(w *testlab.Watch, dir *backendtest.Dir) {
		t.Helper()
		serial++
		dir.Put("terraform.tfstate", backendtest.State(serial))
		s.awaitRecorded(w, backendtest.State(serial))
	}

	s.configure("")
	s.exits(1, "there is nothing to watch", binary, "watch", "--service")
	s.configure("source %q {}", one.Name(""))
	w := s.start()
	records(w, one)
	s.exits(1, "another `tfblackbox watch` is using the archive", binary, "watch", "--service")

	for text, reason := range map[string]string{
		"source \"x\" {\n poll_interval = \"often\"\n}": "tfblackbox.hcl:3,",
		"":                                  "there is nothing to watch",
		"key_file = \"k\"\nsource \"x\" {}": "needs a restart",
		"passphrase_file = \"p\"\nsource \"x\" {}": "read the passphrase",
	} {
		s.configure("%s", text)
		s.reload(w)
		s.awaitLogged(w, "keeping the old configuration", "reason", reason)
		records(w, one)
	}
	backendtest.Equal(t, "refusals in the status", s.manager.Count("STATUS=Keeping the old configuration"), 4)

	s.configure("source %q {}", two.Name(""))
	s.reload(w)
	one.Put("dropped.tfstate", backendtest.State(100))
	records(w, two)

	two.Put("last.tfstate", backendtest.State(200))
	must(t, w.Stop())
	backendtest.Equal(t, "reloads", s.manager.Count("RELOADING=1"), 5)
	backendtest.Equal(t, "stops", s.manager.Count("STOPPING=1"), 1)
	backendtest.Equal(t, "the last write", string(s.run(binary, "export", "last.tfstate@latest")), string(backendtest.State(200)))
	backendtest.Equal(t, "states", len(report[statusReport](s.lab, "status").States), 3)

	// The credential is the key, and there is no other.
	s.with("CREDENTIALS_DIRECTORY=").exits(1, "archive/key is missing", binary, "status")
}

func TestUnitsPassSystemdsChecks(t *testing.T) {
	l := newLab(t, "systemd-analyze")
	l = l.with("XDG_RUNTIME_DIR=" + t.TempDir())
	// The units are checked as they are, but for where the binary lies.
	stage := func(pattern string) (staged []string) {
		units, err := filepath.Glob(pattern)
		must(t, err)
		dir := backendtest.NewDir(t)
		for _, unit := range units {
			text, err := os.ReadFile(unit)
			must(t, err)
			dir.Put(filepath.Base(unit), []byte(strings.ReplaceAll(string(text), "/usr/bin/tfblackbox", binary)))
			staged = append(staged, dir.Name(filepath.Base(unit)))
		}
		return staged
	}
	services := stage("../systemd/*.service")
	backendtest.Equal(t, "system services", len(services), 2)
	for scope, units := range map[string][]string{
		"--system": append(stage("../systemd/*.timer"), services...),
		"--user":   stage("../systemd/user/*.service"),
	} {
		// It exits 0 after a warning, such as for a misspelt setting.
		if code, out := l.try("systemd-analyze", append([]string{scope, "verify", "--man=no"}, units...)...); code != 0 || out != "" {
			t.Errorf("verify %s exited %d:\n%s", scope, code, out)
		}
	}
	for _, unit := range services {
		l.exits(0, "Overall exposure level", "systemd-analyze", "security", "--offline=true", "--threshold=25", unit)
	}
}

func TestOnlyTheServiceGivesUpItsSource(t *testing.T) {
	s := newService(t)
	kept := backendtest.NewDir(t)
	outages := func() int {
		return len(slices.DeleteFunc(s.findings(), func(f audit.Finding) bool { return f.Rule != audit.SourceUnreachable || f.Status != audit.Open }))
	}
	s.configure("source %q {}\nsource \"gone\" {}", kept.Name(""))
	w := s.start()
	backendtest.Eventually(t, "the outage", func() bool { return outages() == 1 })

	s.configure("source %q {}", kept.Name(""))
	s.run(binary, "snapshot")
	backendtest.Equal(t, "outages before the reload", outages(), 1)
	s.reload(w)
	backendtest.Eventually(t, "its end", func() bool { return outages() == 0 })
	must(t, w.Stop())
}
