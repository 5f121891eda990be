package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Writer changes a local state. It rewrites the file in place, because
// Terraform's lock belongs to the file itself: after a rename, a running apply
// would write to one that nobody can see.
type Writer struct {
	source *Backend
	fsync  func(*os.File) error

	dir     *os.Root
	file    *os.File
	created bool   // there was no file until we opened it
	info    bool   // the lock's description is ours
	stamp   string // at the last Read; empty if there was nothing
	// unsynced is the first failure of fsync. The kernel reports it only once, and
	// reading goes on giving what the disk does not have.
	unsynced error
}

var _ backend.Writer = (*Writer)(nil)

// NewFile returns the source that is one state file, whatever its name. path
// comes from Resolve.
func NewFile(path string) *Backend { return &Backend{path: path, root: filepath.Dir(path)} }

// NewWriter returns a Writer for the state at path, which comes from Resolve.
func NewWriter(path string) *Writer { return &Writer{source: NewFile(path), fsync: (*os.File).Sync} }

func (w *Writer) base() string { return filepath.Base(w.source.path) }

// Read implements backend.Writer.
func (w *Writer) Read(ctx context.Context) (*backend.Object, error) {
	if resolved, err := Resolve(w.source.path); err != nil || resolved != w.source.path {
		return nil, errRedirected
	}
	entry := w.source.Stat(ctx, w.source.path)
	if w.stamp = ""; absent(entry.Err) || entry.Err == nil && (!entry.Present || w.created && entry.Size == 0) {
		return nil, nil //nolint:nilnil // There is no state.
	} else if entry.Err != nil {
		return nil, entry.Err
	}
	w.stamp = entry.Stamp
	return w.source.Open(ctx, entry)
}

var errRedirected = errors.New("a symlink now stands in its path, and is not followed; name the real file with --to")

// open opens the file for writing, and makes it and its directories if need be.
func (w *Writer) open() (err error) {
	if w.file != nil {
		return nil
	}
	if w.dir, err = openDir(w.source.root); err != nil {
		return err
	}
	if info, err := w.dir.Lstat(w.base()); err == nil && !info.Mode().IsRegular() {
		return errNotRegular
	}
	const flags = os.O_RDWR | syscall.O_NONBLOCK
	if w.file, err = w.dir.OpenFile(w.base(), flags, 0); absent(err) {
		w.file, err = w.dir.OpenFile(w.base(), flags|os.O_CREATE|os.O_EXCL, 0o600)
		if w.created = err == nil; w.created {
			err = inheritOwner(w.dir, w.base())
		}
	}
	return backend.Cause(err)
}

// openDir goes down one directory at a time, so that a symlink slipped into the
// path cannot lead a privileged restore elsewhere.
func openDir(path string) (*os.Root, error) {
	parent, name := filepath.Split(path)
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, errRedirected
	}
	if name == "" {
		return os.OpenRoot(path)
	}
	above, err := openDir(filepath.Clean(parent))
	if errors.Is(err, fs.ErrPermission) { // We may only pass through it, so we are not privileged.
		return os.OpenRoot(path)
	} else if err != nil {
		return nil, err
	}
	defer above.Close()
	dir, err := above.OpenRoot(name)
	if errors.Is(err, fs.ErrNotExist) {
		if err = errors.Join(above.Mkdir(name, 0o750), inheritOwner(above, name)); err == nil {
			dir, err = above.OpenRoot(name)
		}
	}
	return dir, err
}

// inheritOwner gives what root creates to the directory's owner, whose
// Terraform has to use it.
func inheritOwner(dir *os.Root, name string) error {
	info, err := dir.Stat(".")
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t) //nolint:forcetypeassert // Always so on Unix.
	return dir.Lchown(name, int(owner.Uid), int(owner.Gid))
}

