// Package backend defines how states are listed and read from where Terraform
// keeps them. A Backend never writes or takes a lock; a Writer does.
package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Location identifies a state.
type Location struct {
	// Store tells equal names apart: an S3 endpoint's host, or another machine.
	// It is empty for this machine, for AWS and for names that a user chose.
	Store string
	// Name is an absolute path, s3://bucket/key, or a name that a user chose.
	Name string
}

// String returns the name qualified by its store.
func (l Location) String() string {
	if l.Store == "" {
		return l.Name
	}
	return l.Store + ":" + l.Name
}

// Backend is one source: a file, a directory tree or a bucket prefix. Its
// methods are safe for concurrent use, and take and return Location names.
type Backend interface {
	// Location returns the source's own name and store.
	Location() Location

	// Covers reports whether a name lies within the source.
	Covers(name string) bool

	// List yields every file or object that might be a state or a state's
	// backup. An error means that the source as a whole could not be read, and
	// ends the listing; trouble with one name is in its Entry.
	List(ctx context.Context) iter.Seq2[Entry, error]

	// Stat returns the entry for one name. Absence is not an error.
	Stat(ctx context.Context, name string) Entry

	// Open reads an entry's current content. It returns ErrChanged if that is
	// gone. The reader returns ErrChanged instead of io.EOF if what it gave may
	// be a mix of two versions.
	Open(ctx context.Context, entry Entry) (*Object, error)

	// Lock returns the lock on a state, or nil. It disturbs no holder.
	Lock(ctx context.Context, name string) (*Lock, error)
}

// Reads reports whether a location lies within a backend.
func Reads(b Backend, location Location) bool {
	return b.Location().Store == location.Store && b.Covers(location.Name)
}

// Versioned is a Backend that may keep old versions.
type Versioned interface {
	Backend

	// Versioning says whether the source does so at present.
	Versioning(ctx context.Context) (Versioning, error)

	// Histories yields the history of the named state and that of its lock,
	// back to since at least. With no name it yields every history there is.
	Histories(ctx context.Context, name string, since time.Time) iter.Seq2[History, error]

	// OpenVersion reads one version from a state's history.
	OpenVersion(ctx context.Context, name string, version Version) (*Object, error)

	// LockVersion reads one version from a lock's history.
	LockVersion(ctx context.Context, name string, version Version) (*Lock, error)
}

// Versioning is how much of its past a source can give.
type Versioning int

// The degrees of versioning.
const (
	VersionsNone   Versioning = iota
	VersionsHidden            // we may not list them
	VersionsOld               // those it has can be listed, but new writes may leave none
	VersionsKept
)

// Listable reports whether Histories works.
func (v Versioning) Listable() bool { return v >= VersionsOld }

// Notifier is a Backend that can say when to look. Its hints may be late,
// repeated or lost.
type Notifier interface {
	Backend

	// Notify starts to send hints to l, and returns once changes are noticed.
	// It stops when ctx ends; wait returns after that.
	Notify(ctx context.Context, l Listener) (wait func())
}

// Listener receives a Notifier's hints. Its methods must not block.
type Listener interface {
	// Changed says that a state, its lock or a backup may have changed.
	Changed(name string)
	// Missed says that hints were lost, so that only a listing will tell.
	Missed()
	// Deaf says why no hints arrive for some or all of the source. It is
	// repeated in every listing for as long as that lasts.
	Deaf(reason string)
}

// ErrChanged means that the content was replaced or removed while it was read.
var ErrChanged = errors.New("it changed while it was being read")

// Entry describes a name without reading it.
type Entry struct {
	Name string
	Err  error // why it cannot be read; no other field is then set

	Present  bool
	Size     int64
	Modified time.Time
	Stamp    string // differs whenever the content does
	Locked   bool   // a lock file or object stands beside it
	Unlocked bool   // it was seen to be written while there was none
	BackupOf string // the state that this is an earlier copy of
}

// NamedAsState reports whether only a state would have this name. Other names
// have to be recognised by their content.
func NamedAsState(name string) bool {
	return strings.HasSuffix(path.Base(name), ".tfstate") && !strings.HasSuffix(name, "/.terraform/terraform.tfstate")
}

// Object is an open version of a state.
type Object struct {
	io.ReadCloser

	Size     int64
	Version  string    // the backend's id for it, if it has such ids
	Modified time.Time // when it was written

	// Placed is set where states are rewritten in place, so that an empty or
	// broken one may be a write in progress. It says when the file last changed
	// in any way, which for one that was moved there is later than Modified.
	Placed time.Time
}

// History is what a backend keeps of one state, or of its lock.
type History struct {
	Name       string
	OfLock     bool
	Versions   []Version // oldest first
	Incomplete bool      // the server is known to have left some out
}

// Version is one entry of a History.
type Version struct {
	ID       string // unique within the history, and never reused
	Modified time.Time
	Size     int64
	Deleted  bool
}

// Lock is one holding of a state's lock.
type Lock struct {
	tfstate.LockInfo // empty if it is malformed or unreadable

	Kind      LockKind
	Key       string    // tells this holding from all others of the same lock
	Acquired  time.Time // by the clock that dates the state's versions
	Malformed bool
	Leftover  bool // its holder is gone, and it blocks nothing
}

// LockKind is a mechanism of locking.
type LockKind string

// The mechanisms.
const (
	FileLock   LockKind = "local"
	ObjectLock LockKind = "tflock"
	TableLock  LockKind = "dynamodb"
)

// MaxLockSize bounds what is read of a lock. Real ones have 200 bytes.
const MaxLockSize = 64 << 10

// ReadLock parses a lock file or object.
func ReadLock(r io.Reader, kind LockKind, key string, acquired time.Time) (*Lock, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxLockSize))
	if err != nil {
		return nil, err
	}
	info, ok := tfstate.ParseLockInfo(data)
	return &Lock{LockInfo: info, Kind: kind, Key: key, Acquired: acquired, Malformed: !ok}, nil
}

// Cause drops the system call and the path from a file error, for messages that
// name the file themselves.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
