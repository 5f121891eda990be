package main

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
)

// store is a history as one tool keeps it.
type store struct {
	dir  string
	took elapsed  // to record it
	size byteSize // straight after recording
}

// recorder is a tool that can keep a history.
type recorder struct {
	record func(ctx context.Context, f *fixture, files []string) (dir string, took elapsed, err error)
	counts string // the part of dir that counts as its size; all of it when empty
}

var (
	ours      = &recorder{record: recordOurs}
	git       = &recorder{record: recordGit, counts: ".git/objects"}
	zstdChain = &recorder{record: recordZstdChain}
	restic    = &recorder{record: recordRestic}
)

func recordTime(peer *recorder) measurement {
	return func(ctx context.Context, f *fixture) (comparison, error) {
		archive, theirs, err := f.storesBeside(ctx, peer)
		return comparison{archive.took, theirs.took}, err
	}
}

func archiveSize(peer *recorder) measurement {
	return func(ctx context.Context, f *fixture) (comparison, error) {
		archive, theirs, err := f.storesBeside(ctx, peer)
		return comparison{archive.size, theirs.size}, err
	}
}

// storesBeside returns the history as we keep it and as the peer does.
func (f *fixture) storesBeside(ctx context.Context, peer *recorder) (archive, theirs store, err error) {
	if archive, err = f.store(ctx, ours); err != nil {
		return store{}, store{}, err
	}
	theirs, err = f.store(ctx, peer)
	return archive, theirs, err
}

func (f *fixture) store(ctx context.Context, r *recorder) (store, error) {
	if f.stores[r] == nil {
		f.stores[r] = new(memo[store])
	}
	return f.stores[r].get(func() (s store, err error) {
		defer settleDisk()
		files, err := f.history()
		if err != nil {
			return store{}, err
		}
		if s.dir, s.took, err = r.record(ctx, f, files); err != nil {
			return store{}, err
		}
		s.size, err = treeSize(filepath.Join(s.dir, r.counts))
		return s, err
	})
}

func (f *fixture) snapshotAll(archive string, files []string) commandLine {
	return append(f.tfblackbox(archive, "snapshot", "--as", stateName), files...)
}

func recordOurs(ctx context.Context, f *fixture, files []string) (archive string, took elapsed, err error) {
	took, err = median(func() (elapsed, error) {
		archive = f.newArchive()
		return f.run(ctx, f.snapshotAll(archive, files))
	})
	if err != nil {
		return "", 0, err
	}
	return archive, took, f.checkComplete(ctx, archive)
}

// recordGit times add and commit alone: not the copy into the work tree, nor gc.
func recordGit(ctx context.Context, f *fixture, files []string) (repo string, total elapsed, err error) {
	repo = f.path("git")
	if _, err := f.run(ctx,
		commandLine{"git", "init", repo},
		gitIn(repo, "config", "user.name", "Bench"),
		gitIn(repo, "config", "user.email", "bench@example.com"),
		gitIn(repo, "config", "maintenance.auto", "false"), // It would go on in the background.
	); err != nil {
		return "", 0, err
	}
	for _, file := range files {
		state, err := readFile(file)
		if err != nil {
			return "", 0, err
		}
		if err := writeFile(filepath.Join(repo, stateName), state); err != nil {
			return "", 0, err
		}
		took, err := f.run(ctx, gitIn(repo, "add", stateName), gitIn(repo, "commit", "--quiet", "--message", filepath.Base(file)))
		if err != nil {
			return "", 0, err
		}
		total += took
	}
	_, err = f.run(ctx, gitIn(repo, "gc", "--quiet"))
	return repo, total, err
}

func gitIn(repo string, args ...string) commandLine {
	return append(commandLine{"git", "-C", repo}, args...)
}

// recordZstdChain compresses each version against the one before. It is near
// the least that a history can take, since reading the last means reading all.
func recordZstdChain(ctx context.Context, f *fixture, files []string) (dir string, took elapsed, err error) {
	dir = f.path("zstd")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", 0, err
	}
	lines := make([]commandLine, len(files))
	for i, file := range files {
		lines[i] = commandLine{"zstd", "--quiet", file, "-o", filepath.Join(dir, filepath.Base(file)+".zst")}
		if i > 0 {
			lines[i] = append(lines[i], "--patch-from="+files[i-1])
		}
	}
	took, err = f.run(ctx, lines...)
	return dir, took, err
}

func recordRestic(ctx context.Context, f *fixture, files []string) (repo string, took elapsed, err error) {
	repo, passwordFile := f.path("restic"), f.path("restic-password")
	if err := writeFile(passwordFile, []byte("bench")); err != nil {
		return "", 0, err
	}
	inRepo := func(args ...string) commandLine {
		return append(commandLine{"restic", "--quiet", "--repo", repo, "--password-file", passwordFile}, args...)
	}
	if _, err := f.run(ctx, inRepo("init")); err != nil {
		return "", 0, err
	}
	lines := make([]commandLine, len(files))
	for i, file := range files {
		lines[i] = inRepo("backup", file)
	}
	took, err = f.run(ctx, lines...)
	return repo, took, err
}

func treeSize(dir string) (total byteSize, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += byteSize(info.Size())
		}
		return err
	})
	return total, err
}
