package capture

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Once records everything that the source holds now, old versions included.
// Problems says what it could not.
func (s *Source) Once(ctx context.Context) error {
	unsettled, err := s.Scan(ctx)
	if err == nil {
		err = s.Sweep(ctx)
	}
	if err == nil && len(unsettled) > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(SettleTime):
			for _, name := range unsettled {
				s.look(ctx, s.backend.Stat(ctx, name), polled) //nolint:errcheck,gosec // Problems has it.
			}
		}
	}
	s.recorder.Flush()
	s.problems.save()
	s.recorder.Flush()
	return cmp.Or(ctx.Err(), err)
}

// Scan lists the source, records what has changed, and waits for that to be
// durable. It returns the names that need a Look after SettleTime. An error
// means that the source as a whole could not be read.
func (s *Source) Scan(ctx context.Context) (unsettled []string, err error) {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	start := time.Now()
	p := &pass{Source: s, listed: map[string]bool{}}
	if err = s.checkVersioning(ctx, false); err == nil {
		err = p.run(ctx)
	}
	if err == nil {
		s.followTable(ctx)
	}
	s.recorder.Flush()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err == nil {
		s.others.endPass()
		s.mu.Lock()
		if !s.scanned {
			s.scanned, s.sweptUntil = true, p.newest
		}
		s.mu.Unlock()
	}
	s.problems.endScan(start, err)
	return p.unsettled, err
}

// pass is one Scan.
type pass struct {
	*Source

	listed  map[string]bool // of the names that we know or look at
	backups []backend.Entry
	newest  time.Time

	unsettledMu sync.Mutex
	unsettled   []string
}

func (p *pass) run(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxReads)
	var err error
	for entry, listErr := range p.backend.List(groupCtx) {
		if err = listErr; err != nil {
			continue
		}
		if !p.changed(entry) {
			if p.listed[entry.Name] && !p.remote() {
				f, release := p.take(entry.Name)
				if time.Since(f.exposureAt) > exposureEvery {
					p.followExposure(ctx, f, entry)
				}
				release()
			}
			continue
		}
		if entry.BackupOf != "" {
			p.backups = append(p.backups, entry)
			continue
		}
		p.recorder.found.Add(1)
		group.Go(func() error {
			defer p.recorder.done.Add(1)
			return p.visit(groupCtx, entry)
		})
	}
	if err == nil {
		for _, name := range p.unlisted() {
			// Ask again: it may lie in a directory that could not be read.
			group.Go(func() error { return p.visit(groupCtx, p.backend.Stat(groupCtx, name)) })
		}
	}
	if err = cmp.Or(group.Wait(), err); err != nil {
		return err
	}
	// Each backup is placed before what follows it, so that must be there first.
	slices.SortFunc(p.backups, func(a, b backend.Entry) int { return b.Modified.Compare(a.Modified) })
	for _, entry := range p.backups {
		err = errors.Join(err, p.visit(ctx, entry))
	}
	return err
}

func (p *pass) visit(ctx context.Context, entry backend.Entry) error {
	err := p.look(ctx, entry, polled)
	if errors.Is(err, errUnsettled) {
		p.unsettledMu.Lock()
		defer p.unsettledMu.Unlock()
		p.unsettled = append(p.unsettled, entry.Name)
	}
	if unreachable(err) {
		return err
	}
	return nil
}

// changed reports whether an entry differs from what was last read.
func (p *pass) changed(entry backend.Entry) bool {
	if entry.Modified.After(p.newest) {
		p.newest = entry.Modified
	}
	if !entry.Locked && p.others.has(entry.Name, entry.Stamp) {
		return false
	}
	p.listed[entry.Name] = true
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.files[entry.Name]
	return f == nil || !entry.Present || f.Stamp != entry.Stamp || f.Locked || entry.Locked
}

// unlisted returns the names that were there, and that the listing left out.
func (p *pass) unlisted() (names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, f := range p.files {
		if !p.listed[name] && (f.Exists || f.Locked || f.Observed || f.Stamp != "") {
			names = append(names, name)
		}
	}
	return names
}

var versioningLimits = map[backend.Versioning]string{
	backend.VersionsNone:   "the bucket keeps no versions, so writes between two polls can be missed",
	backend.VersionsOld:    "versioning is suspended or not known to be on, so writes between two polls can be missed",
	backend.VersionsHidden: "listing versions is denied (s3:ListBucketVersions), so writes between two polls can be missed",
}

// checkVersioning asks the backend at the start, and again when told to.
func (s *Source) checkVersioning(ctx context.Context, again bool) error {
	versioned, ok := s.backend.(backend.Versioned)
	if !ok {
		return nil
	}
	s.mu.Lock()
	versioning, ask := s.versioning, again || !s.scanned
	s.mu.Unlock()
	if ask {
		var err error
		if versioning, err = versioned.Versioning(ctx); err != nil {
			return err
		}
		s.mu.Lock()
		s.versioning = versioning
		s.mu.Unlock()
	}
	if limit := versioningLimits[versioning]; limit != "" {
		kind := snapshot.Unversioned
		if versioning == backend.VersionsHidden {
			kind = snapshot.VersionsDenied
		}
		s.problems.report(kind, s.whole(), limit)
	}
	return nil
}
