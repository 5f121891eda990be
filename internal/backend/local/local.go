// Package local reads states from a file or a directory tree.
//
// Untrusted jobs write the tree, and the daemon may be allowed to read far
// more than it. So every file is opened through an os.Root, which no symlink
// can lead out of.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Backend is a local source.
type Backend struct {
	path    string // the source
	root    string // path itself, or the directory of a source that is one file
	exclude []string
	watcher atomic.Pointer[watcher]
}

var _ backend.Notifier = (*Backend)(nil)

// New returns the source at path, which need not exist yet. Each exclude is a
// pattern for a base name, for a path relative to the source, or for an
// absolute path.
func New(path string, exclude ...string) (*Backend, error) {
	path, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	b := &Backend{path: path, root: path, exclude: exclude}
	if info, err := os.Stat(path); err == nil && !info.IsDir() || err != nil && backend.NamedAsState(path) {
		b.root = filepath.Dir(path)
	}
	return b, nil
}

// Resolve returns the name under which a path that a user gave is recorded:
// absolute, and free of symlinks as far as it exists.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil || filepath.Dir(path) == path {
		return resolved, err
	}
	dir, err := Resolve(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}

// Location implements backend.Backend.
func (b *Backend) Location() backend.Location { return backend.Location{Name: b.path} }

func (b *Backend) isTree() bool { return b.path == b.root }

// Covers implements backend.Backend.
func (b *Backend) Covers(name string) bool {
	if !b.isTree() {
		return name == b.path || backupOf(name) == b.path
	}
	if !strings.HasPrefix(name, strings.TrimSuffix(b.root, "/")+"/") {
		return false
	}
	for ; name != b.root; name = filepath.Dir(name) {
		if b.skips(name) {
			return false
		}
	}
	return true
}

func (b *Backend) relative(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, b.root), "/")
}

// `state mv` and `state rm` put Unix seconds in a backup's name.
var backupSuffix = regexp.MustCompile(`(\.\d{10})?\.backup$`)

func backupOf(name string) string {
	if !strings.HasSuffix(name, ".backup") || strings.HasSuffix(name, "/.backup") {
		return ""
	}
	return backupSuffix.ReplaceAllString(name, "")
}

// Stat implements backend.Backend.
func (b *Backend) Stat(_ context.Context, name string) backend.Entry {
	root, err := os.OpenRoot(b.root)
	if err != nil {
		return backend.Entry{Name: name, Err: backend.Cause(err)}
	}
	defer root.Close()
	info, err := root.Lstat(b.relative(name))
	entry := b.entry(name, info, err)
	if entry.Present {
		_, err := root.Lstat(b.relative(LockInfoPath(name)))
		entry.Locked = err == nil
		if w := b.watcher.Load(); w != nil && !entry.Locked {
			entry.Unlocked = w.wroteUnlocked(name)
		}
	}
	return entry
}

var (
	errNotRegular = errors.New("it is not a regular file")
	errSymlink    = errors.New("it is a symlink out of the source, and is not followed; add its target as a source")
)

func (b *Backend) entry(name string, info fs.FileInfo, err error) backend.Entry {
	entry := backend.Entry{Name: name, BackupOf: backupOf(name)}
	switch {
	case absent(err):
	case err != nil:
		entry.Err = backend.Cause(err)
	case info.Mode().IsRegular():
		entry.Present, entry.Size, entry.Modified, entry.Stamp = true, info.Size(), changeTime(info), stamp(info)
	case info.Mode()&fs.ModeSymlink != 0:
		// A target within the source is recorded under its own name.
		if target, err := filepath.EvalSymlinks(name); err != nil || !b.Covers(target) {
			entry.Err = errSymlink
		}
	case !info.IsDir():
		entry.Err = errNotRegular
	}
	return entry
}

func stamp(info fs.FileInfo) string {
	return fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), changeTime(info).UnixNano())
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
