package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// ProblemKind says what is wrong with a pack.
type ProblemKind string

// The kinds. A pack is tried again by each pull until it is taken in whole.
const (
	Missing       ProblemKind = "missing"
	Unreadable    ProblemKind = "unreadable"
	Undecryptable ProblemKind = "undecryptable"
	Damaged       ProblemKind = "damaged"
	Refused       ProblemKind = "refused"  // over a limit, or of a later format
	Conflict      ProblemKind = "conflict" // reported only once
)

// Problem is a reason why the merged history may have holes.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Pack    string      `json:"pack"`
	Message string      `json:"message"`
}

// Pulled is the result of a pull.
type Pulled struct {
	Packs     int       `json:"packs"`       // taken in whole
	Known     int       `json:"known_packs"` // not read again
	Snapshots int       `json:"snapshots"`   // of which the archive had no account
	Problems  []Problem `json:"problems"`
}

// Puller merges a mirror into an archive.
type Puller struct {
	Mirror     *Mirror
	Identities []age.Identity
	Archive    *snapshot.Archive
	Recorder   *capture.Recorder
	MaxSize    int64 // of one state

	done, found atomic.Int64
}

// Progress returns how many packs have been read, out of how many.
func (p *Puller) Progress() (done, found int64) { return p.done.Load(), p.found.Load() }

// Pull reads the packs that are new. Trouble with a pack is in the result, and
// stops no other; an error is trouble with the mirror or the archive as a whole.
func (p *Puller) Pull(ctx context.Context) (Pulled, error) {
	pulled := Pulled{Problems: []Problem{}}
	listed, err := p.Mirror.folder.List(ctx)
	if err != nil {
		return pulled, fmt.Errorf("list the mirror %s: %w", p.Mirror, err)
	}
	names, err := p.Archive.WholePacks(ctx, p.Mirror.String())
	if err != nil {
		return pulled, err
	}
	slices.Sort(names)
	var unread []backend.Entry
	for _, entry := range listed {
		if _, known := slices.BinarySearch(names, entry.Name); known {
			pulled.Known++
		} else if _, _, ok := parseName(entry.Name); ok {
			unread = append(unread, entry)
		}
	}
	// Any order gives the same history. This one gives the smallest deltas.
	slices.SortFunc(unread, func(a, b backend.Entry) int {
		return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Name, b.Name))
	})
	for _, entry := range unread {
		names = append(names, entry.Name)
	}
	p.found.Store(int64(len(unread)))

	in := &intake{Puller: p}
	for name, open := range p.fetchAhead(ctx, unread) {
		if in.take(ctx, name, open); ctx.Err() != nil || in.failure.Load() != nil {
			break
		}
		p.done.Add(1)
	}
	p.Recorder.Flush()
	pulled.Packs, pulled.Snapshots, pulled.Problems = in.packs, in.snapshots, append(append(pulled.Problems, missing(names)...), in.problems...)
	if failure := in.failure.Load(); failure != nil {
		return pulled, *failure
	}
	return pulled, ctx.Err()
}

// Most packs are small, and waiting for each in turn would take most of a pull.
const (
	packsAhead = 16
	smallPack  = 1 << 20
)

type opener func() (io.ReadCloser, error)

// fetchAhead yields the packs in order, having begun to download the small ones.
func (p *Puller) fetchAhead(ctx context.Context, packs []backend.Entry) iter.Seq2[string, opener] {
	start := func(pack backend.Entry) opener {
		open := func() (io.ReadCloser, error) { return p.Mirror.folder.Open(ctx, pack.Name) }
		if pack.Size > smallPack {
			return open
		}
		download := sync.OnceValues(func() (io.ReadCloser, error) {
			r, err := open()
			if err != nil {
				return nil, err
			}
			defer r.Close()
			data, err := io.ReadAll(io.LimitReader(r, smallPack))
			return io.NopCloser(bytes.NewReader(data)), err
		})
		go download() //nolint:errcheck // The next call returns it.
		return download
	}
	return func(yield func(string, opener) bool) {
		var started []opener
		for i, pack := range packs {
			for len(started) < min(packsAhead, len(packs)-i) {
				started = append(started, start(packs[i+len(started)]))
			}
			if !yield(pack.Name, started[0]) {
				return
			}
			started = started[1:]
		}
	}
}

// missing reports the numbers that each stream skips. Nothing shows that its
// last packs are gone.
func missing(names []string) (problems []Problem) {
	streams := map[string][]int64{}
	for _, name := range names {
		stream, number, _ := parseName(name)
		streams[stream] = append(streams[stream], number)
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		last := int64(0)
		for _, number := range slices.Sorted(slices.Values(streams[stream])) {
			message := "it is not in the mirror, though a later pack from the same archive is"
			if number > last+2 {
				message = fmt.Sprintf("it and the next %d are not in the mirror, though a later pack from the same archive is", number-last-2)
			}
			if number > last+1 {
				problems = append(problems, Problem{Missing, fmt.Sprintf("%s-%08d-*.pack", stream, last+1), message})
			}
			last = number
		}
	}
	return problems
}
