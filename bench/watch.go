package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

const (
	latencyLimit       = elapsed(100 * time.Millisecond)
	missedLimit  share = 0.02

	// terraform_data is built in, so this needs no provider and no network.
	// Nothing is faster to create, which makes it the hardest apply to follow.
	applyConfig = `resource "terraform_data" "item" {
  count = 500
  input = count.index
}
`
)

// watching runs work while a daemon watches dir, and returns its archive.
func (f *fixture) watching(ctx context.Context, dir string, work func(*testlab.Watch) error) (archive string, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	archive = f.newArchive()
	daemon, err := f.StartWatch(ctx, "--archive", archive, dir)
	if err != nil {
		return "", err
	}
	err = work(daemon)
	return archive, errors.Join(err, daemon.Stop())
}

// writeLatency times each serial from the start of its write to the daemon's
// word that it is durable.
func writeLatency(ctx context.Context, f *fixture) (comparison, error) {
	dir := f.path("watched")
	var latencies []elapsed
	_, err := f.watching(ctx, dir, func(daemon *testlab.Watch) error {
		for state := range f.opts.spec(f.workload).History(f.opts.seed) {
			start := time.Now()
			if err := writeFile(filepath.Join(dir, "terraform.tfstate"), state); err != nil {
				return err
			}
			recorded, err := daemon.AwaitRecorded(ctx, state)
			if err != nil {
				return err
			}
			latencies = append(latencies, elapsed(recorded.Arrived.Sub(start)))
		}
		return nil
	})
	if err != nil {
		return comparison{}, err
	}
	return comparison{percentile(latencies, 99), latencyLimit}, nil
}

// serialsMissed is the share of a real apply's serials that the daemon did not capture.
func serialsMissed(ctx context.Context, f *fixture) (comparison, error) {
	dir := f.path("stack")
	statePath := filepath.Join(dir, "terraform.tfstate")
	if err := writeFile(filepath.Join(dir, "main.tf"), []byte(applyConfig)); err != nil {
		return comparison{}, err
	}
	var final struct{ Serial int }
	archive, err := f.watching(ctx, dir, func(daemon *testlab.Watch) error {
		if _, err := f.run(ctx,
			commandLine{"terraform", "-chdir=" + dir, "init", "-no-color"},
			commandLine{"terraform", "-chdir=" + dir, "apply", "-no-color", "-auto-approve"},
		); err != nil {
			return err
		}
		state, err := readFile(statePath)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(state, &final); err != nil {
			return fmt.Errorf("read the final state: %w", err)
		}
		_, err = daemon.AwaitRecorded(ctx, state)
		return err
	})
	if err != nil {
		return comparison{}, err
	}
	recorded, err := f.recordedSerials(ctx, archive, statePath)
	return comparison{share(final.Serial-recorded) / share(final.Serial), missedLimit}, err
}
