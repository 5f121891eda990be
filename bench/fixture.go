package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// stateName is what a history is called in our archive and in git.
const stateName = "bench.tfstate"

// fixture is one workload's scratch directory and the costly things in it that
// rows share, each made when first asked for.
type fixture struct {
	testlab.Lab
	opts     options
	workload string

	history  func() ([]string, error) // the file of each serial, oldest first
	stores   map[*recorder]*memo[store]
	pickaxe  memo[elapsed]
	idle     memo[idleUsage]
	mirror   memo[mirrorCost]
	archives int
}

func newFixture(opts options, workload, dir string) *fixture {
	f := &fixture{Lab: testlab.New(opts.binary, dir), opts: opts, workload: workload, stores: map[*recorder]*memo[store]{}}
	f.history = sync.OnceValues(func() ([]string, error) { return writeHistory(opts, workload, f.path("history")) })
	return f
}

// memo keeps the first result of a computation, even a failure.
type memo[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (m *memo[T]) get(compute func() (T, error)) (T, error) {
	m.once.Do(func() { m.value, m.err = compute() })
	return m.value, m.err
}

func (f *fixture) path(elements ...string) string {
	return filepath.Join(f.Dir, filepath.Join(elements...))
}

func (f *fixture) serials() int { return f.opts.spec(f.workload).Serials }

// state returns the bytes of one serial of the history.
func (f *fixture) state(serial int) ([]byte, error) {
	files, err := f.history()
	if err != nil {
		return nil, err
	}
	return readFile(files[serial-1])
}

// newArchive returns a path that no archive has used.
func (f *fixture) newArchive() string {
	f.archives++
	return f.path(fmt.Sprint("archive-", f.archives))
}

// tfblackbox returns the command line of a subcommand on an archive.
func (f *fixture) tfblackbox(archive, subcommand string, args ...string) commandLine {
	return slices.Concat([]string{f.Binary, subcommand, "--archive", archive}, args)
}

// recordedSerials counts the different serials of a state that an archive holds.
func (f *fixture) recordedSerials(ctx context.Context, archive, state string) (int, error) {
	output, err := f.output(ctx, f.tfblackbox(archive, "log", "--json", state))
	if err != nil {
		return 0, err
	}
	var log struct{ Snapshots []struct{ Serial int } }
	if err := json.Unmarshal(output, &log); err != nil {
		return 0, fmt.Errorf("read the output of log: %w", err)
	}
	serials := map[int]bool{}
	for _, snapshot := range log.Snapshots {
		if snapshot.Serial > 0 { // An empty or torn file has none.
			serials[snapshot.Serial] = true
		}
	}
	return len(serials), nil
}

// checkComplete keeps a run that dropped versions from counting as a fast one.
func (f *fixture) checkComplete(ctx context.Context, archive string) error {
	recorded, err := f.recordedSerials(ctx, archive, stateName)
	if err == nil && recorded != f.serials() {
		return fmt.Errorf("the archive holds %d of %d serials", recorded, f.serials())
	}
	return err
}
