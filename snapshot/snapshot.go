package snapshot

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// ID names a snapshot. It is derived from what was recorded and where, so a
// snapshot keeps it from one archive to the next. It prints as twelve hex
// digits, which nobody takes for a serial.
type ID int64

const idDigits = 12

func (id ID) String() string { return fmt.Sprintf("%0*x", idDigits, int64(id)) }

// MarshalText makes an ID a string in JSON and in logs.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, idDigits*4)
	if err != nil || len(text) != idDigits {
		return fmt.Errorf("%q is not a snapshot id", text)
	}
	*id = ID(n)
	return nil
}

func newID(m message) ID {
	sum := sha256.Sum256(m)
	return ID(binary.BigEndian.Uint64(sum[:]) >> (64 - idDigits*4))
}

// Digest is a SHA-256 or a keyed hash of the same size.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText makes a Digest a string in JSON and in logs.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (d *Digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return fmt.Errorf("a hash has %d hex digits, not %d", hex.EncodedLen(len(d)), len(text))
	}
	_, err := hex.Decode(d[:], text)
	return err
}

// Scan reads a Digest from the database. One of the wrong length comes out
// wrong, and fails whatever check it is for.
func (d *Digest) Scan(src any) error {
	blob, _ := src.([]byte)
	*d = Digest{}
	copy(d[:], blob)
	return nil
}

// Position is a place in a state's history.
type Position struct {
	Written time.Time
	Tie     int64 // orders versions that the backend dates alike
}

// Compare orders positions from old to new.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(unixNano(p.Written), unixNano(q.Written)), cmp.Compare(p.Tie, q.Tie))
}

// Via says how a snapshot reached us, if not by reading the state itself.
type Via string

// The ways in.
const (
	ViaBackend Via = ""
	ViaBackup  Via = "backup" // a *.backup file
	ViaImport  Via = "import" // snapshot --as
)

// Deleted is the format of a snapshot that records a state's disappearance.
const Deleted tfstate.Format = "deleted"

// Snapshot is one version seen at a state's location.
type Snapshot struct {
	tfstate.Summary
	Position

	ID      ID
	State   State
	Seen    time.Time // when it was read
	Version string    // the backend's id for it
	Via     Via
	SHA256  Digest
	Size    int64
	// Unlocked says that we saw it written while there was no lock. Mostly we
	// cannot see that, and only Lock tells.
	Unlocked bool
	Origin   Origin // empty if this archive read it itself
	Removed  Action // Prune or Purge, once it is only an entry in the journal

	// History fills these in.
	Lock         *Lock  // the lock it was written under, if that is known
	Restore      *Event // the restore that wrote it, if this archive did
	Job          *Job   // the command that wrote it, if `run` saw that
	Intermediate bool   // a later snapshot belongs to the same run
	// Detached says that what it should be compared with has been removed, so that
	// nothing can be concluded from how it differs from the snapshot before.
	Detached bool

	copies []*Snapshot // other accounts of it, which the history leaves out
	seq    int64       // its journal entry
	depth  int         // deltas since a full copy; only a hint, as a prune may change it
	novel  int64       // bytes that it does not share with the one stored before it
}

// HasContent reports whether there are bytes to read, if only zero of them.
func (s *Snapshot) HasContent() bool { return s.Format != Deleted }

// wiped is the Defect of a deletion that took the whole checkout with it.
const wiped = "with its whole checkout"

// Wiped reports whether s records that a state went with its whole checkout.
func (s *Snapshot) Wiped() bool { return s.Format == Deleted && s.Defect == wiped }

// Restored reports whether tfblackbox wrote s, from this archive or another.
func (s *Snapshot) Restored() bool {
	return s.Restore != nil || s.Lock != nil && s.Lock.Operation == RestoreOperation
}

// Restorable reports whether s is a state that some release of Terraform could use.
func (s *Snapshot) Restorable() bool {
	return s.Format.Whole() || s.Format == tfstate.Unknown && s.IsState()
}

// HasSerial reports whether Serial and Lineage come from the content.
func (s *Snapshot) HasSerial() bool { return s.Format.Whole() || s.Lineage != "" }

const (
	ownColumns = `s.seq, s.id, coalesce(j.at, 0), s.written, s.tie, s.version, s.via, s.sha256, s.size,
		s.format, s.defect, s.serial, s.lineage, s.tool, s.instances, s.managed, s.unlocked, s.origin, s.removed, s.depth, s.novel`
	snapshotColumns = ownColumns + `, s.state, t.store, t.name`
	selectSnapshots = `SELECT ` + snapshotColumns + ` FROM snapshots s JOIN states t ON t.id = s.state LEFT JOIN journal j USING (seq) `

	oldestFirst = ` ORDER BY s.written, s.tie, s.seq`
	newestFirst = ` ORDER BY s.written DESC, s.tie DESC, s.seq DESC`
)

func (s *Snapshot) fields() []any {
	return append(s.ownFields(), &s.State.id, &s.State.Store, &s.State.Name)
}

// ownFields leaves out the state. database/sql sets named types by reflection,
// which a long history would notice.
func (s *Snapshot) ownFields() []any {
	return []any{
		&s.seq, (*int64)(&s.ID),
		nanos{&s.Seen},
		nanos{&s.Written},
		&s.Tie, &s.Version, (*string)(&s.Via), &s.SHA256, &s.Size,
		(*string)(&s.Format), &s.Defect, &s.Serial, &s.Lineage, &s.Tool, &s.Instances, &s.Managed, &s.Unlocked,
		(*string)(&s.Origin), (*string)(&s.Removed), &s.depth, &s.novel,
	}
}

// journalled returns everything about s that the journal vouches for.
func (s *Snapshot) journalled() message {
	return message{}.
		text(s.State.Store, s.State.Name, s.Version, string(s.Via), string(s.SHA256[:]), string(s.Format), s.Defect, s.Lineage, s.Tool, strconv.FormatBool(s.Unlocked), string(s.Origin)).
		number(int64(s.ID), unixNano(s.Written), s.Tie, s.Size, s.Serial, int64(s.Instances), int64(s.Managed))
}

// State is a location that the archive knows.
type State struct {
	backend.Location

	id  int64
	tip sql.NullInt64
}

// Errored reports whether this is where Terraform leaves a state that it could
// not save to its backend.
func (s State) Errored() bool { return path.Base(s.Name) == "errored.tfstate" }

const selectStates = `SELECT id, store, name, tip FROM states `

func (s *State) fields() []any { return []any{&s.id, &s.Store, &s.Name, &s.tip} }
