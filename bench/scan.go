package main

import (
	"bytes"
	"context"
)

// scanTime compares a first search of the newest state for secrets with only
// parsing it. An audit of a path stores nothing, so every run is a first one.
func scanTime(ctx context.Context, f *fixture) (comparison, error) {
	files, err := f.history()
	if err != nil {
		return comparison{}, err
	}
	state := files[len(files)-1]
	took, err := f.timeQuery(ctx, f.tfblackbox(f.newArchive(), "audit", state), func(output []byte) bool {
		return bytes.Contains(output, []byte("secret-in-state"))
	})
	if err != nil {
		return comparison{}, err
	}
	parse, err := median(func() (elapsed, error) { return f.run(ctx, commandLine{"jq", "empty", state}) })
	return comparison{took, parse}, err
}
