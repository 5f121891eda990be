package leak

import (
	"io/fs"
	"os"
	"path/filepath"
)

// ReadableByOthers reports whether any user of the machine can read a file: its
// mode allows it, and every directory above lets them through.
func ReadableByOthers(path string) bool {
	const othersRead, othersSearch = 0o004, 0o001
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return false
	}
	for needed := fs.FileMode(othersRead); ; path, needed = filepath.Dir(path), othersSearch {
		if info, err := os.Stat(path); err != nil || info.Mode()&needed == 0 {
			return false
		}
		if path == filepath.Dir(path) {
			return true
		}
	}
}
