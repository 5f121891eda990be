package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Pushed is what a mirror has confirmed.
type Pushed struct {
	Packs     int   `json:"packs"`
	Snapshots int   `json:"snapshots"`
	Bytes     int64 `json:"bytes"`
}

// Push sends what the archive has seen itself and the mirror lacks. If it
// returns nil, the mirror durably holds all that was recorded before the call.
// If not, it still returns what was confirmed, and the next Push carries on.
// Snapshots that are damaged in the archive are reported once, and left out.
func (m *Mirror) Push(ctx context.Context, archive *snapshot.Archive) (pushed Pushed, err error) {
	cursor, err := m.Cursor(ctx, archive)
	var damage []error
	for err == nil {
		var out *snapshot.Outgoing
		if out, err = nextPack(ctx, archive, cursor); err != nil || out.Next == cursor {
			break
		}
		if out.Len() == 0 { // Only what was pulled or removed. The next push need not pass over it again.
			err = archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.PutCursor(m.target, out.Next) })
			break
		}
		cursor = out.Next
		cursor.Stream, cursor.Packs = cmp.Or(cursor.Stream, newStream()), cursor.Packs+1
		p := &parcel{name: newName(cursor.Stream, cursor.Packs)}
		if err = p.fill(ctx, archive, out, m.recipients); err == nil {
			err = m.send(ctx, archive, p, cursor)
		}
		if damage = append(damage, p.damage...); err == nil {
			pushed = Pushed{pushed.Packs + 1, pushed.Snapshots + len(p.snapshots), pushed.Bytes + int64(p.data.Len())}
		}
	}
	if err = errors.Join(append(damage, err)...); err != nil {
		return pushed, fmt.Errorf("push to %s: %w", m, err)
	}
	return pushed, nil
}

// nextPack returns as much of what comes after a cursor as one pack may hold.
func nextPack(ctx context.Context, archive *snapshot.Archive, after snapshot.Cursor) (*snapshot.Outgoing, error) {
	for q := quota; ; q.Count /= 2 {
		if out, err := archive.Outgoing(ctx, after, q); err != nil || q.Count == 1 || fitsOnePack(out) {
			return out, err
		}
	}
}

func (m *Mirror) send(ctx context.Context, archive *snapshot.Archive, p *parcel, next snapshot.Cursor) error {
	if err := m.folder.Put(ctx, p.name, p.data.Bytes()); err != nil {
		return err
	}
	return archive.Write(ctx, func(tx *snapshot.Tx) error {
		return errors.Join(tx.PutPack(m.pack(p.name), true, p.snapshots), tx.PutCursor(m.target, next))
	})
}

func (m *Mirror) pack(name string) snapshot.Pack {
	return snapshot.Pack{Mirror: m.String(), Name: name}
}

// Cursor returns how much of the archive the mirror has.
func (m *Mirror) Cursor(ctx context.Context, archive *snapshot.Archive) (snapshot.Cursor, error) {
	return archive.Cursor(ctx, m.target)
}

// Delivered is Cursor for one who does not push, and so may not know the
// recipients. It then goes by the furthest push to the mirror's URL.
func Delivered(ctx context.Context, c config.Mirror, archive *snapshot.Archive) (snapshot.Cursor, error) {
	if len(c.Recipients) > 0 {
		m, err := Open(ctx, c)
		if err != nil {
			return snapshot.Cursor{}, err
		}
		return m.Cursor(ctx, archive)
	}
	m, err := OpenToPull(ctx, c)
	if err != nil {
		return snapshot.Cursor{}, err
	}
	return archive.FurthestCursor(ctx, m.targetFor("age1")) // as every recipient starts
}

// Rewind makes the next Push send all that the archive still has, for a mirror
// that has lost packs. It returns what that leaves out.
func (m *Mirror) Rewind(ctx context.Context, archive *snapshot.Archive) (snapshot.Pruned, error) {
	if err := archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.PutCursor(m.target, snapshot.Cursor{}) }); err != nil {
		return snapshot.Pruned{}, err
	}
	return archive.Pruned(ctx, m.String())
}

// Lag is how far a mirror is behind an archive. The zero value is not at all.
type Lag struct {
	Pending int           // snapshots, events, locks and observations
	Age     time.Duration // of the oldest pending snapshot or event
}

// Lag asks only the archive, so it works while the mirror is down.
func (m *Mirror) Lag(ctx context.Context, archive *snapshot.Archive) (Lag, error) {
	cursor, err := m.Cursor(ctx, archive)
	if err != nil {
		return Lag{}, err
	}
	backlog, err := archive.Backlog(ctx, cursor)
	lag := Lag{Pending: backlog.Entries + backlog.Notes}
	if backlog.Entries > 0 {
		lag.Age = max(time.Since(backlog.Since), 0)
	}
	return lag, err
}

// parcel is a pack on its way out.
type parcel struct {
	name      string
	data      bytes.Buffer
	snapshots []snapshot.ID
	damage    []error
}

func (p *parcel) fill(ctx context.Context, archive *snapshot.Archive, out *snapshot.Outgoing, recipients []age.Recipient) error {
	sealed, err := age.Encrypt(&p.data, recipients...)
	if err != nil {
		return err
	}
	e, err := newEncoder(sealed, header{Name: p.name, Origin: archive.Origin(), FingerprintKey: out.FingerprintKey})
	if err != nil {
		return err
	}
	// What explains a snapshot comes first, so that the rules never see it bare.
	for _, l := range out.Locks {
		e.lock(l)
	}
	for _, o := range out.Observations {
		e.observation(o)
	}
	for _, event := range out.Events {
		e.event(event)
	}
	reader := archive.NewReader()
	for _, s := range out.Snapshots {
		var content *tfstate.Document
		if s.HasContent() {
			if content, err = reader.Read(ctx, &s.Snapshot); errors.Is(err, snapshot.ErrDamaged) {
				p.damage = append(p.damage, err)
				continue
			} else if errors.Is(err, snapshot.ErrRemoved) { // just now
				continue
			} else if err != nil {
				return err
			}
		}
		e.snapshot(s, content)
		p.snapshots = append(p.snapshots, s.ID)
	}
	return errors.Join(e.close(), sealed.Close())
}
