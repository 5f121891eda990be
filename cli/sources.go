package cli

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/backend"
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

// watches prepares the SOURCE arguments for recording.
func (a *app) watches(ctx context.Context, recorder *capture.Recorder, args []string) ([]daemon.Watch, error) {
	settings, err := a.sources(ctx, args)
	if err != nil {
		return nil, err
	}
	backends := make([]backend.Backend, len(settings))
	for i, s := range settings {
		if backends[i], err = s.Open(ctx, a.archive.Dir()); err != nil {
			return nil, err
		}
	}
	var watches []daemon.Watch
	for i, b := range backends {
		// Two readers of one state would only race each other.
		within := func(other backend.Backend) bool {
			return other.Location().Store == b.Location().Store && other.Location() != b.Location() && other.Covers(b.Location().Name) &&
				(settings[i].IsS3() || backend.NamedAsState(b.Location().Name))
		}
		same := func(other backend.Backend) bool { return other.Location() == b.Location() }
		if slices.ContainsFunc(backends, within) || slices.ContainsFunc(backends[:i], same) {
			continue
		}
		source, err := recorder.Source(ctx, b)
		if err != nil {
			return nil, err
		}
		source.Belongs(settings[i].Workdir)
		watches = append(watches, daemon.Watch{Source: source, PollInterval: settings[i].PollInterval, SweepInterval: settings[i].SweepInterval})
	}
	return watches, nil
}

func (a *app) sources(ctx context.Context, args []string) ([]config.Source, error) {
	if len(args) == 0 {
		if len(a.config.Sources) > 0 {
			return slices.Clone(a.config.Sources), nil
		}
		args = []string{"."}
	}
	var sources []config.Source
	for _, name := range args {
		source, err := a.config.Source(name)
		if err != nil {
			return nil, err
		}
		sources = append(append(sources, source), a.dataDirOf(name)...)
		if info, err := os.Stat(name); err != nil || !info.IsDir() {
			continue
		}
		dir, err := workdir.Read(name)
		if err == nil && dir.Chosen() {
			if source, err = dir.Source(ctx, a.config); err == nil {
				sources = append(sources, source)
			}
		}
		if err != nil {
			a.notef("warning: %s", err)
		}
	}
	return sources, nil
}

// dataDirOf returns a source for a working directory's backend cache, if
// TF_DATA_DIR has put that where the directory's own would not know it.
func (a *app) dataDirOf(path string) []config.Source {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || os.Getenv("TF_DATA_DIR") == "" {
		return nil
	}
	if dir, err := workdir.Read(path); err == nil {
		if source, apart := dir.DataSource(); apart {
			return []config.Source{source}
		}
	}
	return nil
}
