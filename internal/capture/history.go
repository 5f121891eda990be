package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (s *Source) versioned() backend.Versioned {
	versioned, _ := s.backend.(backend.Versioned)
	return versioned
}

// Since leaves out the old versions that were replaced before t, so that the
// cost of a short visit does not grow with the history. It comes before the
// first Scan.
func (s *Source) Since(t time.Time) { s.from = t }

// Sweep lists every version in the source and records those that the archive
// lacks. It does the first copy, picks that up again after a stop, and finds
// what came and went between two polls. A Scan must have succeeded before.
func (s *Source) Sweep(ctx context.Context) error {
	if !s.from.IsZero() {
		return nil
	}
	start := time.Now()
	err := s.checkVersioning(ctx, s.problems.swept())
	if err == nil && s.Versioning().Listable() {
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(maxReads)
		for h, listErr := range s.versioned().Histories(groupCtx, "", time.Time{}) {
			if err = listErr; err == nil {
				group.Go(func() error { return s.sweepHistory(groupCtx, h) })
			}
		}
		err = cmp.Or(group.Wait(), err)
	}
	s.recorder.Flush()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.formerOthers.endPass()
	s.problems.endSweep(start, err)
	return err
}

func (s *Source) sweepHistory(ctx context.Context, h backend.History) error {
	if len(h.Versions) == 0 && !h.Incomplete || !h.OfLock && !s.holdsState(ctx, h) {
		return nil
	}
	f, release := s.take(h.Name)
	if h.OfLock {
		defer release()
		return s.followLockHistory(ctx, f, h, time.Time{}, time.Time{})
	}
	missing, err := s.arrange(ctx, f, h)
	if err == nil && len(missing) > 0 && s.problems.swept() {
		err = s.followLocksOf(ctx, f, h.Name, missing[0].Modified)
	}
	release() // The places are settled, and the downloads may take hours.
	if err != nil {
		return err
	}
	return s.fetch(ctx, h.Name, missing)
}

