package daemon_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/alert"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// serve runs a Service on the rig's archive. adjust completes its Daemon.
func serve(t *testing.T, rig *capturetest.Rig, health *daemon.Health, adjust func(*daemon.Daemon), backends ...backend.Backend) (stop func()) {
	var setup daemon.Setup
	setup.Start = func(ctx context.Context) (*daemon.Daemon, error) {
		d := &daemon.Daemon{Log: rig.Log, Auditor: &audit.Auditor{Archive: rig.Archive}}
		d.Recorder = capture.NewRecorder(ctx, rig.Archive, capture.Options{MaxSize: capturetest.MaxSize, Log: rig.Log})
		for _, b := range backends {
			source, err := d.Recorder.Source(ctx, b)
			if err != nil {
				return nil, err
			}
			d.Watches = append(d.Watches, daemon.Watch{Source: source, PollInterval: never})
		}
		adjust(d)
		return d, nil
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := (&daemon.Service{Log: rig.Log, Health: health}).Run(ctx, setup); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestWatchdogIsFedOnlyWhileVersionsCanBeStored(t *testing.T) {
	manager, err := testlab.NewManager()
	bt.Must(t, err)
	defer manager.Close()
	t.Setenv("NOTIFY_SOCKET", manager.Socket)
	t.Setenv("WATCHDOG_USEC", "30000")
	beats := func() int { return manager.Count("WATCHDOG=1") }

	rig := capturetest.New(t)
	defer serve(t, rig, daemon.NewHealth("test"), func(*daemon.Daemon) {}, bt.NewDir(t).Backend(""))()
	bt.Eventually(t, "some beats", func() bool { return beats() > 2 })

	var during int
	bt.Must(t, rig.Archive.Write(t.Context(), func(*snapshot.Tx) error {
		before := beats()
		time.Sleep(300 * time.Millisecond) // thirty beats
		if during = beats(); during > before+1 {
			t.Errorf("%d beats came while nothing could be written", during-before)
		}
		return nil
	}))
	bt.Eventually(t, "beats again", func() bool { return beats() > during+2 })
}

// lastMirror notes what the archive holds when it is told to stop.
type lastMirror struct{ stopped func() }

func (m lastMirror) Run(ctx context.Context) {
	<-ctx.Done()
	m.stopped()
}

func (lastMirror) Lag(context.Context) (time.Duration, error) { return 90 * time.Second, nil }

func TestMirrorOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	dir, rig, ready := bt.NewDir(t), capturetest.New(t), make(chan struct{})
	var story string
	stop := serve(t, rig, daemon.NewHealth("test"), func(d *daemon.Daemon) {
		d.Mirror = lastMirror{func() { story = rig.Story(dir.Name(key)) }}
		close(ready)
	}, newSilent(dir))
	<-ready
	dir.Put(key, bt.State(1))
	stop()
	bt.Equal(t, "what the mirror could push", story, "1")
}

func TestExampleRulesUseMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	rig, health := capturetest.New(t), daemon.NewHealth("test")
	serve(t, rig, health, func(d *daemon.Daemon) {
		d.Alerter = alert.New(d.Auditor, rig.Log, alert.Webhook{Name: "unused"})
		d.Mirror = lastMirror{func() {}}
	}, bt.NewDir(t).Backend(""))
	var page string
	bt.Eventually(t, "the mirror's lag", func() bool {
		reply := httptest.NewRecorder()
		health.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		page = reply.Body.String()
		return strings.Contains(page, "\ntfblackbox_mirror_lag_seconds 90\n")
	})
	rules, err := os.ReadFile("../systemd/prometheus-rules.yml")
	bt.Must(t, err)
	for _, name := range regexp.MustCompile(`tfblackbox_\w+`).FindAllString(string(rules), -1) {
		if !strings.Contains(page, "\n"+name) {
			t.Errorf("%s is not served", name)
		}
	}
}

func TestRootLeavesTheServiceItsFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	t.Parallel()
	const service = 65534
	dir := t.TempDir()
	bt.Must(t, os.Chown(dir, service, service))
	capturetest.Open(t, dir, 1).Flush()
	release, err := daemon.Claim(t.Context(), dir)
	bt.Must(t, err)
	bt.Must(t, release())

	files, err := os.ReadDir(dir)
	bt.Must(t, err)
	var names []string
	for _, file := range files {
		var stat syscall.Stat_t
		if bt.Must(t, syscall.Stat(filepath.Join(dir, file.Name()), &stat)); stat.Uid == service {
			names = append(names, file.Name())
		}
	}
	bt.Equal(t, "the service's files", strings.Join(names, " "), "archive.db archive.db-shm archive.db-wal key watch.lock")
	bt.Equal(t, "files", len(files), len(names))
}

func TestWhatTheDrainFindsIsAudited(t *testing.T) {
	t.Parallel()
	var told atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte(audit.SerialRegressed)) {
			told.Store(true)
		}
	}))
	defer hook.Close()
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(key, bt.State(2))
	dir.Put("test.hcl", fmt.Appendf(nil, "webhook \"test\" {\n url = %q\n format = \"slack\"\n}", hook.URL))
	settings, err := config.Load(dir.Name("test.hcl"))
	bt.Must(t, err)
	webhooks, err := alert.Open(settings.Webhooks)
	bt.Must(t, err)
	stop := serve(t, rig, daemon.NewHealth("test"), func(d *daemon.Daemon) { d.Alerter = alert.New(d.Auditor, rig.Log, webhooks...) }, newSilent(dir))
	rig.AwaitStory(dir.Name(key), "2")
	time.Sleep(20 * time.Millisecond) // File dates are coarse.
	dir.Put(key, bt.State(1))
	stop()
	bt.Equal(t, "told", told.Load(), true)
}