// Lock implements backend.Writer.
func (w *Writer) Lock(ctx context.Context, info tfstate.LockInfo) error {
	if err := w.lockFile(ctx); err != nil {
		return err
	}
	// One that is there was left by a holder who died.
	if err := w.dir.Remove(LockInfoPath(w.base())); err != nil && !absent(err) {
		return backend.Cause(err)
	}
	f, err := w.dir.OpenFile(LockInfoPath(w.base()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if w.info = err == nil; err != nil {
		return backend.Cause(err)
	}
	_, err = f.Write(info.JSON())
	return errors.Join(err, f.Close(), inheritOwner(w.dir, LockInfoPath(w.base())))
}

func (w *Writer) lockFile(ctx context.Context) error {
	err := w.open()
	if err == nil {
		err = unix.FcntlFlock(w.file.Fd(), SetOpenFileLock, &unix.Flock_t{Type: unix.F_WRLCK})
	}
	// A plan deletes the empty file that it locked, perhaps between our open and our lock.
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, fs.ErrExist) || err == nil && !w.inPlace() {
		w.created = false // It is the holder's now.
		lock, _ := w.source.Lock(ctx, w.source.path)
		return &backend.HeldError{Lock: cmp.Or(lock, &backend.Lock{Kind: backend.FileLock})}
	}
	return err
}

func (w *Writer) inPlace() bool {
	ours, err := w.file.Stat()
	named, err2 := os.Lstat(w.source.path)
	return err == nil && err2 == nil && os.SameFile(ours, named)
}

// Write implements backend.Writer.
func (w *Writer) Write(_ context.Context, data []byte) error {
	if err := w.open(); err != nil {
		return err
	}
	info, err := w.file.Stat()
	if err != nil {
		return err
	}
	if unchanged := stamp(info) == w.stamp || w.stamp == "" && info.Size() == 0; !unchanged || !w.inPlace() {
		return backend.ErrChanged
	}
	// Claim the room first: a full disk then leaves the old content as it was.
	if old := info.Size(); int64(len(data)) > old {
		if err := w.sync(make([]byte, int64(len(data))-old), old); err != nil {
			return errors.Join(err, w.file.Truncate(old))
		}
	}
	// The first byte is wrong until all the others are right. A crash in between
	// leaves a file that Terraform refuses, not an empty one that it would take
	// for no state, nor a mix of two that might parse.
	if err := w.sync([]byte{0}, 0); err != nil {
		return err
	}
	if err := w.file.Truncate(int64(len(data))); err != nil {
		return err
	}
	if err := w.sync(data[1:], 1); err != nil {
		return err
	}
	return w.sync(data[:1], 0)
}

func (w *Writer) sync(data []byte, offset int64) error {
	if _, err := w.file.WriteAt(data, offset); err != nil {
		return backend.Cause(err)
	}
	return w.flush(w.file)
}

func (w *Writer) flush(f *os.File) error {
	if err := w.fsync(f); err != nil && w.unsynced == nil {
		w.unsynced = fmt.Errorf("%w: %w", backend.ErrNotDurable, backend.Cause(err))
	}
	return w.unsynced
}

// Settle implements backend.Writer. A new file's name has to be durable too.
func (w *Writer) Settle(context.Context, []byte) error {
	if !w.created {
		return nil
	}
	dir, err := w.dir.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(w.flush(dir), dir.Close())
}

// Unlock implements backend.Writer.
func (w *Writer) Unlock(context.Context) (err error) {
	if w.info {
		err = w.dir.Remove(LockInfoPath(w.base()))
	}
	if w.file != nil {
		if info, statErr := w.file.Stat(); w.created && statErr == nil && info.Size() == 0 && w.inPlace() {
			err = errors.Join(err, w.dir.Remove(w.base()))
		}
		err = errors.Join(err, w.file.Close())
	}
	if w.dir != nil {
		err = errors.Join(err, w.dir.Close())
	}
	*w = Writer{source: w.source, fsync: w.fsync}
	return err
}

// Locks implements backend.Writer.
func (w *Writer) Locks(ctx context.Context) ([]*backend.Lock, error) {
	lock, err := w.source.Lock(ctx, w.source.path)
	if lock == nil {
		return nil, err
	}
	return []*backend.Lock{lock}, err
}

// Break implements backend.Writer. Only a leftover can be removed: a live lock
// ends with its process.
func (w *Writer) Break(ctx context.Context, lock *backend.Lock) (err error) {
	defer func() { err = errors.Join(err, w.Unlock(ctx)) }()
	if err := w.lockFile(ctx); err != nil {
		return fmt.Errorf("%w; a local lock ends when its process does", err)
	}
	if again := w.source.lockInfo(w.source.path); again == nil || again.Key != lock.Key {
		return backend.ErrChanged
	}
	w.info = true
	return nil
}
