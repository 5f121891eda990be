package capture

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// SettleTime is how long an empty, broken or missing file must stay that way,
// unlocked, before it is believed. Until then it is a write in progress.
const SettleTime = time.Second

// A stamp younger than this may be shared with a write that is yet to come.
const stampAge = 2 * time.Second

var errUnsettled = errors.New("it may be in the middle of a write")

// occasion is why a name is looked at.
type occasion bool

const (
	polled occasion = false // a listing showed that it changed at some time
	hinted occasion = true  // it changed just now
)

// Look reads a name that has just changed, without waiting for the result to be
// stored. It reports whether another Look is due after SettleTime.
func (s *Source) Look(ctx context.Context, name string) (again bool) {
	err := s.look(ctx, s.backend.Stat(ctx, name), hinted)
	s.problems.save()
	return errors.Is(err, errUnsettled)
}

// look brings the archive up to date with one entry, and reports any problem.
func (s *Source) look(ctx context.Context, entry backend.Entry, why occasion) error {
	if !s.remote() && local.Pending(entry.Name) {
		return nil
	}
	expected := entry.Locked || s.Expects(cmp.Or(entry.BackupOf, entry.Name))
	err := entry.Err
	if err == nil {
		f, release := s.take(entry.Name)
		err = (&visit{Source: s, file: f, entry: entry, expected: expected, why: why}).run(ctx)
		release()
	}
	switch {
	case ctx.Err() != nil, errors.Is(err, errUnsettled):
	case err == nil:
		s.problems.clear(snapshot.Unreadable, subject{name: entry.Name})
	case expected, strings.HasSuffix(entry.Name, "/"), errors.Is(err, errTooLarge), s.remote():
		s.problems.report(snapshot.Unreadable, subject{name: entry.Name}, err.Error())
	} // Trees are full of sockets, links and private files that are none of our business.
	return err
}

func (s *Source) remote() bool {
	_, ok := s.backend.(backend.Versioned)
	return ok
}

// visit is one look at one name, by the holder of its turn.
type visit struct {
	*Source

	file     *file
	entry    backend.Entry
	expected bool // whatever it holds belongs to a state's history
	why      occasion

	// held records a version that has been read but waits for its lock to be,
	// without which it would look like a write that took none.
	held func()
}

func (v *visit) release() {
	if v.held != nil {
		v.held()
		v.held = nil
	}
}

func (v *visit) run(ctx context.Context) error {
	seen := time.Now()
	var err error
	if v.entry.Present && v.entry.Stamp != v.known(v.file).Stamp {
		// First, because in an apply it lasts only milliseconds.
		err = v.readCurrent(ctx)
	}
	var trackErr error
	if v.held != nil || v.Versioning().Listable() {
		trackErr = v.followHistory(ctx)
		v.release()
	} else if v.entry.BackupOf == "" && v.named() != artifact.Cache {
		trackErr = v.followLock(ctx)
	}
	if !v.entry.Present && trackErr == nil {
		err = v.recordAbsence(seen)
	}
	if v.why == polled || v.file.exposure == nil {
		v.followExposure(ctx, v.file, v.entry)
	}
	if errors.Is(err, backend.ErrChanged) {
		err = errUnsettled
	}
	if !errors.Is(err, errUnsettled) {
		v.file.unsettled.since = time.Time{}
	}
	return cmp.Or(trackErr, err)
}

func (v *visit) readCurrent(ctx context.Context) error {
	if v.why == hinted && v.entry.Size == 0 && v.entry.Locked && !v.remote() && !v.settled() {
		return errUnsettled // Half of an apply's events are for the truncation.
	}
	if v.why == polled {
		release, err := v.recorder.reserve(ctx, v.entry.Size)
		if err != nil {
			return err
		}
		defer release()
	}
	stamp := v.entry.Stamp
	if time.Since(v.entry.Modified) < stampAge {
		stamp = ""
	}
	kind := v.named()
	c, err := read(v.opener(ctx, kind), v.sniffFor(v.expected || kind != ""), v.recorder.opts.MaxSize)
	if errors.Is(err, errNotState) {
		v.ignore(stamp)
		return nil
	} else if err != nil {
		return err
	}
	// A lock does not show a file to be a state: init takes one on the backend cache.
	exists := v.known(v.file).Exists
	if !v.remote() && v.entry.BackupOf == "" && !exists {
		if observed, err := v.observe(kind, c.buffer.Bytes(), stamp); observed || kind != "" {
			if buffers.put(c.buffer); !observed {
				v.ignore(stamp)
			}
			return err
		}
	}
	version := v.recorder.parse(ctx, v.locate(cmp.Or(v.entry.BackupOf, v.entry.Name)), c)
	if v.entry.BackupOf != "" {
		version.Via = snapshot.ViaBackup
	}
	version.Unlocked = v.entry.Unlocked && v.file.lock == nil

	summary := version.Document.Summary()
	switch {
	case summary.IsState():
	case v.entry.BackupOf != "", !exists && !startsHistory(summary, v.expected):
		v.ignore(stamp)
		return nil
	case !summary.Format.Whole() && !version.Placed.IsZero():
		if err := v.awaitSettled(ctx, version.Placed); err != nil {
			return err
		}
	}
	if v.held = func() { v.record(version, stamp) }; !exists || !v.Versioning().Listable() {
		v.release()
	}
	return nil
}

