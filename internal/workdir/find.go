package workdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Initialised returns the working directories at or below root that have a
// backend cache. It passes over what it cannot read, and follows no symlink.
func Initialised(root string) (paths []string) {
	data := dataDir()
	if filepath.IsAbs(data) { // It does not say whose it is.
		return nil
	}
	_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil || !entry.IsDir():
		case slices.Contains([]string{".git", "node_modules", filepath.Base(data)}, entry.Name()):
			return fs.SkipDir
		default:
			if _, err := os.Lstat(filepath.Join(root, path, data, "terraform.tfstate")); err == nil {
				paths = append(paths, filepath.Join(root, path))
			}
		}
		return nil
	})
	return paths
}
