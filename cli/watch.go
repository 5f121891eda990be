package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type watchOptions struct {
	logFormat    string
	pollInterval time.Duration
}

func (a *app) watchCommand() *cobra.Command {
	var opts watchOptions
	cmd := &cobra.Command{
		Use:   "watch [SOURCE...]",
		Short: "Record every version of every state, until stopped",
		Long:  "Record every version of every state in the sources, until stopped. It only\nreads them, and takes no lock.\n\n" + sourceHelp,
		Example: `  tfblackbox watch
  tfblackbox watch /srv/runners s3://acme-terraform`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.watch(cmd.Context(), opts, args) },
	}
	cmd.Flags().StringVar(&opts.logFormat, "log-format", "text", "`format` of the log: text or json")
	cmd.Flags().DurationVar(&opts.pollInterval, "poll-interval", 0, "how often to list each source, besides following its events (default 30s)")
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
	if err := a.openOrCreate(ctx, true); err != nil {
		return err
	}
	release, err := daemon.Claim(ctx, a.archive.Dir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()

	auditor, err := a.newAuditor()
	if err != nil {
		return err
	}
	recorder := a.newRecorder(ctx, log, func(s *snapshot.Snapshot) { logRecorded(ctx, log, s) })
	defer recorder.Close()
	watches, err := a.watches(ctx, recorder, args)
	if err != nil {
		return err
	}
	for i := range watches {
		watches[i].PollInterval = cmp.Or(opts.pollInterval, watches[i].PollInterval)
	}
	log.Info("starting", "archive", a.archive.Dir(), "version", buildInfo().Version)
	(&daemon.Daemon{Log: log, Recorder: recorder, Auditor: auditor, Watches: watches}).Run(ctx)
	return nil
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
