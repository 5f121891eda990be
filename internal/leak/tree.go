package leak

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
)

// tree is a directory that reads cannot leave.
type tree struct{ *os.Root }

func openTree(root string) (tree, error) {
	opened, err := os.OpenRoot(root)
	return tree{opened}, err
}

// open opens a regular file, and nothing else: opening a device can have effects.
func (t tree) open(name string) (*os.File, fs.FileInfo, error) {
	notRegular := fmt.Errorf("its %s is not a regular file", filepath.Base(name))
	if info, err := t.Stat(name); err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() {
		return nil, nil, notRegular
	}
	// Without O_NONBLOCK, a FIFO put in its place since would hang us.
	f, err := t.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(notRegular, err, f.Close())
	}
	return f, info, nil
}

func (t tree) read(name string, limit int64) ([]byte, error) {
	f, info, err := t.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAtMost(f, info, limit)
}

func readAtMost(f *os.File, info fs.FileInfo, limit int64) ([]byte, error) {
	if info.Size() > limit {
		return nil, fmt.Errorf("its %s is larger than the limit of %s", info.Name(), humanize.IBytes(uint64(limit))) //nolint:gosec // Limits are positive.
	}
	data := make([]byte, info.Size())
	_, err := io.ReadFull(f, data)
	return data, err
}
