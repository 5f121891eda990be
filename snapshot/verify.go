package snapshot

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// VerifyOptions sets the depth of Verify.
type VerifyOptions struct {
	Quick    bool                    // check the structure and the journal, but decode nothing
	Progress func(done, total int64) // in bytes; may be nil
	Anchor   *Head                   // an earlier head, which the journal must still lead through
}

// Verification is the result of Verify.
type Verification struct {
	Snapshots int      `json:"snapshots"`
	Bytes     int64    `json:"bytes"` // decoded and hashed
	Head      Head     `json:"journal_head"`
	Damage    []string `json:"damage"`
}

func (v *Verification) damaged(format string, args ...any) {
	v.Damage = append(v.Damage, fmt.Sprintf(format, args...))
}

// Verify checks that the archive is as it was written. Damage is in the
// result; an error means that the check could not be made.
func (a *Archive) Verify(ctx context.Context, opts VerifyOptions) (*Verification, error) {
	v := &Verification{Damage: []string{}}
	err := a.view(ctx, func(q querier) error {
		checks := []func() error{
			func() error { return v.checkDatabase(ctx, q) },
			func() error { return v.checkJournal(ctx, a, q) },
			func() error { return v.checkRemovals(ctx, a, q) },
			func() error { return v.checkAnchor(ctx, q, opts.Anchor) },
		}
		if !opts.Quick {
			checks = append(checks, func() error { return v.checkContents(ctx, a, q, opts.Progress) })
		}
		for _, check := range checks {
			if err := check(); errors.Is(err, ErrDamaged) {
				v.damaged("%v", err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return v, err
}

func (v *Verification) checkDatabase(ctx context.Context, q querier) error {
	faults, err := all(ctx, q, column[string], `
		SELECT 'SQLite reports: ' || integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'
		UNION ALL
		SELECT printf('row %d of %s has lost its row in %s', rowid, "table", parent) FROM pragma_foreign_key_check
		UNION ALL
		SELECT printf('snapshot %012x has lost stored content', id) FROM snapshots s
		WHERE chunks != (SELECT count(*) FROM chunks WHERE id BETWEEN first_chunk AND first_chunk + s.chunks - 1)`)
	v.Damage = append(v.Damage, faults...)
	return err
}

// inBatches visits all snapshots a batch at a time, so that memory does not
// grow with the archive. after gives the condition for those that follow last.
func inBatches(ctx context.Context, q querier, after func(last *Snapshot) (string, []any), visit func([]Snapshot) error) error {
	for last := new(Snapshot); ; {
		clauses, args := after(last)
		batch, err := all(ctx, q, (*Snapshot).fields, selectSnapshots+clauses+` LIMIT 4096`, args...)
		if err != nil || len(batch) == 0 {
			return err
		}
		if err := visit(batch); err != nil {
			return err
		}
		last = &batch[len(batch)-1]
	}
}

func (v *Verification) checkJournal(ctx context.Context, a *Archive, q querier) error {
	var previous Head
	// checkUpTo checks the entries that follow previous, given their snapshots.
	checkUpTo := func(seq int64, snapshots []Snapshot) error {
		var e entry
		return each(ctx, q, func(rows *sql.Rows) error {
			if err := rows.Scan(e.fields()...); err != nil {
				return fmt.Errorf("%w: %w", ErrDamaged, err)
			}
			var s *Snapshot
			if i, ok := slices.BinarySearchFunc(snapshots, e.Seq, func(s Snapshot, seq int64) int { return int(s.seq - seq) }); ok {
				s = &snapshots[i]
			}
			v.checkEntry(a.keys, previous, e, s)
			previous = e.Head
			return nil
		}, selectEntries+`WHERE seq > ? AND seq <= ? ORDER BY seq`, previous.Seq, seq)
	}
	err := inBatches(ctx, q,
		func(last *Snapshot) (string, []any) { return `WHERE s.seq > ? ORDER BY s.seq`, []any{last.seq} },
		func(batch []Snapshot) error {
			return checkUpTo(batch[len(batch)-1].seq, batch)
		})
	if err == nil {
		err = checkUpTo(1<<62, nil)
	}
	if err != nil {
		return err
	}
	var sealed bool
	if v.Head, sealed, err = a.head(ctx, q); err == nil && !sealed {
		v.damaged("the journal ends at entry %d, which is not the last that was written", v.Head.Seq)
	}
	return err
}

func (v *Verification) checkEntry(k keys, previous Head, e entry, s *Snapshot) {
	var event Event
	switch {
	case e.Seq != previous.Seq+1:
		v.damaged("the journal has lost the entries between %d and %d", previous.Seq, e.Seq)
	case e.event == "" && s == nil:
		v.damaged("the snapshot of journal entry %d is missing", e.Seq)
	case k.chain(previous.Hash, e, s) == e.Hash:
		if json.Unmarshal([]byte(e.event), &event) == nil && event.Action == Reseal {
			v.damaged("the journal's end had been altered when entry %d was written", e.Seq)
		}
	case s != nil:
		v.damaged("snapshot %s of %s does not match journal entry %d: it was changed or moved", s.ID, s.State, e.Seq)
	default:
		v.damaged("journal entry %d was changed or moved", e.Seq)
	}
}

// checkRemovals tells what was pruned or purged from what has been made to look so.
func (v *Verification) checkRemovals(ctx context.Context, a *Archive, q querier) error {
	var (
		s       Snapshot
		warrant []byte
	)
	err := each(ctx, q, func(rows *sql.Rows) error {
		if err := rows.Scan(&s.seq, &s.ID, &s.Removed, &warrant); err != nil {
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if !hmac.Equal(warrant, a.keys.warrant(s.seq, s.Removed)) {
			v.damaged("snapshot %s is marked as removed, but neither prune nor purge did that", s.ID)
		}
		return nil
	}, `SELECT seq, id, removed, warrant FROM snapshots WHERE removed != '' ORDER BY seq`)
	if err != nil {
		return err
	}
	left, err := first(ctx, q, column[int], `SELECT count(DISTINCT id) FROM snapshots WHERE removed = ''`)
	v.Snapshots = deref(left)
	return err
}

// checkAnchor rests on checkJournal: an entry's hash covers all before it.
func (v *Verification) checkAnchor(ctx context.Context, q querier, anchor *Head) error {
	if anchor == nil || *anchor == (Head{}) {
		return nil
	}
	switch e, err := first(ctx, q, (*entry).fields, selectEntries+`WHERE seq = ?`, anchor.Seq); {
	case err != nil:
		return err
	case e == nil:
		v.damaged("the journal has no entry %d, which the anchor names: this is an older copy of the archive, or another archive", anchor.Seq)
	case e.Head != *anchor:
		v.damaged("journal entry %d is not the anchor's: the history up to it has been rewritten, or this is another archive", anchor.Seq)
	}
	return nil
}

func (v *Verification) checkContents(ctx context.Context, a *Archive, q querier, progress func(done, total int64)) error {
	total, err := first(ctx, q, column[float64], `SELECT total(size) FROM snapshots WHERE removed = ''`)
	if err != nil {
		return err
	}
	reader := &Reader{archive: a, q: q}
	// In this order each snapshot follows its base, so each is decoded once.
	after := func(last *Snapshot) (string, []any) {
		return `WHERE (s.state, s.seq) > (?, ?) ORDER BY s.state, s.seq`, []any{last.State.id, last.seq}
	}
	return inBatches(ctx, q, after, func(batch []Snapshot) error {
		faults := make([]error, len(batch))
		var hashing errgroup.Group
		hashing.SetLimit(workers())
		for i := range batch {
			s := &batch[i]
			if !s.HasContent() || s.Removed != "" {
				continue
			}
			doc, err := reader.Skim(ctx, s)
			if faults[i] = err; err == nil {
				hashing.Go(func() error { faults[i] = s.Check(doc); return nil })
			} else if !errors.Is(err, ErrDamaged) {
				return errors.Join(err, hashing.Wait())
			}
			if v.Bytes += s.Size; progress != nil {
				progress(v.Bytes, int64(*total))
			}
		}
		err := hashing.Wait()
		for _, fault := range faults {
			if fault != nil {
				v.damaged("%v", fault)
			}
		}
		return err
	})
}
