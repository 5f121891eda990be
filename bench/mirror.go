package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The mirror rows' fleet: each runner records the history of a small state of
// its own, pushes it and is deleted.
const (
	runners         = 200
	serialsOfRunner = 50
)

// mirrorCost is what it takes to merge such a fleet.
type mirrorCost struct {
	push, pull, nextPull elapsed // push is the median runner's
	packs, archive, raw  byteSize
}

// mirrorRow returns a measurement that picks from the one run that the rows share.
func mirrorRow(pick func(mirrorCost) comparison) measurement {
	return func(ctx context.Context, f *fixture) (comparison, error) {
		cost, err := f.mirror.get(func() (mirrorCost, error) { return measureMirror(ctx, f) })
		return pick(cost), err
	}
}

var (
	mirrorPush     = mirrorRow(func(c mirrorCost) comparison { return comparison{ours: c.push} })
	mirrorPull     = mirrorRow(func(c mirrorCost) comparison { return comparison{ours: c.pull} })
	mirrorNextPull = mirrorRow(func(c mirrorCost) comparison { return comparison{c.nextPull, c.pull} })
	mirrorSize     = mirrorRow(func(c mirrorCost) comparison { return comparison{c.packs, c.raw} })
	mergedSize     = mirrorRow(func(c mirrorCost) comparison { return comparison{c.archive, c.raw} })
)

func measureMirror(ctx context.Context, f *fixture) (cost mirrorCost, err error) {
	recipient, err := f.output(ctx, commandLine{f.Binary, "mirror", "keygen", "-o", f.path("identity")})
	if err != nil {
		return cost, err
	}
	fleet := &mirrorFleet{fixture: f, recipient: strings.TrimSpace(string(recipient)), merged: f.newArchive()}
	for range runners {
		if err := fleet.addRunner(ctx); err != nil {
			return cost, err
		}
	}
	cost.push, cost.raw = percentile(fleet.pushes, 50), fleet.raw
	if cost.pull, err = fleet.pull(ctx, runners); err != nil {
		return cost, err
	}
	if cost.packs, err = treeSize(f.path("mirror")); err != nil {
		return cost, err
	}
	if cost.archive, err = treeSize(fleet.merged); err != nil {
		return cost, err
	}
	if err := fleet.addRunner(ctx); err != nil {
		return cost, err
	}
	cost.nextPull, err = fleet.pull(ctx, 1)
	return cost, err
}

type mirrorFleet struct {
	*fixture

	recipient, merged string
	pushes            []elapsed
	raw               byteSize
}

// addRunner goes through the life of one more.
func (m *mirrorFleet) addRunner(ctx context.Context) error {
	spec, n := m.opts.spec(m.workload), len(m.pushes)
	spec.Serials = serialsOfRunner
	var files []string
	for state := range spec.History(m.opts.seed + uint64(n)) {
		files, m.raw = append(files, m.path("runner", fmt.Sprint(len(files)))), m.raw+byteSize(len(state))
		if err := writeFile(files[len(files)-1], state); err != nil {
			return err
		}
	}
	archive := m.path("runner", "archive")
	if _, err := m.run(ctx, slices.Concat(m.tfblackbox(archive, "snapshot", "--as", fmt.Sprint("stack-", n)), files)); err != nil {
		return err
	}
	took, err := m.run(ctx, m.tfblackbox(archive, "mirror", "push", m.path("mirror"), "--recipient", m.recipient))
	if m.pushes = append(m.pushes, took); err != nil {
		return err
	}
	return os.RemoveAll(m.path("runner"))
}

// pull checks that it read just the packs that are new, and all that is in them.
func (m *mirrorFleet) pull(ctx context.Context, packs int) (elapsed, error) {
	var output []byte
	took, err := stopwatch(func() (err error) {
		output, err = m.output(ctx, m.tfblackbox(m.merged, "mirror", "pull", m.path("mirror"), "--identity", m.path("identity"), "--json"))
		return err
	})
	var pulled struct{ Packs, Snapshots int }
	if err == nil {
		err = json.Unmarshal(output, &pulled)
	}
	if err == nil && (pulled.Packs != packs || pulled.Snapshots != packs*serialsOfRunner) {
		err = fmt.Errorf("pulled %d snapshots from %d packs, after %d were pushed", pulled.Snapshots, pulled.Packs, packs)
	}
	return took, err
}
