package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// A snapshot that is pruned or purged loses its content and keeps its row. So
// the journal still verifies, its serial is no gap, and it is not taken for new
// when it is read again.

// ErrRemoved means that a snapshot has been pruned or purged.
var ErrRemoved = errors.New("its content is no longer in the archive")

// RemovedError is ErrRemoved, for one who asks for a snapshot that is known.
type RemovedError struct{ Snapshot *Snapshot }

func (e *RemovedError) Error() string {
	return fmt.Sprintf("snapshot %s of %s was %sd: %s", e.Snapshot.ID, e.Snapshot.State, e.Snapshot.Removed, ErrRemoved)
}

func (e *RemovedError) Unwrap() error { return ErrRemoved }

// ErrStale means that a state has gained snapshots since its history was read.
var ErrStale = errors.New("it has new snapshots")

// removedCopy returns a removed snapshot that s, from another witness, would
// bring back. Without a version id, only the content shows two accounts to be
// of one snapshot. Pruned content may return, though: if something else was
// written in between, s is a rollback.
func (tx *Tx) removedCopy(s *Snapshot) (*Snapshot, error) {
	return first(tx.ctx, tx.sql, (*Snapshot).fields, selectSnapshots+`
		WHERE s.state = ?1 AND s.sha256 = ?2 AND s.removed != '' AND (s.id = ?3 OR ?4 OR ?5 AND (s.removed = ?6 OR s.written = ?7 OR NOT EXISTS (
			SELECT 1 FROM snapshots WHERE state = ?1 AND sha256 != ?2 AND written BETWEEN min(s.written, ?7) AND max(s.written, ?7))))`,
		s.State.id, s.SHA256[:], s.ID, s.Via == ViaBackup, s.unversioned(), Purge, nanos{&s.Written})
}

// Stored returns every row of h that has content, in the order that is quickest
// to read. It has the accounts that h leaves out, which can differ from those kept.
func (h *History) Stored() (rows []*Snapshot) {
	for _, s := range h.Entries {
		rows = append(rows, s.Accounts()...)
	}
	rows = slices.DeleteFunc(rows, func(s *Snapshot) bool { return s.Removed != "" || !s.HasContent() })
	slices.SortFunc(rows, func(a, b *Snapshot) int { return int(a.seq - b.seq) })
	return rows
}

// Remove takes away the content of snapshots of one state, and of their other
// accounts. e is the Prune or Purge to enter in the journal. dossier replaces the
// state's, and must hold nothing that only they did. Both were worked out
// from h, so if that is out of date, Remove returns ErrStale.
func (tx *Tx) Remove(h *History, snapshots []*Snapshot, e Event, dossier []byte) error {
	if err := tx.checkCurrent(h); err != nil {
		return err
	}
	state, doomed := h.State, map[int64]bool{}
	e.State = state.String()
	for _, s := range snapshots {
		e.Snapshots = append(e.Snapshots, s.ID)
		for _, row := range s.Accounts() {
			doomed[row.seq] = true
		}
	}
	if err := tx.rebase(state, doomed); err != nil {
		return err
	}
	for _, seq := range slices.Sorted(maps.Keys(doomed)) {
		err := errors.Join(tx.dropChunks(seq), tx.exec(`
			UPDATE snapshots SET removed = ?, warrant = ?, base = NULL, depth = 0, replay = 0, novel = 0, first_chunk = 0, chunks = 0 WHERE seq = ?`,
			e.Action, tx.archive.keys.warrant(seq, e.Action), seq))
		if err != nil {
			return err
		}
	}
	return errors.Join(
		tx.exec(`UPDATE states SET tip = (SELECT max(seq) FROM snapshots WHERE state = ?1 AND chunks > 0) WHERE id = ?1`, state.id),
		tx.markRemoval(Subject{StateSubject, state.Location}, true),
		tx.exec(`DELETE FROM objects WHERE state = ?`, state.id),
		tx.replaceDossier(state, Dossier{Body: dossier}),
		tx.Log(e))
}

func (tx *Tx) checkCurrent(h *History) error {
	var newest int64
	for _, s := range h.Entries {
		for _, row := range s.Accounts() {
			newest = max(newest, row.seq)
		}
	}
	newer, err := first(tx.ctx, tx.sql, column[int64], `SELECT seq FROM snapshots WHERE state = ? AND seq > ?`, h.State.id, newest)
	if newer != nil {
		return fmt.Errorf("%s: %w", h.State, ErrStale)
	}
	return err
}

func (tx *Tx) dropChunks(seq int64) error {
	return tx.exec(`
		DELETE FROM chunks WHERE id IN (
			SELECT c.id FROM snapshots s JOIN chunks c ON c.id BETWEEN first_chunk AND first_chunk + s.chunks - 1 WHERE seq = ?)`, seq)
}

// rebase encodes anew each snapshot that builds on a doomed one, against the
// nearest in its chain that stays. No chain gets longer by that.
func (tx *Tx) rebase(state State, doomed map[int64]bool) error {
	rows, err := all(tx.ctx, tx.sql, (*storage).fields, `SELECT `+storageColumns+` FROM snapshots WHERE state = ? AND chunks > 0 ORDER BY seq`, state.id)
	reader := &Reader{archive: tx.archive, q: tx.sql}
	nearest := map[int64]*storage{}
	for i := 0; i < len(rows) && err == nil; i++ {
		st := &rows[i]
		if doomed[st.seq] {
			nearest[st.seq] = nearest[st.base.Int64]
			continue
		}
		if nearest[st.seq] = st; doomed[st.base.Int64] {
			// One that cannot be read is lost already, and must not keep a secret from being erased.
			if err = tx.encodeAgain(reader, st, nearest[st.base.Int64]); errors.Is(err, ErrDamaged) {
				err = nil
			}
		}
	}
	return err
}

func (tx *Tx) encodeAgain(reader *Reader, st, against *storage) (err error) {
	var base *tfstate.Document
	if against != nil {
		if base, err = reader.decode(tx.ctx, against.seq); err != nil {
			return err
		}
	}
	doc, err := reader.read(tx.ctx, st.seq, st.sha256)
	if err != nil {
		return err
	}
	fresh := storage{seq: st.seq, sha256: st.sha256, novel: doc.Size()}
	if err := errors.Join(tx.writeChunks(&fresh, doc, against, base), tx.dropChunks(st.seq)); err != nil {
		return err
	}
	*st = fresh
	return tx.exec(`UPDATE snapshots SET base = ?, depth = ?, replay = ?, novel = ?, first_chunk = ?, chunks = ? WHERE seq = ?`,
		st.base, st.depth, st.replay, st.novel, st.firstChunk, st.chunks, st.seq)
}
