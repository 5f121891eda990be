package mirror

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// directory is a folder in a file system. Packs are encrypted, and whoever
// pulls may be another user, so their modes are left to the umask.
type directory string

func newDirectory(path string) (directory, error) {
	path, err := filepath.Abs(path)
	return directory(path), err
}

func (d directory) Location() backend.Location { return backend.Location{Name: string(d)} }

func (d directory) Put(_ context.Context, name string, data []byte) error {
	if err := os.MkdirAll(string(d), 0o777); err != nil { //nolint:gosec // See above.
		return err
	}
	if err := renameio.WriteFile(filepath.Join(string(d), name), data, 0o444, renameio.WithTempDir(string(d))); err != nil {
		return backend.Cause(err)
	}
	dir, err := os.Open(string(d))
	if errors.Is(err, os.ErrPermission) { // a drop box, which we may write to but not read
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Open neither follows a link nor waits on a pipe, which any writer could have left.
func (d directory) Open(_ context.Context, name string) (io.ReadCloser, error) {
	f, err := os.OpenFile(filepath.Join(string(d), name), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return f, backend.Cause(err)
}

func (d directory) List(context.Context) ([]backend.Entry, error) {
	files, err := os.ReadDir(string(d))
	var entries []backend.Entry
	for _, file := range files {
		if info, err := file.Info(); err == nil && info.Mode().IsRegular() {
			entries = append(entries, backend.Entry{Name: file.Name(), Present: true, Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return entries, backend.Cause(err)
}
