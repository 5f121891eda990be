package capture

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Bulk reads share readBytes, and each takes at least an equal share of it, so
// one limit bounds both memory and requests in flight.
const (
	readBytes = 24 << 20
	maxReads  = 24
)

var (
	errNotState = errors.New("it is not a state")
	errTooLarge = errors.New("it is larger than max_state_size")
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// content is a version that has been read and hashed, but not yet parsed.
type content struct {
	object *backend.Object
	seen   time.Time
	buffer *bytes.Buffer
	sum    snapshot.Digest
}

// read reads an object whole. With sniff, it gives up early on one that does
// not start like a state.
func (r *Recorder) read(open func() (*backend.Object, error), sniff bool) (*content, error) {
	return retryCut(func() (*content, error) {
		c := &content{seen: time.Now()}
		var err error
		if c.object, err = open(); err != nil {
			return nil, err
		}
		defer c.object.Close()
		c.buffer = buffers.Get().(*bytes.Buffer) //nolint:forcetypeassert // The pool holds nothing else.
		if err := r.fill(c, sniff); err != nil {
			buffers.Put(c.buffer)
			return nil, err
		}
		c.sum = sha256.Sum256(c.buffer.Bytes())
		return c, nil
	})
}

// retryCut repeats a read whose reply breaks off. The SDK retries only requests.
func retryCut[T any](read func() (T, error)) (T, error) {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		result, err := read()
		network, ok := errors.AsType[*net.OpError](err)
		if cut := ok && network.Op == "read" || errors.Is(err, io.ErrUnexpectedEOF); !cut || attempt == attempts {
			return result, err
		}
	}
}

func (r *Recorder) fill(c *content, sniff bool) error {
	c.buffer.Reset()
	if sniff {
		if _, err := c.buffer.ReadFrom(io.LimitReader(c.object, tfstate.SniffSize)); err != nil {
			return err
		}
		if !tfstate.MayBeState(c.buffer.Bytes()) {
			return errNotState
		}
	}
	if size := c.object.Size; size <= r.opts.MaxSize {
		if need := int(size) + bytes.MinRead; c.buffer.Cap() < need {
			// With room to grow, since the next version will reuse it.
			c.buffer = bytes.NewBuffer(append(make([]byte, 0, need+need/8), c.buffer.Bytes()...))
		}
		// The size is unknown for a pipe, and a file may grow.
		if _, err := c.buffer.ReadFrom(io.LimitReader(c.object, r.opts.MaxSize+1)); err != nil || int64(c.buffer.Len()) <= r.opts.MaxSize {
			return err
		}
	}
	return fmt.Errorf("%w, which is %s", errTooLarge, humanize.IBytes(uint64(r.opts.MaxSize))) //nolint:gosec // A positive size.
}

// parse turns c into a version of the state at location, and frees c's buffer.
func (r *Recorder) parse(ctx context.Context, location backend.Location, c *content) snapshot.Version {
	defer buffers.Put(c.buffer)
	return snapshot.Version{
		Location: location, Position: snapshot.Position{Written: c.object.Modified},
		Placed: c.object.Placed, Seen: c.seen, ID: c.object.Version,
		Document: r.archive.Parse(context.WithoutCancel(ctx), location, c.buffer.Bytes()), SHA256: c.sum,
	}
}

// reserve waits for room to read size bytes in bulk.
func (r *Recorder) reserve(ctx context.Context, size int64) (release func(), err error) {
	weight := min(max(size, readBytes/maxReads), readBytes)
	if err := r.reading.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { r.reading.Release(weight) }, nil
}

// readAhead fetches items in parallel, and uses the results in order. An error
// from use stops further fetches; those under way are still used.
func readAhead[T, R any](
	ctx context.Context, r *Recorder, items []T,
	size func(T) int64, fetch func(T) (R, error), use func(T, R, error) error,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.found.Add(int64(len(items)))

	fetching := make(chan func() error, maxReads)
	go func() {
		defer close(fetching)
		for _, item := range items {
			// Room is taken in order, so a later item never starves an earlier one.
			release, err := r.reserve(ctx, size(item))
			if err != nil {
				return
			}
			result := sync.OnceValues(func() (R, error) { return fetch(item) })
			go result() //nolint:errcheck // The second call gets the result.
			fetching <- func() error {
				defer release()
				value, err := result()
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

// unreachable reports whether err means that further requests would fail too.
func unreachable(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial"
}
