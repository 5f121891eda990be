package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// maxSkew is how far ahead of our clock a snapshot may be dated. Without a
// limit, one could stay a state's latest for ever.
const maxSkew = 24 * time.Hour

// intake queues the contents of packs for the archive. Whatever comes before
// the damage in a pack is authentic, and is kept.
type intake struct {
	*Puller

	failure atomic.Pointer[error] // the archive's first

	// Until the Recorder is flushed, only its goroutine touches these.
	packs, snapshots int
	problems         []Problem
}

// take reads one pack, and marks it as whole once all of it has been committed.
func (in *intake) take(ctx context.Context, name string, open opener) {
	kind, err := in.read(ctx, name, open)
	if err != nil {
		in.queue(nil, 0, func(*snapshot.Tx) error { return nil }, func() {
			if ctx.Err() == nil {
				in.problems = append(in.problems, Problem{kind, name, err.Error()})
			}
		})
		return
	}
	in.queue(nil, 0, func(tx *snapshot.Tx) error {
		if failure := in.failure.Load(); failure != nil {
			return *failure
		}
		return tx.PutPack(in.Mirror.pack(name), true, nil)
	}, func() { in.packs++ })
}

func (in *intake) queue(doc *tfstate.Document, size int, apply func(*snapshot.Tx) error, committed func()) {
	in.Recorder.Queue(doc, size, apply, func(err error) {
		if err != nil {
			in.failure.CompareAndSwap(nil, &err)
		} else if committed != nil {
			committed()
		}
	})
}

func (in *intake) read(ctx context.Context, name string, open opener) (ProblemKind, error) {
	file, err := open()
	if err != nil {
		return Unreadable, err
	}
	defer file.Close()
	source := &watchedReader{Reader: file}
	text, err := age.Decrypt(source, in.Identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return Undecryptable, errors.New("the identity does not open it; it was pushed to another recipient, or its start is damaged")
	} else if err != nil {
		err = errors.New("it does not start as an age file does") // age's error quotes what it found.
	} else {
		err = in.decode(ctx, name, text)
	}
	if _, refused := errors.AsType[refusal](err); refused {
		return Refused, err
	} else if source.err != nil {
		return Unreadable, source.err
	}
	return Damaged, err
}

func (in *intake) decode(ctx context.Context, name string, text io.Reader) error {
	d, err := newDecoder(text, in.MaxSize)
	if err != nil {
		return err
	}
	defer d.close()
	from, key := d.header.Origin, d.header.FingerprintKey
	if d.header.Name != name {
		return errors.New("it was pushed under another name")
	}
	if key != nil {
		in.queue(nil, 0, func(tx *snapshot.Tx) error { return tx.ReceiveFingerprintKey(from, key) }, nil)
	}
	var early error
	for ctx.Err() == nil && in.failure.Load() == nil {
		switch r, content, err := d.record(); {
		case errors.Is(err, io.EOF):
			return early
		case err != nil:
			return err
		case r.Snapshot == nil:
			in.queue(nil, d.line.Len(), func(tx *snapshot.Tx) error { return r.receive(tx, from) }, nil)
		case time.Until(r.Snapshot.Written) > maxSkew:
			early = refusal{fmt.Errorf("a snapshot of %s is dated %s, which is yet to come; check the clocks", r.Name, r.Snapshot.Written.UTC().Format(time.DateTime))}
		default:
			in.snapshot(ctx, name, from, r, content)
		}
	}
	return errors.New("it was not read to its end")
}

func (in *intake) snapshot(ctx context.Context, pack string, from snapshot.Origin, r record, content []byte) {
	var doc *tfstate.Document
	if !r.Snapshot.Deleted {
		doc = in.Archive.Parse(ctx, in.Archive.Locate(from, r.location()), content)
	}
	var receipt snapshot.Receipt
	in.queue(doc, 0, func(tx *snapshot.Tx) (err error) {
		if receipt, err = tx.Receive(from, r.version(doc), r.Snapshot.Rank); err != nil {
			return err
		}
		return tx.PutPack(in.Mirror.pack(pack), false, []snapshot.ID{receipt.ID})
	}, func() {
		if receipt.New {
			in.snapshots++
		}
		if other := receipt.Contradicts; other != nil {
			outcome := "this archive read that itself, and keeps only its own"
			if other.Origin != "" {
				outcome = fmt.Sprintf("that came from %s, and this is kept beside it as %s", other.Origin, receipt.ID)
			}
			in.problems = append(in.problems, Problem{Conflict, pack, fmt.Sprintf(
				"%s gives other content for version %s of %s than snapshot %s has, so one of them is forged; %s", from, other.Version, other.State, other.ID, outcome)})
		}
	})
}

// watchedReader tells a download that broke off from a pack that is damaged.
type watchedReader struct {
	io.Reader

	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}
