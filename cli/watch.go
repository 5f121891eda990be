package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/alert"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type watchOptions struct {
	logFormat    string
	pollInterval time.Duration
	service      bool
}

func (a *app) watchCommand() *cobra.Command {
	var opts watchOptions
	cmd := &cobra.Command{
		Use:   "watch [SOURCE...]",
		Short: "Record every version of every state, until stopped",
		Long:  "Record every version of every state in the sources, until stopped. It only\nreads them, and takes no lock. SIGHUP reloads the configuration.\n\n" + sourceHelp,
		Example: `  tfblackbox watch
  tfblackbox watch /srv/runners s3://acme-terraform`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.watch(cmd.Context(), opts, args) },
	}
	cmd.Flags().StringVar(&opts.logFormat, "log-format", "text", "`format` of the log: text or json")
	cmd.Flags().DurationVar(&opts.pollInterval, "poll-interval", 0, "how often to list each source, besides following its events (default 30s)")
	cmd.Flags().BoolVar(&opts.service, "service", false, "fail if no source is named, rather than watch the current directory")
	return cmd
}

func (a *app) watch(ctx context.Context, opts watchOptions, args []string) (err error) {
	log, err := a.logger(opts.logFormat)
	if err != nil {
		return err
	}
	if opts.pollInterval < 0 {
		return errors.New("--poll-interval must be positive")
	}
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	if err := a.loadConfig(); err != nil {
		return err
	}
	if opts.service && len(a.config.Sources) == 0 && len(args) == 0 {
		return errNoSources(a.config)
	}
	if err := a.openOrCreate(ctx, true); err != nil {
		return err
	}
	release, err := daemon.Claim(ctx, a.archive.Dir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	w := &watching{app: a, opts: opts, log: log, health: daemon.NewHealth(buildInfo().Version)}
	if len(args) > 0 || len(a.config.Sources) == 0 {
		if w.named, err = a.sources(ctx, args); err != nil {
			return err
		}
	}
	setup, err := w.setUp(ctx, a.config)
	if err != nil {
		return err
	}
	log.Info("starting", "archive", a.archive.Dir(), "config", a.config.Path, "version", buildInfo().Version)
	return (&daemon.Service{Log: log, Health: w.health, Reload: hangUps, Load: w.reload}).Run(ctx, setup)
}

// watching is what stays the same when watch reloads its configuration.
type watching struct {
	app    *app
	opts   watchOptions
	log    *slog.Logger
	health *daemon.Health
	// named are the sources of the command line. They are resolved only once, as
	// a job may since have rewritten a working directory's backend.
	named []config.Source
}

func errNoSources(c *config.Config) error {
	return fmt.Errorf(`there is nothing to watch; add a block such as source "/srv/runners" {} to %s`, cmp.Or(c.Path, "a tfblackbox.hcl that this user can read"))
}

func (w *watching) reload(ctx context.Context) (daemon.Setup, error) {
	old := w.app.config
	c, err := config.Load(old.Path)
	switch {
	case err != nil:
		return daemon.Setup{}, err
	case c.Archive != old.Archive || c.KeyFile != old.KeyFile || c.MinFreeSpace != old.MinFreeSpace:
		return daemon.Setup{}, fmt.Errorf("%s: a change to archive, key_file or min_free_space needs a restart", c.Path)
	case len(c.Sources) == 0 && len(w.named) == 0:
		return daemon.Setup{}, errNoSources(c)
	}
	return w.setUp(ctx, c)
}

// setUp does all that a wrong configuration can make fail, and starts nothing.
func (w *watching) setUp(ctx context.Context, c *config.Config) (setup daemon.Setup, err error) {
	a := new(*w.app)
	a.config, a.keys = c, nil
	sources, listedIn := c.Sources, c.Path
	if len(w.named) > 0 {
		sources, listedIn = w.named, ""
	}
	for _, source := range sources {
		if _, err := source.Open(ctx, a.archive.Dir()); err != nil {
			return setup, err
		}
	}
	d := &daemon.Daemon{Log: w.log}
	if d.Auditor, err = a.newAuditor(); err != nil {
		return setup, err
	}
	webhooks, err := alert.Open(c.Webhooks)
	if err != nil {
		return setup, err
	}
	d.Alerter = alert.New(d.Auditor, w.log, webhooks...)
	setup.Listen = c.Listen
	if c.Mirror.URL != "" {
		if d.Mirror, err = daemon.NewPusher(ctx, c.Mirror, a.archive, w.log); err != nil {
			return setup, err
		}
	}
	setup.Start = func(ctx context.Context) (_ *daemon.Daemon, err error) {
		d.Recorder = a.newRecorder(ctx, w.log, func(s *snapshot.Snapshot) {
			logRecorded(ctx, w.log, s)
			w.health.Recorded(s)
		})
		if d.Watches, err = daemon.Watches(ctx, d.Recorder, sources, listedIn); err != nil {
			d.Recorder.Close()
			return nil, err
		}
		for i := range d.Watches {
			d.Watches[i].PollInterval = cmp.Or(w.opts.pollInterval, d.Watches[i].PollInterval)
		}
		return d, nil
	}
	return setup, nil
}

func (a *app) logger(format string) (*slog.Logger, error) {
	opts := &slog.HandlerOptions{Level: a.logLevel}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(a.stderr, opts)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(a.stderr, opts)), nil
	default:
		return nil, errors.New("--log-format is text or json")
	}
}

func logRecorded(ctx context.Context, log *slog.Logger, s *snapshot.Snapshot) {
	level, attrs := slog.LevelInfo, []any{"state", s.State.Name, "id", s.ID}
	if s.HasSerial() {
		attrs = append(attrs, "serial", s.Serial)
	}
	if s.HasContent() {
		attrs = append(attrs, "sha256", s.SHA256)
	}
	if !s.Format.Whole() {
		level, attrs = slog.LevelWarn, append(attrs, "condition", s.Condition())
	}
	log.Log(ctx, level, "recorded", attrs...)
}
