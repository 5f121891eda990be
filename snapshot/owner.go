package snapshot

import (
	"os"
	"path/filepath"
	"syscall"
)

// HandOver gives a file that root has just made to the owner of its directory,
// so that `sudo tfblackbox` leaves nothing that the service cannot open. SQLite
// does the same for its own files. For other users it does nothing.
func HandOver(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return err
	}
	if owner, ok := dir.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	return nil
}
