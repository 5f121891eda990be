package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// Setup is a configuration that has been read and found right.
type Setup struct {
	Listen string // where Health is served; empty for nowhere
	// Start makes its Daemon, once the one before has stopped.
	Start func(context.Context) (*Daemon, error)
}

// Service runs one Daemon after another as its configuration changes, and keeps
// the service manager informed, if there is one.
type Service struct {
	Log    *slog.Logger
	Health *Health
	Reload <-chan os.Signal
	// Load reads the configuration again.
	Load func(context.Context) (Setup, error)

	server server
}

// errReloading is why a Daemon stops when another follows at once.
var errReloading = errors.New("reloading")

func reloading(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errReloading) }

// Run starts with setup, and returns once ctx has ended and all that was read
// is stored.
func (s *Service) Run(ctx context.Context, setup Setup) error {
	watchdog, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		return err
	}
	if err := s.server.move(ctx, setup.Listen, s.Health, s.Log); err != nil {
		return err
	}
	defer s.server.close()
	for next := &setup; next != nil; {
		// Even if ctx has just ended, as it is the last Daemon that drains.
		d, err := next.Start(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		d.heart.watchdog, d.heart.beaten = watchdog, func() { s.notify(systemd.SdNotifyWatchdog) }
		d.started = time.Now()
		s.Health.daemon.Store(d)
		d.Ready = func() { s.ready(fmt.Sprintf("Sources watched: %d", len(d.Watches))) }

		life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
		var running sync.WaitGroup
		running.Go(func() { d.Run(life) })
		if next = s.awaitSetup(ctx); next != nil {
			stop(errReloading)
		}
		stop(nil)
		running.Wait()
		d.Recorder.Close()
	}
	s.Log.Info("stopped")
	return nil
}

// awaitSetup returns the next good configuration that a reload brings, or nil
// once ctx ends.
func (s *Service) awaitSetup(ctx context.Context) *Setup {
	for {
		select {
		case <-ctx.Done():
			s.notify(systemd.SdNotifyStopping)
			return nil
		case <-s.Reload:
		}
		s.notify(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
		setup, err := s.Load(ctx)
		if err == nil {
			err = s.server.move(ctx, setup.Listen, s.Health, s.Log)
		}
		if s.Health.reloadFailed.Store(err != nil); err == nil {
			s.Log.Info("reloading")
			return &setup
		}
		s.Log.Error("keeping the old configuration", "reason", err)
		s.ready("Keeping the old configuration: " + err.Error())
	}
}

func (s *Service) ready(status string) {
	// Each line of a notification is a command.
	s.notify(systemd.SdNotifyReady + "\nSTATUS=" + strings.Join(strings.Fields(status), " "))
}

func (s *Service) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		s.Log.Warn("cannot notify the service manager", "reason", err)
	}
}
