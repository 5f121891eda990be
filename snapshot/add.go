package snapshot

import (
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Version is something read from a state's location, to be added to its history.
type Version struct {
	backend.Location
	Position

	// Listed says that Position comes from Arrange, and is final. Otherwise the
	// version is a backup or the state's current content, and Add places it.
	Listed bool
	Placed time.Time // see backend.Object
	Seen   time.Time // taken before the read began
	ID     string    // the backend's id for it, if it has such ids
	Via    Via

	Unlocked bool // see Snapshot
	Wiped    bool // a deletion that took the state's whole checkout with it
	Insist   bool // record it anew if it was purged, since it is about to be overwritten

	Document *tfstate.Document // nil records that the state was deleted
	SHA256   Digest
}

// Add records v. If the history already has it, Add returns that snapshot,
// which may have been removed since, and false; for the deletion of a state with no history, nil and false.
func (tx *Tx) Add(v Version) (*Snapshot, bool, error) {
	state, err := tx.state(v.Location)
	if err != nil {
		return nil, false, err
	}
	s := v.snapshot(state)
	existing, isNew, err := tx.place(s, v)
	if isNew && err == nil {
		if _, err = tx.identify(s); err == nil {
			existing, err = tx.removedCopy(s)
			isNew = existing == nil
		}
	}
	if v.Insist && existing != nil && existing.Removed != "" && err == nil {
		s.Version, isNew = "", true
		placeAfter(s, existing, time.Time{})
		_, err = tx.identify(s)
	}
	if !isNew || err != nil {
		return existing, false, err
	}
	return s, true, tx.insert(s, v.Document)
}

func (v Version) snapshot(state State) *Snapshot {
	s := &Snapshot{
		Summary: tfstate.Summary{Format: Deleted}, Position: v.Position,
		State: state, Seen: v.Seen, Version: v.ID, Via: v.Via, SHA256: v.SHA256, Unlocked: v.Unlocked,
	}
	if v.Document != nil {
		s.Summary, s.Size = v.Document.Summary(), v.Document.Size()
	} else if v.Wiped {
		s.Defect = wiped
	}
	return s
}

// identity is what the ID of s is derived from, given the store by which the
// archive that read it knows its state.
func (s *Snapshot) identity(store string) message {
	m := message{}.text(store, s.State.Name, s.Version)
	if s.Version == "" {
		m = m.number(unixNano(s.Written), s.Tie).text(string(s.SHA256[:]))
	}
	return m
}

// identify gives s its ID. If this archive has read the same backend version
// before, identify returns that snapshot.
func (tx *Tx) identify(s *Snapshot) (*Snapshot, error) {
	m := s.identity(s.State.Store)
	for s.ID = newID(m); ; s.ID = newID(m) {
		holder, err := first(tx.ctx, tx.sql, (*Snapshot).fields, selectSnapshots+`WHERE s.id = ? AND s.origin = ''`, s.ID)
		if holder == nil || s.Version != "" && holder.Version == s.Version && holder.State.id == s.State.id {
			return holder, err
		}
		m = m.number(0) // 48 bits collide once in a large archive's life
	}
}

func (tx *Tx) insert(s *Snapshot, doc *tfstate.Document) (err error) {
	const rowSize = 512 // with its share of the indexes and the journal
	if err := tx.spend(rowSize); err != nil {
		return err
	}
	if s.seq, err = tx.nextSeq(); err != nil {
		return err
	}
	var st storage
	if s.Size > 0 {
		if st, err = tx.store(s, doc); err != nil {
			return err
		}
	}
	if err := tx.journal(s.Seen, "", s); err != nil {
		return err
	}
	return tx.exec(`
		INSERT INTO snapshots (seq, id, state, written, tie, version, via, sha256, size, format, defect, serial, lineage, tool,
			instances, managed, unlocked, origin, base, depth, replay, novel, first_chunk, chunks)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		s.seq, s.ID, s.State.id, nanos{&s.Written}, s.Tie, s.Version, s.Via, s.SHA256[:], s.Size, s.Format, s.Defect, s.Serial, s.Lineage, s.Tool,
		s.Instances, s.Managed, s.Unlocked, s.Origin, st.base, st.depth, st.replay, st.novel, st.firstChunk, st.chunks)
}
