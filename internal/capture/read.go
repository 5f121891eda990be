package capture

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var (
	errNotState = errors.New("it is not a state")
	errTooLarge = errors.New("it is larger than max_state_size")
)

// content is a version that has been read and hashed, but not yet parsed.
type content struct {
	object *backend.Object
	seen   time.Time
	buffer *bytes.Buffer
	sum    snapshot.Digest
}

type opener func() (*backend.Object, error)

// read reads an object whole. It gives up early on one whose start fails
// sniff, which may be nil.
func read(open opener, sniff func(head []byte) bool, maxSize int64) (*content, error) {
	return retryCut(func() (*content, error) {
		c := &content{seen: time.Now()}
		var err error
		if c.object, err = open(); err != nil {
			return nil, err
		}
		defer c.object.Close()
		c.buffer = buffers.get()
		if err := c.fill(sniff, maxSize); err != nil {
			buffers.put(c.buffer)
			return nil, err
		}
		c.sum = sha256.Sum256(c.buffer.Bytes())
		return c, nil
	})
}

// sniffFor returns how to tell whether a name is worth reading whole.
func (s *Source) sniffFor(expected bool) func(head []byte) bool {
	switch {
	case expected:
		return nil
	case s.remote():
		return tfstate.MayBeState
	default:
		return artifact.Worthwhile
	}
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

func (c *content) fill(sniff func([]byte) bool, maxSize int64) error {
	c.buffer.Reset()
	if sniff != nil {
		if _, err := c.buffer.ReadFrom(io.LimitReader(c.object, tfstate.SniffSize)); err != nil {
			return err
		}
		if !sniff(c.buffer.Bytes()) {
			return errNotState
		}
	}
	if size := c.object.Size; size <= maxSize {
		if need := int(size) + bytes.MinRead; c.buffer.Cap() < need {
			// With room to grow, since the next version will reuse it.
			c.buffer = bytes.NewBuffer(append(make([]byte, 0, need+need/8), c.buffer.Bytes()...))
		}
		// The size is unknown for a pipe, and a file may grow.
		if _, err := c.buffer.ReadFrom(io.LimitReader(c.object, maxSize+1)); err != nil || int64(c.buffer.Len()) <= maxSize {
			return err
		}
	}
	return fmt.Errorf("%w, which is %s", errTooLarge, humanize.IBytes(uint64(maxSize))) //nolint:gosec // A positive size.
}

// parse turns c into a version of the state at location, and frees c's buffer.
func (r *Recorder) parse(ctx context.Context, location backend.Location, c *content) snapshot.Version {
	defer buffers.put(c.buffer)
	return snapshot.Version{
		Location: location, Position: snapshot.Position{Written: c.object.Modified},
		Placed: c.object.Placed, Seen: c.seen, ID: c.object.Version,
		Document: r.archive.Parse(context.WithoutCancel(ctx), location, c.buffer.Bytes()), SHA256: c.sum,
	}
}