// startsHistory reports whether content makes its name a state's. Where one is
// expected anything does, except the backend cache, which is named like one.
func startsHistory(content tfstate.Summary, expected bool) bool {
	return content.IsState() || expected && content.Format != tfstate.BackendCache
}

// named returns what a file's name shows it to be, other than a state.
func (v *visit) named() artifact.Kind {
	if v.remote() {
		return ""
	}
	return artifact.Named(v.entry.Name)
}

func (v *visit) ignore(stamp string) {
	if known := v.known(v.file); known.Observed && !known.Exists {
		v.endObservations(v.entry.Modified)
	}
	if stamp != "" {
		v.others.add(v.entry.Name, stamp)
	}
}

func (v *visit) awaitSettled(ctx context.Context, changed time.Time) error {
	// A file's date is no proof of quiet if we know it to have changed: in the
	// middle of a truncation it has its new size and its old date.
	justChanged := v.why == hinted || v.known(v.file).Exists
	if !v.settled() && (justChanged || time.Since(changed) < SettleTime) {
		return errUnsettled
	}
	lock, err := v.backend.Lock(ctx, v.entry.Name)
	if lock != nil && !lock.Leftover {
		return errUnsettled
	}
	return err
}

// settled reports whether the entry has looked the same to us for SettleTime.
func (v *visit) settled() bool {
	u := &v.file.unsettled
	if u.since.IsZero() || u.stamp != v.entry.Stamp {
		u.stamp, u.since = v.entry.Stamp, time.Now()
	}
	return time.Since(u.since) >= SettleTime
}

func (v *visit) recordAbsence(seen time.Time) error {
	known := v.known(v.file)
	if known.Exists && !v.remote() && !v.settled() { // editors and git delete a file to replace it
		return errUnsettled
	}
	if known.Observed {
		v.endObservations(seen)
	}
	switch {
	case known.Exists:
		gone := snapshot.Position{Written: cmp.Or(v.file.unsettled.since, seen)}
		v.record(snapshot.Version{Location: v.locate(v.entry.Name), Position: gone, Seen: seen, Wiped: v.wiped(v.entry.Name)}, "")
	case known.Stamp != "":
		v.remember(v.file, func(k *snapshot.Known) { k.Stamp = "" })
		v.write(v.entry.Name, func(tx *snapshot.Tx) error { return tx.PutStamp(v.locate(v.entry.Name), "") })
	}
	return nil
}

// record queues a version. If storing fails, the next scan reads it again.
func (v *visit) record(version snapshot.Version, stamp string) {
	name, isState := v.entry.Name, v.entry.BackupOf == ""
	v.remember(v.file, func(k *snapshot.Known) {
		k.Stamp, k.IsState, k.Exists = stamp, isState, isState && version.Document != nil
	})
	v.recorder.add(version,
		func(tx *snapshot.Tx) error { return tx.PutStamp(v.locate(name), stamp) },
		func(_ *snapshot.Snapshot, err error) {
			if v.problems.stored(subject{name: name}, err); err != nil {
				v.remember(v.file, func(k *snapshot.Known) { k.Stamp, k.Exists = "", k.Exists || version.Document == nil })
			}
		})
}

// write queues a change other than a version.
func (s *Source) write(name string, apply func(*snapshot.Tx) error) {
	s.recorder.submit(s.change(name, apply))
}

func (s *Source) change(name string, apply func(*snapshot.Tx) error) job {
	return job{apply: apply, finish: func(err error) {
		if err != nil {
			s.problems.stored(subject{name: name}, err)
		}
	}}
}
