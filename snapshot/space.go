package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// ErrLowSpace means that recording has stopped to leave room on the disk. A
// full disk tears Terraform's own state, so we must never be what fills it.
var ErrLowSpace = errors.New("recording has stopped for lack of disk space")

// The default reserve is this, or a twentieth of a smaller file system.
const defaultReserve = 512 << 20

// CheckSpace returns ErrLowSpace if nothing more would be recorded.
func (a *Archive) CheckSpace() error {
	_, err := a.room(0)
	return err
}

// room returns the free space above the reserve, which must be more than need.
func (a *Archive) room(need int64) (int64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(a.dir, &fs); err != nil {
		return 0, fmt.Errorf("measure free space in %s: %w", a.dir, err)
	}
	block := uint64(fs.Bsize) //nolint:gosec // A block size is positive.
	free, reserve := fs.Bavail*block, a.minFree
	if reserve == 0 {
		reserve = min(defaultReserve, fs.Blocks*block/20)
	}
	if free <= reserve || free-reserve <= uint64(need) { //nolint:gosec // A size is not negative.
		return 0, fmt.Errorf("%w: %s has %s free and %s is kept in reserve; free some space, or lower min_free_space",
			ErrLowSpace, a.dir, humanize.IBytes(free), humanize.IBytes(reserve))
	}
	return int64(min(free-reserve, 1<<62)), nil //nolint:gosec // Bounded here.
}

// spend accounts for n bytes that are about to be stored.
func (tx *Tx) spend(n int) (err error) {
	// They go to the write-ahead log first, and then to the database as well.
	need := 2 * int64(n)
	if tx.spent += need; tx.spent >= tx.room {
		tx.room, err = tx.archive.room(tx.spent)
	}
	return err
}

// Compact writes the database anew and empties its write-ahead log, so that
// neither file keeps anything of what was removed.
func (a *Archive) Compact(ctx context.Context) error {
	conn, err := a.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = a.vacuum(ctx, conn)
	var busy, frames, moved int
	if err := conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved); err != nil {
		return classify(err)
	}
	if busy != 0 {
		return errors.New("another process has been reading the archive for over a minute, so its write-ahead log cannot be emptied")
	}
	return classify(err)
}

// vacuum is needed as secure_delete zeroes a row, but not the copies that
// rebalancing has left of it in the slack of other pages.
func (a *Archive) vacuum(ctx context.Context, conn *sql.Conn) error {
	var size int64
	if err := conn.QueryRowContext(ctx, `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size); err != nil {
		return err
	}
	if _, err := a.room(2 * size); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, `PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY`)
	return err
}
