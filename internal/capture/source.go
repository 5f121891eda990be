package capture

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Source records one backend. Scan, Sweep and Look may run at the same time,
// but Sweep not at the same time as itself.
type Source struct {
	recorder  *Recorder
	backend   backend.Backend
	problems  problems
	inspector *artifact.Inspector
	from      time.Time // see Since

	scanning sync.Mutex // guards table
	table    tableWatch

	// Names that turned out to be no states, in the listing and in the history.
	others, formerOthers memo

	mu         sync.Mutex
	files      map[string]*file
	versioning backend.Versioning
	// sweptUntil is the newest time in the first listing. What is older is the
	// sweep's to fetch, so that a long first copy does not hold up the polls.
	sweptUntil time.Time
	scanned    bool
}

// file is what we remember of one name.
type file struct {
	// Source.mu guards these, as the recorder reports on them later.
	snapshot.Known

	users int

	// turn is held while the name is read, and guards the rest.
	turn         sync.Mutex
	lock         *snapshot.Lock // the last one seen, if not yet released
	lockLoaded   bool
	kind         artifact.Kind
	exposure     *artifact.Exposure // nil until it has been looked at
	exposureAt   time.Time
	historyUntil time.Time // the history is recorded up to here
	unsettled    struct {
		stamp string
		since time.Time
	}
}

// Source prepares to record b.
func (r *Recorder) Source(ctx context.Context, b backend.Backend) (*Source, error) {
	s := &Source{recorder: r, backend: b, files: map[string]*file{}}
	s.inspector = artifact.NewInspector(b.Location().Name, r.opts.Keys, r.archive.Fingerprint)
	known, err := r.archive.Known(ctx, b.Location().Store)
	if err != nil {
		return nil, err
	}
	for name, k := range known {
		if b.Covers(name) {
			s.files[name] = &file{Known: k}
		}
	}
	return s, s.problems.load(ctx, r, b.Location())
}

// Backend returns what the source reads.
func (s *Source) Backend() backend.Backend { return s.backend }

// Versioning returns what the source was last found to keep of its past.
func (s *Source) Versioning() backend.Versioning {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.versioning
}

// Expects reports whether name is a state's, so that anything found there counts.
func (s *Source) Expects(name string) bool {
	return backend.NamedAsState(name) || name == s.backend.Location().Name || s.isState(name)
}

// isState reports whether name has a history already.
func (s *Source) isState(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.files[name]
	return f != nil && f.IsState
}

func (s *Source) locate(name string) backend.Location {
	return backend.Location{Store: s.backend.Location().Store, Name: name}
}

// take waits for the turn to read name.
func (s *Source) take(name string) (f *file, release func()) {
	s.mu.Lock()
	if f = s.files[name]; f == nil {
		f = new(file)
		s.files[name] = f
	}
	f.users++
	s.mu.Unlock()

	f.turn.Lock()
	return f, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if f.users--; f.users == 0 && f.Known == (snapshot.Known{}) && f.unsettled.since.IsZero() {
			delete(s.files, name)
		}
		f.turn.Unlock()
	}
}

func (s *Source) known(f *file) snapshot.Known {
	s.mu.Lock()
	defer s.mu.Unlock()
	return f.Known
}

func (s *Source) remember(f *file, change func(*snapshot.Known)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&f.Known)
}

// memo is a set that forgets what a whole pass did not ask for. It keeps only
// hashes, since a tree can hold millions of files.
type memo struct {
	mu            sync.Mutex
	current, last map[uint64]struct{}
}

var memoSeed = maphash.MakeSeed()

func (m *memo) add(name, stamp string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		m.current = map[uint64]struct{}{}
	}
	m.current[maphash.Comparable(memoSeed, [2]string{name, stamp})] = struct{}{}
}

func (m *memo) has(name, stamp string) bool {
	key := maphash.Comparable(memoSeed, [2]string{name, stamp})
	m.mu.Lock()
	_, now := m.current[key]
	_, before := m.last[key]
	m.mu.Unlock()
	if before && !now {
		m.add(name, stamp)
	}
	return now || before
}

func (m *memo) endPass() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current, m.last = nil, m.current
}
