package capture

import (
	"context"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// reprobeAfter spares an apply's every write a look at the lock. No command
// starts, locks and unlocks in that time.
const reprobeAfter = 20 * time.Millisecond

// followLock tracks the lock of a state whose backend keeps no lock history.
// Snapshots are tied to locks by time, so a lock is credited only with the time
// for which we can vouch.
func (v *visit) followLock(ctx context.Context) error {
	f := v.file
	if known := v.known(f); !v.entry.Locked && !known.Locked {
		return nil
	} else if known.Locked && !f.lockLoaded { // left open by an earlier process
		open, err := v.recorder.archive.Locks(ctx, v.locate(v.entry.Name), snapshot.UntilFurtherNotice)
		if err != nil {
			return err
		}
		if open = slices.DeleteFunc(open, inTable); len(open) > 0 {
			f.lock = &open[len(open)-1]
		}
	}
	watched := v.why == hinted && f.lockLoaded
	if watched && v.entry.Locked && f.lock != nil && f.lock.Status == snapshot.LockHeld && time.Now().Before(f.lock.Until) {
		return nil
	}
	f.lockLoaded = true

	current, err := v.backend.Lock(ctx, v.entry.Name)
	if err != nil || current != nil && current.Key == "" {
		return err
	}
	now := time.Now()
	if f.lock != nil && (current == nil || current.Key != f.lock.Key) {
		// The last write and the release come together, and we see both late.
		if f.lock.Status == snapshot.LockHeld && (watched || now.Sub(f.lock.Until) < SettleTime) {
			if f.lock.Until = now; current != nil && current.Acquired.After(f.lock.Acquired) {
				f.lock.Until = current.Acquired.Add(-1)
			}
		}
		f.lock.Status = snapshot.LockReleased
		v.putLock(v.entry.Name, *f.lock)
		f.lock = nil
	}
	if current != nil && (f.lock == nil || f.lock.Status == snapshot.LockHeld) {
		f.lock = &snapshot.Lock{Lock: *current, Status: snapshot.LockHeld, Until: times.Latest(now, v.entry.Modified)}
		if v.why == hinted { // It must cover the writes for which we will not look again.
			f.lock.Until = f.lock.Until.Add(reprobeAfter)
		}
		if current.Leftover {
			f.lock.Status, f.lock.Until = snapshot.LockLeftover, times.Latest(current.Acquired, v.entry.Modified)
		}
		v.putLock(v.entry.Name, *f.lock)
	}
	v.remember(f, func(k *snapshot.Known) { k.Locked, k.IsState = current != nil, true })
	return nil
}

// fillLocks records the holdings in a lock's history that lasted until since or
// later, and any that stood at the earlier time also. Each ends where the next
// version, or a delete marker, begins.
func (s *Source) fillLocks(ctx context.Context, h backend.History, since, also time.Time) error {
	recorded, err := s.recorder.archive.Locks(ctx, s.locate(h.Name), since)
	if err != nil {
		return err
	}
	byKey := map[string]snapshot.Lock{}
	for _, l := range slices.DeleteFunc(recorded, inTable) {
		byKey[l.Key] = l
	}
	type holding struct {
		backend.Version

		status snapshot.LockStatus
		until  time.Time
	}
	var unread []holding
	for i, version := range h.Versions {
		next := holding{version, snapshot.LockHeld, snapshot.UntilFurtherNotice}
		if i+1 < len(h.Versions) {
			next.status, next.until = snapshot.LockReleased, h.Versions[i+1].Modified
		}
		l, isRecorded := byKey[version.ID]
		delete(byKey, version.ID)
		switch {
		case version.Deleted || next.until.Before(since) && (version.Modified.After(also) || next.until.Before(also)):
		case !isRecorded:
			unread = append(unread, next)
		case l.Status != next.status:
			l.Status, l.Until = next.status, next.until
			s.putLock(h.Name, l)
		}
	}
	for _, l := range byKey { // gone without a trace, so when is not known
		newer := len(h.Versions) > 0 && l.Acquired.After(h.Versions[len(h.Versions)-1].Modified)
		if l.Status != snapshot.LockReleased && !newer {
			l.Status, l.Until = snapshot.LockReleased, l.Acquired
			s.putLock(h.Name, l)
		}
	}
	// Newest first. Halfway through, a history that took up locking late is no
	// alarm, and one that gave it up would be.
	slices.Reverse(unread)
	return readAhead(ctx, s.recorder, unread,
		func(holding) int64 { return 0 },
		func(l holding, _ func() error) (*backend.Lock, error) {
			return retryCut(func() (*backend.Lock, error) { return s.versioned().LockVersion(ctx, h.Name, l.Version) })
		},
		func(l holding, lock *backend.Lock, err error) error {
			if err == nil {
				s.putLock(h.Name, snapshot.Lock{Lock: *lock, Status: l.status, Until: l.until})
			}
			return s.versionFailed(ctx, h.Name, l.Version, err)
		})
}

func (s *Source) putLock(name string, l snapshot.Lock) {
	j := s.change(name, func(tx *snapshot.Tx) error { return tx.PutLock(s.locate(name), l) })
	j.keep = &keepsake{location: s.locate(name), identity: l.Key, size: rowBytes, apply: j.apply}
	s.recorder.submit(j)
}
