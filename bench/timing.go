package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// A measurement is repeated this many times, or until it has taken this long.
const (
	repeats      = 15
	repeatBudget = 5 * elapsed(time.Second)
)

// commandLine is a program and its arguments.
type commandLine []string

func (f *fixture) output(ctx context.Context, line commandLine) ([]byte, error) {
	return testlab.Output(f.Command(ctx, line[0], line[1:]...))
}

// run runs whole processes one after another, discarding their output, and
// returns the time that they took together.
func (f *fixture) run(ctx context.Context, lines ...commandLine) (elapsed, error) {
	return stopwatch(func() error {
		for _, line := range lines {
			if err := testlab.Run(f.Command(ctx, line[0], line[1:]...)); err != nil {
				return err
			}
		}
		return nil
	})
}

// timeQuery returns the median time of a command that can be repeated. An
// untimed first run warms the caches, and its output must pass the check.
func (f *fixture) timeQuery(ctx context.Context, line commandLine, check func(output []byte) bool) (elapsed, error) {
	output, err := f.output(ctx, line)
	if err != nil {
		return 0, err
	}
	if !check(output) {
		return 0, fmt.Errorf("%s gave the wrong output for %s", filepath.Base(line[0]), line[len(line)-1])
	}
	return median(func() (elapsed, error) { return f.run(ctx, line) })
}

func notEmpty(output []byte) bool { return len(output) > 0 }

func stopwatch(work func() error) (elapsed, error) {
	start := time.Now()
	err := work()
	return elapsed(time.Since(start)), err
}

func median(sample func() (elapsed, error)) (elapsed, error) {
	var samples []elapsed
	for total := elapsed(0); len(samples) < repeats && total < repeatBudget; {
		took, err := sample()
		if err != nil {
			return 0, err
		}
		samples = append(samples, took)
		total += took
	}
	return percentile(samples, 50), nil
}

// percentile uses the nearest rank, so its result is always a real sample.
func percentile(samples []elapsed, p float64) elapsed {
	rank := int(math.Ceil(p * float64(len(samples)) / 100))
	return slices.Sorted(slices.Values(samples))[rank-1]
}
