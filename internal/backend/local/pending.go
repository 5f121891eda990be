package local

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// pendingPattern names a file that WritePrivate has yet to finish. renameio does
// not let its caller choose such a name.
const pendingPattern = ".tfblackbox-*.pending"

// Pending reports whether name is a file that WritePrivate has yet to finish.
// It is about to be renamed, and so starts no history.
func Pending(name string) bool {
	matched, _ := filepath.Match(pendingPattern, filepath.Base(name)) // The pattern is valid.
	return matched
}

// WritePrivate makes a file with mode 0600 appear whole, or leaves an existing
// one as it was. It is for output; a live state needs a Writer.
func WritePrivate(path string, content io.WriterTo) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe or a device
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = content.WriteTo(f)
		return errors.Join(err, f.Close())
	}
	f, err := os.CreateTemp(filepath.Dir(path), pendingPattern)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name()) // It is gone after a success.
	_, err = content.WriteTo(f)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
