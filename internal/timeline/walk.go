package timeline

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// version is a snapshot and what it means.
type version struct {
	*snapshot.Snapshot

	state *tfstate.State
}

// forward yields the readable ones among snapshots, which are oldest first. It
// stops early if ctx ends.
func (t *Timeline) forward(ctx context.Context, snapshots []*snapshot.Snapshot) iter.Seq[version] {
	return func(yield func(version) bool) {
		reader := t.archive.NewReader()
		for _, stretch := range snapshot.Stretches(snapshots) {
			reader.Prefetch(ctx, stretch)
			for _, s := range stretch {
				// Each chunk is authenticated, and the last version rests on most of them.
				state, err := t.read(ctx, reader, s, s == snapshots[len(snapshots)-1])
				switch {
				case ctx.Err() != nil:
					return
				case err != nil:
					t.skip(s, err)
				case !yield(version{s, state}):
					return
				}
			}
		}
	}
}

// spareMemory bounds what is decoded beyond need, so as to use more cores.
const spareMemory = 32 << 20

// backlog returns how many versions may be decoded before they are needed.
func backlog(snapshots []*snapshot.Snapshot) int64 {
	var weight int64
	for _, s := range snapshots {
		weight += s.Weight()
	}
	return int64(len(snapshots)) * spareMemory / max(2*weight, spareMemory)
}

// walkers returns how many stretches may be walked at once.
func walkers(snapshots []*snapshot.Snapshot) int {
	largest := int64(1)
	for _, s := range snapshots {
		largest = max(largest, s.Size)
	}
	return max(1, min(runtime.GOMAXPROCS(0), int(spareMemory/largest)))
}

// pipelined is forward, with the decoding on another core.
func (t *Timeline) pipelined(ctx context.Context, snapshots []*snapshot.Snapshot) iter.Seq[version] {
	return func(yield func(version) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		decoded := make(chan version, backlog(snapshots))
		go func() {
			defer close(decoded)
			for v := range t.forward(ctx, snapshots) {
				decoded <- v
			}
		}()
		for v := range decoded {
			if ctx.Err() == nil && !yield(v) {
				stop()
			}
		}
	}
}

// eachStep gives each readable version, and the one before it, to a function that
// may be called concurrently. Before the first comes Nothing, with no snapshot.
// It returns the results that were kept, oldest first, and the last version.
func eachStep[T any](ctx context.Context, t *Timeline, snapshots []*snapshot.Snapshot, f func(before, after version) (result T, keep bool)) ([]T, version) {
	// A part is the results for one stretch, but for its first version.
	type part struct {
		first, last version
		results     []T
	}
	note := func(results []T, before, after version) []T {
		if result, keep := f(before, after); keep {
			return append(results, result)
		}
		return results
	}
	whole := part{last: version{state: Nothing()}}
	for stretches := range slices.Chunk(snapshot.Stretches(snapshots), walkers(snapshots)) {
		parts := make([]part, len(stretches))
		parts[0].last = whole.last
		walk := t.forward
		if len(stretches) == 1 && len(stretches[0]) > 1 {
			walk = t.pipelined
		}
		var walking sync.WaitGroup
		for i, stretch := range stretches {
			walking.Go(func() {
				p := &parts[i]
				for v := range walk(ctx, stretch) {
					if p.last.state == nil {
						p.first = v
					} else {
						p.results = note(p.results, p.last, v)
					}
					p.last = v
				}
			})
		}
		walking.Wait()
		for _, p := range parts {
			if p.first.state != nil {
				whole.results = note(whole.results, whole.last, p.first)
			}
			if whole.results = append(whole.results, p.results...); p.last.state != nil {
				whole.last = p.last
			}
		}
	}
	return whole.results, whole.last
}

func (t *Timeline) read(ctx context.Context, reader *snapshot.Reader, s *snapshot.Snapshot, hash bool) (*tfstate.State, error) {
	if !s.HasContent() {
		return Nothing(), nil
	}
	if s.Format == tfstate.Encrypted && !t.keys.HasPassphrase() {
		return nil, tfstate.ErrNoPassphrase
	}
	doc, err := reader.Skim(ctx, s)
	if err == nil && hash {
		err = s.Check(doc)
	}
	if err != nil {
		return nil, err
	}
	t.learnKeys(ctx, s)
	return doc.StateAs(s.Summary, t.keys)
}

// learnKeys saves time before s is decrypted. Nothing else depends on it.
func (t *Timeline) learnKeys(ctx context.Context, s *snapshot.Snapshot) {
	if s.Format != tfstate.Encrypted || !t.keys.HasPassphrase() {
		return
	}
	if _, done := t.learnt.LoadOrStore(s.State.Location, true); !done {
		d, _ := t.StoredDossier(ctx, s.State)
		t.keys.Learn(d.Keychain)
	}
}
