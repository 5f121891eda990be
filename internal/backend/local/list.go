package local

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// List implements backend.Backend. A directory that cannot be read has an entry
// whose name ends in a slash.
func (b *Backend) List(ctx context.Context) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		if w := b.watcher.Load(); w != nil {
			w.startListing()
		}
		files, err := b.readDir(b.root)
		if err != nil {
			yield(backend.Entry{}, backend.Cause(err))
			return
		}
		if b.walk(ctx, b.root, files, func(e backend.Entry) bool { return yield(e, nil) }) && ctx.Err() != nil {
			yield(backend.Entry{}, ctx.Err())
		}
	}
}

// readDir watches first, so that nothing can appear unnoticed in between.
func (b *Backend) readDir(dir string) ([]fs.DirEntry, error) {
	if w := b.watcher.Load(); w != nil && !strings.Contains(dir, modulesDir) {
		w.add(dir)
	}
	return os.ReadDir(dir)
}

// walk visits what lies below dir, and reports false if visit stopped it.
func (b *Backend) walk(ctx context.Context, dir string, files []fs.DirEntry, visit func(backend.Entry) bool) bool {
	locked := map[string]bool{}
	for _, file := range files {
		if state, ok := lockedState(filepath.Join(dir, file.Name())); ok {
			locked[state] = true
		}
	}
	for _, file := range files {
		name := filepath.Join(dir, file.Name())
		_, isLock := lockedState(name)
		switch {
		case ctx.Err() != nil:
			return true
		case isLock, b.isTree() && b.skips(name), !b.isTree() && !b.Covers(name):
		case file.IsDir():
			if !b.descend(ctx, name, visit) {
				return false
			}
		default:
			info, err := file.Info()
			entry := b.entry(name, info, err)
			if entry.Locked = locked[name]; !visit(entry) {
				return false
			}
		}
	}
	return true
}

func (b *Backend) descend(ctx context.Context, dir string, visit func(backend.Entry) bool) bool {
	files, err := b.readDir(dir)
	if err != nil && !absent(err) {
		return visit(backend.Entry{Name: dir + "/", Err: backend.Cause(err)})
	}
	return b.walk(ctx, dir, files, visit)
}
