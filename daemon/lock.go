package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

const lockName = "watch.lock"

// Claim makes this process the archive's one daemon, until release is called or
// the process dies.
func Claim(ctx context.Context, archiveDir string) (release func() error, err error) {
	lock := flock.New(filepath.Join(archiveDir, lockName))
	// Running takes the lock for a moment, so one refusal proves nothing.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(brief, 10*time.Millisecond); brief.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("another `tfblackbox watch` is using the archive in %s; give that one all the sources, or this one another --archive", archiveDir)
	} else if err != nil {
		return nil, err
	}
	if err := snapshot.HandOver(lock.Path()); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock.Close, nil
}

// Running reports whether a daemon has claimed the archive.
func Running(archiveDir string) bool {
	lock := flock.New(filepath.Join(archiveDir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
