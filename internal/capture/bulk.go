package capture

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Bulk reads, as opposed to those that follow an event, share these limits.
const (
	maxReads  = 24       // requests in flight
	readBytes = 3 << 20  // bytes read and not yet parsed, or else two states
	soloSize  = 16 << 20 // above this, only one
)

// reserve waits for room to read size bytes in bulk.
func (r *Recorder) reserve(ctx context.Context, size int64) (release func(), err error) {
	weight := min(size, readBytes/2)
	if size > soloSize {
		weight = readBytes
	}
	if err := r.reading.Acquire(ctx, weight); err != nil {
		return func() {}, err
	}
	return func() { r.reading.Release(weight) }, nil
}

// readAhead fetches items in parallel, and uses the results in order. A fetch
// may send its request at once, but calls awaitRoom before it takes in the
// reply. An error from use stops further fetches; those under way are still used.
func readAhead[T, R any](
	ctx context.Context, r *Recorder, items []T,
	size func(T) int64, fetch func(item T, awaitRoom func() error) (R, error), use func(T, R, error) error,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.found.Add(int64(len(items)))

	fetching := make(chan func() error, maxReads)
	go func() {
		defer close(fetching)
		previous := func() (func(), error) { return nil, nil } //nolint:nilnil // There is none to wait for.
		for _, item := range items {
			if r.requests.Acquire(ctx, 1) != nil {
				return
			}
			// Room is taken in order, so a later item never starves an earlier one.
			before := previous
			room := sync.OnceValues(func() (func(), error) {
				_, _ = before() // Its own fetch reports it.
				return r.reserve(ctx, size(item))
			})
			previous = room
			result := sync.OnceValues(func() (R, error) {
				return fetch(item, func() error { _, err := room(); return err })
			})
			go result() //nolint:errcheck // The second call gets the result.
			fetching <- func() error {
				defer r.requests.Release(1)
				value, err := result()
				release, _ := room()
				defer release()
				return use(item, value, err)
			}
		}
	}()
	for next := range fetching {
		if err := next(); err != nil {
			stop(err)
		}
		r.done.Add(1)
	}
	return context.Cause(ctx)
}

// fetch is read for readAhead.
func (r *Recorder) fetch(open opener, awaitRoom func() error) (*content, error) {
	return read(func() (*backend.Object, error) {
		object, err := open()
		if err != nil {
			return nil, err
		}
		if err := awaitRoom(); err != nil {
			return nil, errors.Join(err, object.Close())
		}
		return object, nil
	}, nil, r.opts.MaxSize)
}

// unreachable reports whether err means that further requests would fail too.
func unreachable(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial"
}
