package daemon_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/daemon"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
)

func TestPusherCatchesUpAfterAnOutage(t *testing.T) {
	t.Parallel()
	identity, err := age.GenerateHybridIdentity()
	bt.Must(t, err)
	settings := config.Mirror{URL: filepath.Join(t.TempDir(), "mirror"), Recipients: []string{identity.Recipient().String()}}
	bt.Must(t, os.WriteFile(settings.URL, nil, 0o600)) // in the directory's way

	dir, rig := bt.NewDir(t), capturetest.New(t)
	failed := make(chan struct{})
	log := slog.New(slog.NewTextHandler(writerFunc(sync.OnceFunc(func() { close(failed) })), &slog.HandlerOptions{Level: slog.LevelError}))
	pusher, err := daemon.NewPusher(t.Context(), settings, rig.Archive, log)
	bt.Must(t, err)
	behind := func() bool {
		lag, err := pusher.Lag(t.Context())
		bt.Must(t, err)
		return lag > 0
	}
	dir.Put(key, bt.State(1))
	stop := serve(t, rig, daemon.NewHealth("test"), func(d *daemon.Daemon) { d.Mirror = pusher }, dir.Backend(""))
	<-failed
	dir.Put(key, bt.State(2))
	rig.AwaitStory(dir.Name(key), "1 2")
	bt.Equal(t, "behind", behind(), true)

	bt.Must(t, os.Remove(settings.URL))
	bt.Eventually(t, "the push", func() bool { return !behind() })
	dir.Put(key, bt.State(3))
	stop()

	m, err := mirror.Open(t.Context(), settings)
	bt.Must(t, err)
	other := capturetest.New(t)
	_, err = (&mirror.Puller{Mirror: m, Identities: []age.Identity{identity}, Archive: other.Archive, Recorder: other.Recorder, MaxSize: capturetest.MaxSize}).Pull(t.Context())
	bt.Must(t, err)
	other.WantStory(dir.Name(key), "1 2 3")
}

// writerFunc is called for each write.
type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
