package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// A full copy ends a chain of deltas when either limit is passed. They bound
// the time and memory of a read, and how many snapshots one damaged row takes
// with it.
const maxDepth = 500

func maxReplay(size int64) int64 { return max(size, 8<<20) }

// storage says how a snapshot's content is stored.
type storage struct {
	seq        int64
	sha256     Digest
	base       sql.NullInt64
	depth      int
	replay     int64
	novel      int64 // kept for Snapshot; not read back here
	firstChunk int64
	chunks     int
}

const storageColumns = `seq, sha256, base, depth, replay, first_chunk, chunks`

func (s *storage) fields() []any {
	return []any{&s.seq, &s.sha256, &s.base, &s.depth, &s.replay, &s.firstChunk, &s.chunks}
}

// binding ties a chunk to its snapshot, its base and its place, so that it
// opens nowhere else.
func (s *storage) binding(chunk int) []byte {
	return message{}.number(s.seq, s.base.Int64, int64(s.chunks), int64(chunk)).text(string(s.sha256[:]))
}

// workers is how many chunks are coded at once. Each takes about 6 MB.
func workers() int { return min(runtime.GOMAXPROCS(0), 2) }

// store writes doc as the content of s, and makes it its state's tip.
func (tx *Tx) store(s *Snapshot, doc *tfstate.Document) (storage, error) {
	st := storage{seq: s.seq, sha256: s.SHA256, novel: s.Size}
	tip, base, err := tx.archive.tip(tx.ctx, tx.sql, s.State)
	// Damage to what is stored must not stop us from recording what is new.
	if err != nil && !errors.Is(err, ErrDamaged) {
		return st, err
	}
	if err := tx.writeChunks(&st, doc, tip, base); err != nil {
		return st, err
	}
	tx.archive.tips.stored(s.State.Location, st, doc)
	return st, tx.exec(`UPDATE states SET tip = ? WHERE id = ?`, s.seq, s.State.id)
}

// writeChunks stores doc against another document, which may be nil, and notes in st how.
func (tx *Tx) writeChunks(st *storage, doc *tfstate.Document, tip *storage, against *tfstate.Document) error {
	base, deltas, err := planAgainst(tip, against, doc, st)
	if err != nil {
		return err
	}
	if err := tx.sql.QueryRowContext(tx.ctx, `SELECT coalesce(max(id), 0) + 1 FROM chunks`).Scan(&st.firstChunk); err != nil {
		return err
	}
	st.chunks = len(deltas)
	for done := 0; done < len(deltas); done += workers() {
		sealed := make([][]byte, min(workers(), len(deltas)-done))
		err := inParallel(len(sealed), func(i int) error {
			c := &tx.archive.codec
			if i > 0 {
				c = borrowCodec()
				defer codecs.Put(c)
			}
			chunk, err := c.encodeChecked(deltas[done+i], base)
			sealed[i] = tx.archive.keys.content.Seal(nil, nil, chunk, st.binding(done+i))
			return err
		})
		if err != nil {
			return err
		}
		for i, blob := range sealed {
			if err := tx.spend(len(blob)); err != nil {
				return err
			}
			if err := tx.exec(`INSERT INTO chunks (id, sealed) VALUES (?, ?)`, st.firstChunk+int64(done+i), blob); err != nil {
				return err
			}
		}
	}
	return nil
}

// planAgainst plans a delta if there is a base and that is within the limits,
// and else a full copy. tip says how the base is stored.
func planAgainst(tip *storage, base, doc *tfstate.Document, st *storage) ([]*tfstate.Piece, []delta, error) {
	if base != nil && tip.depth < maxDepth {
		deltas, literal := plan(doc, base), int64(0)
		for _, d := range deltas {
			literal += int64(d.literal)
		}
		modelled := slices.ContainsFunc(deltas, func(d delta) bool { return d.model > 0 })
		if replay := tip.replay + literal; replay <= maxReplay(doc.Size()) && (modelled || literal < doc.Size()) {
			st.base, st.depth, st.replay, st.novel = sql.NullInt64{Int64: tip.seq, Valid: true}, tip.depth+1, replay, literal
			return base.Pieces(), deltas, checkPlan(doc, deltas, base.Pieces())
		}
	}
	deltas := plan(doc, tfstate.Assemble(nil))
	return nil, deltas, checkPlan(doc, deltas, nil)
}

var errEncoding = errors.New("what was encoded does not decode to the same bytes, so it was not stored; this machine's memory may be faulty")

func checkPlan(doc *tfstate.Document, deltas []delta, base []*tfstate.Piece) error {
	pieces := make([]*tfstate.Piece, 0, len(doc.Pieces()))
	for _, d := range deltas {
		pieces = apply(pieces, d.steps, base)
	}
	if !slices.EqualFunc(pieces, doc.Pieces(), (*tfstate.Piece).Equal) {
		return errEncoding
	}
	return nil
}

func (c *codec) encodeChecked(d delta, base []*tfstate.Piece) ([]byte, error) {
	chunk, err := c.encode(d, base)
	if err != nil {
		return nil, err
	}
	steps, err := c.decode(chunk, base)
	same := func(a, b step) bool {
		return a == b || a.literal != nil && b.literal != nil && a.literal.Equal(b.literal)
	}
	if err != nil || !slices.EqualFunc(steps, d.steps, same) {
		return nil, errEncoding
	}
	return chunk, nil
}

// inParallel calls work for 0 to n-1, sparing the common single call a goroutine.
func inParallel(n int, work func(i int) error) error {
	if n == 1 {
		return work(0)
	}
	var group errgroup.Group
	group.SetLimit(workers())
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// tip returns the document that a state's next snapshot is encoded against, or
// nil if there is none.
func (a *Archive) tip(ctx context.Context, q querier, state State) (*storage, *tfstate.Document, error) {
	st, err := first(ctx, q, (*storage).fields, `SELECT `+storageColumns+` FROM snapshots WHERE seq = ?`, state.tip)
	if st == nil {
		return nil, nil, err
	}
	if doc := a.tips.document(state.Location, *st); doc != nil {
		return st, doc, nil
	}
	doc, err := (&Reader{archive: a, q: q}).read(ctx, st.seq, st.sha256)
	if err == nil {
		a.tips.stored(state.Location, *st, doc)
	}
	return st, doc, err
}
