package cli

import (
	"context"
	"log/slog"

	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const sourceHelp = `A SOURCE is a state file, a directory tree, or s3://bucket[/prefix]. For a
working directory, its S3 backend is included. The default is the
configuration's sources, or else the current directory.`

func (a *app) newRecorder(ctx context.Context, log *slog.Logger, recorded func(*snapshot.Snapshot)) *capture.Recorder {
	return capture.NewRecorder(ctx, a.archive, capture.Options{MaxSize: a.config.MaxStateSize, Log: log, Keys: a.keys, Recorded: recorded})
}

// sources resolves the SOURCE arguments.
func (a *app) sources(ctx context.Context, args []string) ([]config.Source, error) {
	sources, passedOver, err := workdir.Sources(ctx, a.config, args)
	a.warn(passedOver)
	return sources, err
}
