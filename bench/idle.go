package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

const (
	idleMemoryLimit       = 100 * megabyte
	idleCPULimit    share = 0.01
)

// idleUsage is what a daemon costs while nothing changes.
type idleUsage struct {
	resident byteSize // at the end of the observation
	core     share
}

func idleMemory(ctx context.Context, f *fixture) (comparison, error) {
	usage, err := f.idleUsage(ctx)
	return comparison{usage.resident, idleMemoryLimit}, err
}

func idleCPU(ctx context.Context, f *fixture) (comparison, error) {
	usage, err := f.idleUsage(ctx)
	return comparison{usage.core, idleCPULimit}, err
}

// idleUsage observes a daemon once it has recorded and audited the fleet.
func (f *fixture) idleUsage(ctx context.Context) (idleUsage, error) {
	return f.idle.get(func() (usage idleUsage, err error) {
		dir := f.path("states")
		if err := writeFleet(f.opts, dir); err != nil {
			return idleUsage{}, err
		}
		_, err = f.watching(ctx, dir, func(daemon *testlab.Watch) error {
			before, err := awaitQuiet(daemon.PID())
			if err != nil {
				return err
			}
			select {
			case <-time.After(f.opts.idle):
			case <-ctx.Done():
				return ctx.Err()
			}
			after, err := readProcessStat(daemon.PID())
			usage = idleUsage{resident: after.resident, core: share(after.cpu-before.cpu) / share(f.opts.idle)}
			return err
		})
		return usage, err
	})
}

// awaitQuiet returns once a process has gone two seconds with next to no work.
func awaitQuiet(pid int) (processStat, error) {
	const span, attempts = 2 * time.Second, 60
	before, err := readProcessStat(pid)
	for i := 0; i < attempts && err == nil; i++ {
		time.Sleep(span)
		var after processStat
		if after, err = readProcessStat(pid); after.cpu-before.cpu < span/20 {
			return after, err
		}
		before = after
	}
	return before, cmp.Or(err, errors.New("the daemon never went quiet"))
}

type processStat struct {
	cpu      time.Duration
	resident byteSize
}

// readProcessStat works on Linux only.
func readProcessStat(pid int) (processStat, error) {
	const (
		// Field numbers from proc_pid_stat(5).
		firstAfterName, utime, stime, rss = 3, 14, 15, 24

		tick = 10 * time.Millisecond
	)
	stat, err := readFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return processStat{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])) // The name may hold spaces.
	values := map[int]int64{}
	for _, number := range []int{utime, stime, rss} {
		if values[number], err = strconv.ParseInt(fields[number-firstAfterName], 10, 64); err != nil {
			return processStat{}, err
		}
	}
	return processStat{
		cpu:      time.Duration(values[utime]+values[stime]) * tick,
		resident: byteSize(values[rss] * int64(os.Getpagesize())),
	}, nil
}
