package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// rowTimeout keeps a hung command from holding up the other rows for ever.
const rowTimeout = time.Hour

// inScratch runs work with a directory of its own, and a binary to measure.
func inScratch(ctx context.Context, opts options, out io.Writer, work func(context.Context, options, string, io.Writer) error) (err error) {
	dir, err := os.MkdirTemp("", "tfblackbox-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if opts.binary == "" {
		opts.binary, err = testlab.Build(ctx, dir)
	} else {
		opts.binary, err = filepath.Abs(opts.binary)
	}
	if err != nil {
		return err
	}
	return work(ctx, opts, dir, out)
}

// runSuite prints each line as soon as it is measured. A missed goal is a
// result; a row that could not be measured is an error, once all have run.
func runSuite(ctx context.Context, opts options, dir string, out io.Writer) error {
	report := &table{out: out}
	if err := report.printHeader(); err != nil {
		return err
	}
	for _, name := range opts.workloads {
		if err := runWorkload(ctx, newFixture(opts, name, filepath.Join(dir, name)), report); err != nil {
			return err
		}
	}
	if report.failures > 0 {
		return fmt.Errorf("%d rows failed", report.failures)
	}
	return nil
}

func runWorkload(ctx context.Context, f *fixture, report *table) error {
	if err := os.Mkdir(f.Dir, 0o700); err != nil {
		return err
	}
	for _, r := range rows {
		if _, applies := r.goals[f.workload]; !applies || !slices.Contains(f.opts.rows, r.name) {
			continue
		}
		result := runRow(ctx, f, r)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := report.print(r, f.workload, result); err != nil {
			return err
		}
	}
	return os.RemoveAll(f.Dir) // A history takes gigabytes, so keep one at a time.
}

func runRow(ctx context.Context, f *fixture, r row) outcome {
	if r.slow && !f.opts.slow {
		return outcome{skipped: "needs --slow"}
	}
	for _, program := range r.needs {
		if _, err := exec.LookPath(program); err != nil {
			return outcome{skipped: program + " is not on PATH"}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	defer cancel()
	measured, err := r.measure(ctx, f)
	return outcome{comparison: measured, err: err}
}
