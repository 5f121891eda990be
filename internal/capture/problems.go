package capture

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// maxProblems keeps a bucket of archived versions from flooding the status.
const maxProblems = 1000

// problems is what currently limits the recording of one source. A problem
// lasts until a whole scan, or for old versions a whole sweep, passes without
// meeting it again.
type problems struct {
	recorder      *Recorder
	unlisted      bool   // they are not saved
	configuration string // see Recorder.Configure

	mu        sync.Mutex
	source    snapshot.Source
	open      map[problemKey]*problem
	changed   bool
	everSwept bool
}

type problemKey struct {
	kind    snapshot.ProblemKind
	subject subject
}

// subject is what a problem is with: a name, or one of its old versions.
type subject struct{ name, version string }

const allVersions = "*"

type problem struct {
	snapshot.Problem

	met time.Time // zero if only an earlier process has met it
}

func ofHistory(p snapshot.Problem) bool {
	return p.Kind == snapshot.IncompleteListing || p.Version != ""
}

// Problems returns what limits the recording of the source at present.
func (s *Source) Problems() []snapshot.Problem {
	s.problems.mu.Lock()
	defer s.problems.mu.Unlock()
	return s.problems.list()
}

// Behind reports whether old versions failed to be recorded, so that another
// Sweep may do better.
func (s *Source) Behind() bool {
	return slices.ContainsFunc(s.Problems(), func(p snapshot.Problem) bool {
		return p.Kind.Failure() && p.Version != ""
	})
}

// Deaf notes that changes to the source go unnoticed until the next Scan.
func (s *Source) Deaf(reason string) {
	s.problems.report(snapshot.NoEvents, s.whole(), reason+"; until then, writes between two scans can be missed")
}

func (s *Source) whole() subject { return subject{name: s.backend.Location().Name} }

func (p *problems) load(ctx context.Context, r *Recorder, location backend.Location) error {
	p.recorder, p.source, p.open = r, snapshot.Source{Location: location}, map[problemKey]*problem{}
	sources, err := r.archive.Sources(ctx)
	if i := slices.IndexFunc(sources, func(s snapshot.Source) bool { return s.Location == location }); i >= 0 {
		p.source = sources[i]
	}
	for _, old := range p.source.Problems {
		p.open[problemKey{old.Kind, subject{old.Subject, old.Version}}] = &problem{Problem: old}
	}
	return err
}

func (p *problems) report(kind snapshot.ProblemKind, with subject, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, now := problemKey{kind, with}, time.Now()
	if p.open[key] == nil && len(p.open) >= maxProblems && with.name != p.source.Name {
		key.subject.name, key.subject.version = p.source.Name+"/...", min(with.version, allVersions)
		message = fmt.Sprintf("more than the %d problems listed; the last was with %s: %s", maxProblems, with.name, message)
	}
	known := p.open[key]
	if known == nil {
		known = &problem{Problem: snapshot.Problem{Kind: kind, Subject: key.subject.name, Version: key.subject.version, Since: now}}
		p.open[key] = known
	}
	if known.met.IsZero() {
		level := slog.LevelWarn
		if kind.Failure() {
			level = slog.LevelError
		}
		p.recorder.opts.Log.Log(context.Background(), level, string(kind), "subject", known.With(), "reason", message)
		p.changed = true
	}
	known.Message, known.met, known.Configuration = message, now, cmp.Or(p.configuration, known.Configuration)
}

func (p *problems) clear(kind snapshot.ProblemKind, with subject) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(problemKey{kind, with})
}

func (p *problems) drop(key problemKey) {
	if old := p.open[key]; old != nil {
		delete(p.open, key)
		if p.changed = true; !old.met.IsZero() {
			p.recorder.opts.Log.Info("recovered", "subject", old.With(), "was", key.kind)
		}
	}
}

// stored takes note of how storing something went.
func (p *problems) stored(with subject, err error) {
	if err != nil {
		p.report(snapshot.Unrecorded, with, err.Error())
	} else {
		p.clear(snapshot.Unrecorded, with)
	}
}

func (p *problems) endScan(start time.Time, err error) {
	if err != nil {
		p.report(snapshot.Unreachable, subject{name: p.source.Name}, err.Error())
	}
	p.mu.Lock()
	if p.source.Attempted, p.changed = time.Now(), true; err == nil {
		p.source.Succeeded = p.source.Attempted
		p.expire(start, false)
	}
	p.mu.Unlock()
	p.save()
}

func (p *problems) endSweep(start time.Time, err error) {
	if err != nil {
		p.report(snapshot.Unreadable, subject{p.source.Name, allVersions}, err.Error())
	}
	p.mu.Lock()
	if p.everSwept = true; err == nil {
		p.expire(start, true)
	}
	p.mu.Unlock()
	p.save()
}

func (p *problems) swept() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.everSwept
}

func (p *problems) expire(before time.Time, swept bool) {
	for key, known := range p.open {
		if ofHistory(known.Problem) == swept && known.met.Before(before) {
			p.drop(key)
		}
	}
}

// save queues the problems for the archive, where `status` finds them.
func (p *problems) save() {
	p.mu.Lock()
	changed := p.changed
	p.changed = false
	p.mu.Unlock()
	if !changed || p.unlisted {
		return
	}
	p.recorder.writeSources(func(tx *snapshot.Tx) error {
		p.mu.Lock()
		source := p.source
		source.Problems = p.list()
		p.mu.Unlock()
		return tx.PutSource(source)
	})
}

// writeSources queues a change to the problems, whose own failure cannot be one.
func (r *Recorder) writeSources(apply func(*snapshot.Tx) error) {
	r.submit(job{apply: apply, finish: func(err error) {
		if err != nil {
			r.opts.Log.Error("cannot write to the archive", "reason", err)
		}
	}})
}

func (p *problems) list() []snapshot.Problem {
	list := make([]snapshot.Problem, 0, len(p.open))
	for known := range maps.Values(p.open) {
		list = append(list, known.Problem)
	}
	slices.SortFunc(list, func(a, b snapshot.Problem) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind))
	})
	return list
}
