package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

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
	p.found.Store(int64(len(unread)))

	in := &intake{Puller: p}
	for name, open := range p.fetchAhead(ctx, unread) {
		if in.take(ctx, name, open); ctx.Err() != nil || in.failure.Load() != nil {
			break
		}
		p.done.Add(1)
	}
	p.Recorder.Flush()
	pulled.Packs, pulled.Snapshots = in.packs, in.snapshots
	pulled.Problems = append(append(pulled.Problems, missing(listed, names)...), in.problems...)
	if failure := in.failure.Load(); failure != nil {
		err = *failure
	}
	err = cmp.Or(err, ctx.Err())
	return pulled, cmp.Or(err, p.store(context.WithoutCancel(ctx), pulled.Problems, listed, err == nil))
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
