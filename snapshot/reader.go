package snapshot

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Reader decodes snapshots. It carries on from the last one that it decoded,
// so reading a history from old to new costs one delta a snapshot, and the
// documents share their unchanged pieces. It is not safe for concurrent use.
type Reader struct {
	archive *Archive
	q       querier

	last   storage
	pieces []*tfstate.Piece
	ahead  []link // fetched and not yet decoded; the first builds on last, or on nothing
}

// link is one snapshot of a chain of deltas, as it is stored.
type link struct {
	storage

	sealed [][]byte
}

// NewReader returns a Reader.
func (a *Archive) NewReader() *Reader { return &Reader{archive: a, q: a.reader} }

// Read returns a snapshot's content, checked against its SHA-256.
func (r *Reader) Read(ctx context.Context, s *Snapshot) (*tfstate.Document, error) {
	doc, err := r.Skim(ctx, s)
	if err != nil {
		return nil, err
	}
	return doc, s.Check(doc)
}

// Skim is Read without hashing the whole file, for callers that pass over many
// versions. Every chunk is still authenticated as belonging to that SHA-256.
func (r *Reader) Skim(ctx context.Context, s *Snapshot) (*tfstate.Document, error) {
	if !s.HasContent() {
		return nil, fmt.Errorf("snapshot %s records that %s was deleted, and has no content", s.ID, s.State)
	}
	doc, err := r.decode(ctx, s.seq)
	if err != nil {
		return nil, fmt.Errorf("read snapshot %s of %s: %w", s.ID, s.State, err)
	}
	return doc, nil
}

// Check hashes what Skim returned for s.
func (s *Snapshot) Check(doc *tfstate.Document) error {
	if doc.SHA256() != s.SHA256 {
		return fmt.Errorf("read snapshot %s of %s: %w", s.ID, s.State, errDigest)
	}
	return nil
}

var errDigest = fmt.Errorf("%w: the content does not match its SHA-256", ErrDamaged)

func (r *Reader) read(ctx context.Context, seq int64, sum Digest) (*tfstate.Document, error) {
	doc, err := r.decode(ctx, seq)
	if err == nil && doc.SHA256() != sum {
		return nil, errDigest
	}
	return doc, err
}

// Stretches cuts snapshots wherever a Reader would have to start again from a
// full copy. So each stretch can have a Reader of its own, at no extra cost.
func Stretches(snapshots []*Snapshot) (stretches [][]*Snapshot) {
	start := 0
	var last *Snapshot // with content
	for i, s := range snapshots {
		if !s.HasContent() {
			continue
		}
		if last != nil && (s.State.id != last.State.id || s.seq < last.seq || s.depth <= last.depth) {
			stretches, start = append(stretches, snapshots[start:i]), i
		}
		last = s
	}
	if start < len(snapshots) {
		stretches = append(stretches, snapshots[start:])
	}
	return stretches
}

// Prefetch spares each read within a stretch a query of its own.
func (r *Reader) Prefetch(ctx context.Context, stretch []*Snapshot) {
	for _, s := range slices.Backward(stretch) {
		if s.HasContent() {
			_ = r.fetch(ctx, s.seq) // The read that it concerns will fail too.
			return
		}
	}
}

// selectChain finds the snapshots from ?1 back to its full copy, or back to ?2
// if that is on the way, with their chunks.
const selectChain = `
	WITH RECURSIVE chain AS (
		SELECT ` + storageColumns + ` FROM snapshots WHERE seq = ?1 AND removed = ''
		UNION ALL
		SELECT s.seq, s.sha256, s.base, s.depth, s.replay, s.first_chunk, s.chunks
		FROM chain JOIN snapshots s ON s.seq = chain.base WHERE s.seq != ?2 AND s.seq < chain.seq
	)
	SELECT ` + storageColumns + `, sealed
	FROM chain LEFT JOIN chunks c ON c.id BETWEEN first_chunk AND first_chunk + chain.chunks - 1
	ORDER BY seq, c.id`

// fetch loads the links that lead to a snapshot.
func (r *Reader) fetch(ctx context.Context, seq int64) error {
	var (
		row   storage
		blob  []byte
		links []link
	)
	destinations := append(row.fields(), &blob)
	err := each(ctx, r.q, func(rows *sql.Rows) error {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		if n := len(links); n == 0 || links[n-1].seq != row.seq {
			links = append(links, link{storage: row})
		}
		if l := &links[len(links)-1]; blob != nil {
			l.sealed = append(l.sealed, blob)
		}
		return nil
	}, selectChain, seq, r.last.seq)
	if err == nil {
		r.ahead = links
	}
	return err
}

func (r *Reader) decode(ctx context.Context, seq int64) (*tfstate.Document, error) {
	if seq != r.last.seq && !slices.ContainsFunc(r.ahead, func(l link) bool { return l.seq == seq }) {
		if err := r.fetch(ctx, seq); err != nil {
			return nil, err
		}
	}
	// No document has the pieces of the links on the way, so two slices can take
	// turns at holding them.
	var spare, previous []*tfstate.Piece
	for r.last.seq != seq {
		if len(r.ahead) == 0 {
			return nil, r.whyMissing(ctx, seq)
		}
		next := r.ahead[0]
		r.ahead[0], r.ahead = link{}, r.ahead[1:]
		pieces, err := r.advance(next, spare[:0])
		if err = cmp.Or(err, ctx.Err()); err != nil {
			r.ahead = nil
			return nil, err
		}
		r.last, r.pieces, spare, previous = next.storage, pieces, previous, pieces
	}
	return tfstate.Assemble(r.pieces), nil
}

func (r *Reader) whyMissing(ctx context.Context, seq int64) error {
	if removed, err := first(ctx, r.q, column[Action], `SELECT removed FROM snapshots WHERE seq = ?`, seq); err != nil || deref(removed) != "" {
		return cmp.Or(err, ErrRemoved)
	}
	return errMissing
}

var errMissing = fmt.Errorf("%w: stored content is missing", ErrDamaged)

// advance appends to pieces the content of one link of a chain.
func (r *Reader) advance(link link, pieces []*tfstate.Piece) ([]*tfstate.Piece, error) {
	sealed := link.sealed
	if len(sealed) != link.chunks {
		return nil, errMissing
	}
	var base []*tfstate.Piece
	if link.base.Valid {
		if base = r.pieces; link.base.Int64 != r.last.seq {
			return nil, fmt.Errorf("%w: the content that it builds on is missing", ErrDamaged)
		}
	}
	steps := make([][]step, len(sealed))
	err := inParallel(len(sealed), func(i int) error {
		chunk, err := r.archive.keys.content.Open(sealed[i][:0], nil, sealed[i], link.binding(i))
		if err == nil {
			c := borrowCodec()
			defer codecs.Put(c)
			steps[i], err = c.decode(chunk, base)
		}
		if err != nil {
			return fmt.Errorf("%w: chunk %d: %w", ErrDamaged, link.firstChunk+int64(i), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if cap(pieces) < len(base) {
		pieces = make([]*tfstate.Piece, 0, len(base)+64)
	}
	for _, s := range steps {
		pieces = apply(pieces, s, base)
	}
	return pieces, nil
}

// Weight estimates the memory that a snapshot's document takes beside that of
// the one before it.
func (s *Snapshot) Weight() int64 { return s.novel + 24*int64(s.Instances) }
