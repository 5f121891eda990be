package snapshot

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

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

func (r *Reader) decode(ctx context.Context, seq int64) (*tfstate.Document, error) {
	if seq == r.last.seq {
		return tfstate.Assemble(r.pieces), nil
	}
	var (
		link   storage
		sealed [][]byte
		blob   []byte
		// No document has the pieces of the links on the way, so two slices can
		// take turns at holding them.
		spare, previous []*tfstate.Piece
	)
	destinations := append(link.fields(), &blob)
	err := each(ctx, r.q, func(rows *sql.Rows) error {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		if blob != nil {
			sealed = append(sealed, blob)
		}
		if len(sealed) != link.chunks {
			return nil
		}
		pieces, err := r.advance(link, sealed, spare[:0])
		if err == nil {
			r.last, r.pieces, sealed = link, pieces, sealed[:0]
			spare, previous = previous, pieces
		}
		return err
	}, selectChain, seq, r.last.seq)
	if err == nil && r.last.seq != seq {
		err = r.whyMissing(ctx, seq)
	}
	if err != nil {
		return nil, err
	}
	return tfstate.Assemble(r.pieces), nil
}

func (r *Reader) whyMissing(ctx context.Context, seq int64) error {
	if removed, err := first(ctx, r.q, column[Action], `SELECT removed FROM snapshots WHERE seq = ?`, seq); err != nil || deref(removed) != "" {
		return cmp.Or(err, ErrRemoved)
	}
	return fmt.Errorf("%w: stored content is missing", ErrDamaged)
}

// advance appends to pieces the content of one link of a chain.
func (r *Reader) advance(link storage, sealed [][]byte, pieces []*tfstate.Piece) ([]*tfstate.Piece, error) {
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
