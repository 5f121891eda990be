package snapshot

import (
	"context"
	"database/sql"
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

// Absence is the error for one who asks for a removed snapshot.
func (s *Snapshot) Absence() error {
	return fmt.Errorf("snapshot %s of %s was %sd: %w", s.ID, s.State, s.Removed, ErrRemoved)
}

// removedCopy returns a removed snapshot that s, from another witness, would
// bring back. Without a version id, only the content shows two accounts to be
// of one snapshot.
func (tx *Tx) removedCopy(s *Snapshot) (*Snapshot, error) {
	return first(tx.ctx, tx.sql, (*Snapshot).fields, selectSnapshots+`
		WHERE s.state = ? AND s.sha256 = ? AND s.removed != '' AND (s.id = ? OR ? OR ? AND s.removed = ?)`,
		s.State.id, s.SHA256[:], s.ID, s.Via == ViaBackup, s.unversioned(), Purge)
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
// state's, and must hold nothing that only they did.
func (tx *Tx) Remove(state State, snapshots []*Snapshot, e Event, dossier []byte) error {
	doomed := map[int64]bool{}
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
