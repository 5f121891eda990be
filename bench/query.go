package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

func revision(serial int) string { return fmt.Sprint(stateName, "@", serial) }

func (f *fixture) gitRevision(serial int) string { return fmt.Sprint("HEAD~", f.serials()-serial) }

// sampleSerials are the oldest, middle and newest: any may be the slowest to read.
func (f *fixture) sampleSerials() []int { return []int{1, f.serials() / 2, f.serials()} }

func exportTime(ctx context.Context, f *fixture) (comparison, error) {
	archive, repo, err := f.storesBeside(ctx, git)
	if err != nil {
		return comparison{}, err
	}
	timeReading := func(serial int, line commandLine) (elapsed, error) {
		want, err := f.state(serial)
		if err != nil {
			return 0, err
		}
		return f.timeQuery(ctx, line, func(got []byte) bool { return bytes.Equal(got, want) })
	}
	var worst elapsed
	for _, serial := range f.sampleSerials() {
		took, err := timeReading(serial, f.tfblackbox(archive.dir, "export", revision(serial)))
		if err != nil {
			return comparison{}, err
		}
		worst = max(worst, took)
	}
	show, err := timeReading(1, gitIn(repo.dir, "show", f.gitRevision(1)+":"+stateName))
	return comparison{worst, show}, err
}

func diffAdjacent(ctx context.Context, f *fixture) (comparison, error) {
	return diffTime(ctx, f, f.serials()/2, f.serials()/2+1)
}

func diffEnds(ctx context.Context, f *fixture) (comparison, error) {
	return diffTime(ctx, f, 1, f.serials())
}

func diffTime(ctx context.Context, f *fixture, from, to int) (comparison, error) {
	archive, repo, err := f.storesBeside(ctx, git)
	if err != nil {
		return comparison{}, err
	}
	took, err := f.timeQuery(ctx, f.tfblackbox(archive.dir, "diff", revision(from), revision(to)), notEmpty)
	if err != nil {
		return comparison{}, err
	}
	theirs, err := f.timeQuery(ctx, gitIn(repo.dir, "diff", f.gitRevision(from), f.gitRevision(to)), notEmpty)
	return comparison{took, theirs}, err
}

func blameTime(ctx context.Context, f *fixture) (comparison, error) {
	return againstPickaxe(ctx, f, func(archive string, n needle) commandLine {
		return f.tfblackbox(archive, "blame", stateName, n.address)
	})
}

func searchTime(ctx context.Context, f *fixture) (comparison, error) {
	return againstPickaxe(ctx, f, func(archive string, n needle) commandLine {
		return f.tfblackbox(archive, "search", n.id)
	})
}

// againstPickaxe compares a question about one instance with `git log -S` of its id.
func againstPickaxe(ctx context.Context, f *fixture, ask func(archive string, n needle) commandLine) (comparison, error) {
	archive, repo, err := f.storesBeside(ctx, git)
	if err != nil {
		return comparison{}, err
	}
	n, err := f.needle()
	if err != nil {
		return comparison{}, err
	}
	took, err := f.timeQuery(ctx, ask(archive.dir, n), notEmpty)
	if err != nil {
		return comparison{}, err
	}
	theirs, err := f.pickaxe.get(func() (elapsed, error) {
		return f.timeQuery(ctx, gitIn(repo.dir, "log", "-S", n.id), notEmpty)
	})
	return comparison{took, theirs}, err
}

// needle is an instance to look for.
type needle struct{ address, id string }

// needle picks an instance from the middle of the newest state.
func (f *fixture) needle() (needle, error) {
	newest, err := f.state(f.serials())
	if err != nil {
		return needle{}, err
	}
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        any `json:"index_key"`
				Attributes struct{ ID string }
			}
		}
	}
	if err := json.Unmarshal(newest, &state); err != nil {
		return needle{}, err
	}
	for _, r := range state.Resources[len(state.Resources)/2:] {
		if in := r.Instances[0]; r.Mode == "managed" && in.Key == nil {
			return needle{address: strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, "."), id: in.Attributes.ID}, nil
		}
	}
	return needle{}, errors.New("the newest state has no single instance to look for")
}

func versionTime(ctx context.Context, f *fixture) (comparison, error) {
	took, err := f.timeQuery(ctx, commandLine{f.Binary, "version"}, notEmpty)
	return comparison{ours: took}, err
}

func statusTime(ctx context.Context, f *fixture) (comparison, error) {
	archive, err := f.store(ctx, ours)
	if err != nil {
		return comparison{}, err
	}
	took, err := f.timeQuery(ctx, f.tfblackbox(archive.dir, "status"), notEmpty)
	return comparison{ours: took}, err
}
