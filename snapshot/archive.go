// Package snapshot is the archive: every recorded version of every state, the
// locks they were written under and the journal, in one SQLite file. It holds
// all of the project's SQL. docs/archive.md describes the format.
//
// Three invariants hold for any number of processes sharing an archive:
//
//   - A snapshot, its content and its journal entry commit together and
//     durably, or not at all.
//   - Content is decoded again before it commits, and authenticated on every read.
//   - A history's order does not depend on the order of arrival.
package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"

	"github.com/tfblackbox/tfblackbox/migrations"
)

const databaseName = "archive.db"

// ErrNoArchive means that nothing has been recorded in a directory yet.
var ErrNoArchive = errors.New("there is no archive")

// Options says where an archive is and how it is kept.
type Options struct {
	Dir    string
	Create bool // make the archive if there is none

	Key     string // the key itself; if empty, it is read from KeyFile
	KeyFile string // defaults to a file in Dir

	// MinFree is the free space below which nothing more is recorded. Zero
	// means a default that suits the file system's size.
	MinFree uint64
}

// Archive is an open archive. It is safe for concurrent use.
type Archive struct {
	dir     string
	origin  Origin
	minFree uint64
	keys    keys
	tips    tips
	codec   codec // for whoever holds the writer

	// SQLite has one writer at a time, and a transaction that starts out reading
	// cannot wait to become it. So writes queue for a connection of their own.
	writer *sql.DB
	reader *sql.DB
}

// Open opens the archive in opts.Dir and brings its schema up to date.
func Open(ctx context.Context, opts Options) (*Archive, error) {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil, err
	}
	if opts.Dir = dir; opts.KeyFile == "" {
		opts.KeyFile = filepath.Join(dir, "key")
	}
	path := filepath.Join(dir, databaseName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !opts.Create {
		return nil, fmt.Errorf("%w in %s: `tfblackbox watch` or `tfblackbox snapshot` starts one, and --archive names another", ErrNoArchive, dir)
	}
	a := &Archive{dir: dir, minFree: opts.MinFree, writer: connect(path, "immediate"), reader: connect(path, "deferred")}
	a.writer.SetMaxOpenConns(1)
	a.reader.SetMaxOpenConns(4)
	a.reader.SetMaxIdleConns(4)
	if !a.current(ctx) {
		err = a.setUp(ctx, opts)
	}
	if err == nil {
		err = a.unlock(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the archive in %s: %w", dir, classify(err)), a.Close())
	}
	return a, nil
}

// Close releases the archive.
func (a *Archive) Close() error { return errors.Join(a.reader.Close(), a.writer.Close()) }

// Dir returns the archive's directory.
func (a *Archive) Dir() string { return a.dir }

// current reports whether the archive is ready for use as it is.
func (a *Archive) current(ctx context.Context) bool {
	if info, err := os.Stat(filepath.Join(a.dir, databaseName)); err != nil || info.Size() == 0 {
		return false
	}
	var version int
	err := a.reader.QueryRowContext(ctx, `SELECT max(version_id) FROM goose_db_version, archive`).Scan(&version)
	return err == nil && version == migrations.Latest
}

// setUp creates or migrates the archive. Every step can be repeated, so a
// process that dies here leaves nothing that the next cannot finish.
func (a *Archive) setUp(ctx context.Context, opts Options) error {
	if err := makePrivateDir(a.dir); err != nil {
		return err
	}
	lock := flock.New(a.dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	// SQLite would create it 0644, and gives the WAL the database's mode.
	if err := createPrivate(filepath.Join(a.dir, databaseName)); err != nil {
		return err
	}
	if _, err := a.writer.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, a.writer, migrations.Files)
	if err != nil {
		return err
	}
	if version, err := provider.GetDBVersion(ctx); err != nil {
		return err
	} else if version > migrations.Latest {
		return fmt.Errorf("it has format %d, and this release reads up to %d: upgrade tfblackbox", version, migrations.Latest)
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	return a.initialise(ctx, opts)
}

// initialise gives a new archive its key and identity.
func (a *Archive) initialise(ctx context.Context, opts Options) error {
	var used bool
	err := a.writer.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM archive) OR EXISTS (SELECT 1 FROM journal)`).Scan(&used)
	if err != nil || used {
		return err
	}
	if opts.Key == "" {
		if err := createKey(opts.KeyFile); err != nil {
			return err
		}
	}
	keys, err := loadKeys(opts)
	if err != nil {
		return err
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	_, err = a.writer.ExecContext(ctx, `INSERT INTO archive (host, key_check, seal) VALUES (?, ?, ?)`, host, keys.check, keys.seal(Head{}))
	return errors.Join(err, syncDir(a.dir), syncDir(filepath.Dir(a.dir)))
}

func (a *Archive) unlock(ctx context.Context, opts Options) (err error) {
	var check []byte
	err = a.reader.QueryRowContext(ctx, `SELECT host || '/' || id, key_check FROM archive`).Scan(&a.origin, &check)
	if errors.Is(err, sql.ErrNoRows) {
		return fmt.Errorf("%w: its identity is missing", ErrDamaged)
	} else if err != nil {
		return err
	}
	if a.keys, err = loadKeys(opts); err != nil {
		return err
	}
	if string(check) != string(a.keys.check) {
		return errors.New("the key given is not the one that it was created with; check --key-file and TFBLACKBOX_KEY")
	}
	return nil
}

// makePrivateDir leaves alone a directory that holds other things.
func makePrivateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > 0 {
		return err
	}
	return os.Chmod(dir, 0o700) //nolint:gosec // A directory needs its search bit.
}

// createPrivate never opens an existing file: closing it would drop the POSIX
// locks that SQLite holds on it.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(f.Close(), HandOver(path))
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) { // a parent that we may only pass through
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