// followLocksOf puts locks ahead of the versions that a poll has missed. A
// listing has them the other way round.
func (s *Source) followLocksOf(ctx context.Context, f *file, name string, since time.Time) error {
	for h, err := range s.versioned().Histories(ctx, name, since) {
		if err == nil && h.OfLock {
			err = s.followLockHistory(ctx, f, h, since, time.Time{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holdsState reports whether a key is a state's, or once was.
func (s *Source) holdsState(ctx context.Context, h backend.History) bool {
	expected := s.Expects(h.Name)
	if s.isState(h.Name) || expected && h.Incomplete {
		return true
	}
	versions := slices.DeleteFunc(slices.Clone(h.Versions), func(v backend.Version) bool { return v.Deleted })
	if len(h.Versions) < 2 || len(versions) == 0 { // the scan has seen all there is
		return false
	}
	// The newest but the current one, and the oldest.
	newest := versions[len(versions)-1]
	if newest == h.Versions[len(h.Versions)-1] {
		newest = versions[max(0, len(versions)-2)]
	}
	for _, version := range slices.Compact([]backend.Version{newest, versions[0]}) {
		if s.formerOthers.has(h.Name, version.ID) {
			continue
		}
		c, err := read(s.version(ctx, h.Name, version), s.sniffFor(expected), s.recorder.opts.MaxSize)
		switch {
		case err == nil && startsHistory(s.recorder.parse(ctx, s.locate(h.Name), c).Document.Summary(), expected):
			return true
		case err == nil, errors.Is(err, errNotState):
			s.formerOthers.add(h.Name, version.ID)
		case expected: // Fetching it reports the error.
			return true
		}
	}
	return false
}

// followHistory records what was written to a state since the last look.
func (v *visit) followHistory(ctx context.Context) error {
	v.mu.Lock()
	known, scanned, since := v.file.Known, v.scanned, times.Latest(v.sweptUntil, v.file.historyUntil)
	v.mu.Unlock()
	switch {
	case !v.entry.Present && known.Exists:
		since = time.Time{} // Nothing else will bring us back here soon.
	case !v.expected && !known.IsState:
		return nil
	case !v.from.IsZero():
		since = times.Latest(v.from, v.file.historyUntil)
	case !scanned && v.held != nil:
		since = time.Time{} // It has changed since an earlier process looked.
	case !scanned:
		return nil
	}
	err := v.followHistories(ctx, since)
	if v.release(); err != nil {
		v.remember(v.file, func(k *snapshot.Known) { k.Stamp = "" }) // so that the next poll comes back
	}
	return err
}

// followHistories records the locks before the versions written under them.
func (v *visit) followHistories(ctx context.Context, since time.Time) error {
	var state, lock backend.History
	for h, err := range v.versioned().Histories(ctx, v.entry.Name, since) {
		switch {
		case err != nil:
			return err
		case h.OfLock:
			lock = h
		default:
			state = h
		}
	}
	old := 0
	for old < len(state.Versions) && state.Versions[old].Modified.Before(since) {
		old++
	}
	var earlier time.Time
	if old > 0 && since.Equal(v.from) { // The one that was current at the time counts too.
		old--
		earlier = state.Versions[old].Modified
	}
	if lock.Name != "" {
		if err := v.followLockHistory(ctx, v.file, lock, since, earlier); err != nil {
			return err
		}
	}
	if v.release(); state.Name == "" || !v.holdsState(ctx, state) {
		return nil
	}
	state.Versions = state.Versions[old:]
	return v.followStateHistory(ctx, state)
}

func (v *visit) followStateHistory(ctx context.Context, h backend.History) error {
	missing, err := v.arrange(ctx, v.file, h)
	if err == nil {
		err = v.fetch(ctx, h.Name, missing)
	}
	if n := len(h.Versions); err == nil && n > 0 {
		v.file.historyUntil = h.Versions[n-1].Modified
	}
	return err
}

func (s *Source) followLockHistory(ctx context.Context, f *file, h backend.History, since, also time.Time) error {
	if n := len(h.Versions); n > 0 || s.known(f).Locked {
		s.remember(f, func(k *snapshot.Known) { k.IsState, k.Locked = true, n > 0 && !h.Versions[n-1].Deleted })
		return s.fillLocks(ctx, h, since, also)
	}
	return nil
}

// arrange returns the versions to fetch. The caller holds the name's turn.
func (s *Source) arrange(ctx context.Context, f *file, h backend.History) ([]snapshot.Missing, error) {
	if h.Incomplete {
		s.problems.report(snapshot.IncompleteListing, subject{name: h.Name},
			"the server's listing of versions is incomplete; those it leaves out are recorded only if a poll sees them")
	}
	if len(h.Versions) == 0 {
		return nil, nil
	}
	s.remember(f, func(k *snapshot.Known) {
		k.IsState, k.Exists = true, k.Exists || !h.Versions[len(h.Versions)-1].Deleted
	})
	s.recorder.Flush() // Queued versions have their places too.
	return s.recorder.archive.Arrange(ctx, s.locate(h.Name), h.Versions)
}

func (s *Source) fetch(ctx context.Context, name string, missing []snapshot.Missing) error {
	return readAhead(ctx, s.recorder, missing,
		func(m snapshot.Missing) int64 { return m.Size },
		func(m snapshot.Missing, awaitRoom func() error) (c *content, err error) {
			if !m.Deleted {
				c, err = s.recorder.fetch(s.version(ctx, name, m.Version), awaitRoom)
			}
			return c, err
		},
		func(m snapshot.Missing, c *content, err error) error {
			if err != nil {
				return s.versionFailed(ctx, name, m.Version, err)
			}
			version := snapshot.Version{Location: s.locate(name), ID: m.ID, Seen: time.Now()}
			if c != nil {
				version = s.recorder.parse(ctx, version.Location, c)
			}
			version.Listed, version.Position = true, m.Position
			s.recorder.add(version, nil, func(_ *snapshot.Snapshot, err error) { s.problems.stored(subject{name, m.ID}, err) })
			return s.recorder.archive.CheckSpace()
		})
}

func (s *Source) version(ctx context.Context, name string, version backend.Version) opener {
	return func() (*backend.Object, error) { return s.versioned().OpenVersion(ctx, name, version) }
}

// versionFailed reports a version that could not be read, and returns an error
// only if the others would fail too.
func (s *Source) versionFailed(ctx context.Context, name string, version backend.Version, err error) error {
	switch {
	case unreachable(err):
		return err
	case err != nil && ctx.Err() == nil && !errors.Is(err, backend.ErrChanged) && !errors.Is(err, context.Canceled):
		s.problems.report(snapshot.Unreadable, subject{name, version.ID}, err.Error())
	}
	return nil
}
