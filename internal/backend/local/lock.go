package local

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Terraform's lock is an fcntl lock on the state file. The file beside it only
// says who holds that, and blocks nothing once the holder is gone.
const lockInfoSuffix = ".lock.info"

// LockInfoPath returns the file that describes the lock on a state.
func LockInfoPath(state string) string {
	dir, base := filepath.Split(state)
	return dir + "." + strings.TrimPrefix(base, ".") + lockInfoSuffix
}

// lockedState is the inverse of LockInfoPath.
func lockedState(name string) (string, bool) {
	dir, base := filepath.Split(name)
	base, ok := strings.CutSuffix(base, lockInfoSuffix)
	if !ok || len(base) < 2 || base[0] != '.' {
		return "", false
	}
	return dir + base[1:], true
}

// Lock implements backend.Backend. A lock that is held, but not described yet
// or at all, has no Key.
func (b *Backend) Lock(_ context.Context, name string) (*backend.Lock, error) {
	lock := b.lockInfo(name)
	held, err := b.held(name)
	switch {
	case err != nil:
		return nil, err
	case held && (lock == nil || lock.Malformed):
		return &backend.Lock{Kind: backend.FileLock}, nil
	case held:
		return lock, nil
	}
	// The holder removes the file before it unlocks, so look again.
	if again := b.lockInfo(name); lock == nil || again == nil || again.Key != lock.Key {
		return nil, nil //nolint:nilnil // No lock.
	}
	lock.Leftover = true
	return lock, nil
}

func (b *Backend) lockInfo(name string) *backend.Lock {
	root, err := os.OpenRoot(b.root)
	if err != nil {
		return nil
	}
	defer root.Close()
	info, err := root.Lstat(b.relative(LockInfoPath(name)))
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	// It has mode 0600. If it is another user's, we still learn when it was taken.
	lock := &backend.Lock{Kind: backend.FileLock, Key: stamp(info), Acquired: info.ModTime(), Malformed: info.Size() == 0}
	f, info, err := b.open(LockInfoPath(name))
	if absent(err) {
		return nil
	} else if err != nil {
		return lock
	}
	defer f.Close()
	if read, err := backend.ReadLock(f, backend.FileLock, stamp(info), info.ModTime()); err == nil {
		if lock = read; !lock.Malformed {
			lock.Key = lock.ID
		}
	}
	return lock
}

// held asks without locking: even a shared lock would fail a Terraform run.
func (b *Backend) held(name string) (bool, error) {
	f, _, err := b.open(name)
	if absent(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	if unix.FcntlFlock(f.Fd(), unix.F_GETLK, &probe) != nil {
		return false, nil // Where locks do not work, nobody holds one.
	}
	return probe.Type != unix.F_UNLCK, nil
}
