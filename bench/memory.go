package main

import (
	"context"
	"fmt"
	"os"
)

const kibibyte byteSize = 1024

func recordMemory(ctx context.Context, f *fixture) (comparison, error) {
	files, err := f.history()
	if err != nil {
		return comparison{}, err
	}
	return againstMemoryLimit(ctx, f, f.snapshotAll(f.newArchive(), files))
}

func exportMemory(ctx context.Context, f *fixture) (comparison, error) {
	archive, err := f.store(ctx, ours)
	if err != nil {
		return comparison{}, err
	}
	var exports []commandLine
	for _, serial := range f.sampleSerials() {
		exports = append(exports, f.tfblackbox(archive.dir, "export", revision(serial)))
	}
	return againstMemoryLimit(ctx, f, exports...)
}

// againstMemoryLimit compares the hungriest of the commands with what the
// history's largest state allows.
func againstMemoryLimit(ctx context.Context, f *fixture, lines ...commandLine) (comparison, error) {
	files, err := f.history()
	if err != nil {
		return comparison{}, err
	}
	var largest, worst byteSize
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return comparison{}, err
		}
		largest = max(largest, byteSize(info.Size()))
	}
	for _, line := range lines {
		peak, err := f.peakMemory(ctx, line)
		if err != nil {
			return comparison{}, err
		}
		worst = max(worst, peak)
	}
	return comparison{worst, 4*largest + 60*megabyte}, nil
}

// peakMemory returns a command's maximum resident size. It goes through GNU
// time because a direct child's figure would start from this process's own.
func (f *fixture) peakMemory(ctx context.Context, line commandLine) (byteSize, error) {
	report := f.path("peak-memory")
	if _, err := f.run(ctx, append(commandLine{"time", "--format=%M", "--output=" + report}, line...)); err != nil {
		return 0, err
	}
	text, err := readFile(report)
	if err != nil {
		return 0, err
	}
	var kibibytes byteSize
	if _, err := fmt.Sscan(string(text), &kibibytes); err != nil {
		return 0, fmt.Errorf("read the report of GNU time: %w", err)
	}
	return kibibytes * kibibyte, nil
}
