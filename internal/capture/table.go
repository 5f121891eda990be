package capture

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// tableWatch is what we remember of a source's DynamoDB table. Only Scan uses it.
type tableWatch struct {
	held    map[string]snapshot.Lock // by state; nil until the first poll
	checked map[string][2]string     // the stamp and the digest that were last compared
}

// followTable polls the locks and digests in DynamoDB, which keeps no history.
func (s *Source) followTable(ctx context.Context) {
	b, ok := s.backend.(*s3.Backend)
	if !ok {
		return
	}
	table, err := b.Table()
	if table != nil {
		err = s.pollTable(ctx, table)
	}
	if err != nil && ctx.Err() == nil {
		s.problems.report(snapshot.NoTable, s.whole(), "its locks and digests cannot be checked: "+err.Error())
	}
}

func (s *Source) pollTable(ctx context.Context, table *s3.Table) error {
	s.mu.Lock()
	stamps := map[string]string{}
	for name, f := range s.files {
		if f.IsState {
			stamps[name] = f.Stamp
		}
	}
	s.mu.Unlock()
	locks, digests, err := table.Contents(ctx, slices.Collect(maps.Keys(stamps))...)
	if err == nil {
		err = s.followTableLocks(ctx, locks, stamps)
	}
	for name, stamp := range stamps {
		// A run writes the two one after the other, under its lock.
		_, locked := s.table.held[name]
		if pair := [2]string{stamp, digests[name]}; err == nil && !locked && (stamp == "" || s.table.checked[name] != pair) {
			if err = s.checkDigest(ctx, table, name, digests[name]); err == nil {
				s.table.checked[name] = pair
			}
		}
	}
	return err
}

func (s *Source) followTableLocks(ctx context.Context, locks []backend.LockedState, states map[string]string) error {
	if s.table.held == nil { // An earlier process may have left some open.
		held := map[string]snapshot.Lock{}
		for name := range states {
			open, err := s.recorder.archive.Locks(ctx, s.locate(name), snapshot.UntilFurtherNotice)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(open, inTable); i >= 0 {
				held[name] = open[i]
			}
		}
		s.table = tableWatch{held, map[string][2]string{}}
	}
	before, now := s.table.held, time.Now()
	s.table.held = map[string]snapshot.Lock{}
	for _, found := range locks {
		l := snapshot.Lock{Lock: *found.Lock, Status: snapshot.LockHeld, Until: now}
		if l.Acquired.IsZero() {
			l.Acquired = now
		}
		s.table.held[found.Name] = l
		s.putLock(found.Name, l)
	}
	for name, l := range before {
		if l.Status = snapshot.LockReleased; s.table.held[name].Key != l.Key {
			s.putLock(name, l)
		}
	}
	return nil
}

func inTable(l snapshot.Lock) bool { return l.Kind == backend.TableLock }

func (s *Source) checkDigest(ctx context.Context, table *s3.Table, name, digest string) error {
	o := snapshot.Observation{Location: s.locate(name), Aspect: snapshot.OfDigest, Since: time.Now()}
	if entry := s.backend.Stat(ctx, name); entry.Present && digest != "" {
		c, err := read(func() (*backend.Object, error) { return s.backend.Open(ctx, entry) }, nil, s.recorder.opts.MaxSize)
		if err != nil {
			return err
		}
		defer buffers.put(c.buffer)
		if s3.Digest(c.buffer.Bytes()) != digest {
			// A whole run may have come and gone since the table was read.
			if locks, again, err := table.Items(ctx, name); err != nil || len(locks) > 0 || again[name] != digest {
				return err
			}
			o.Facts = artifact.Facts{Mismatch: c.sum.String()}.Encode()
		}
	}
	s.write(name, func(tx *snapshot.Tx) error { return tx.Observe(o) })
	return nil
}
