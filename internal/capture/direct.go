package capture

import (
	"context"
	"errors"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var errAbsent = errors.New("there is nothing")

// Read returns what open gives as a version of the state at location, without
// recording it. If open gives nil, the version is a deletion.
func (r *Recorder) Read(ctx context.Context, location backend.Location, open func(context.Context) (*backend.Object, error)) (snapshot.Version, error) {
	now := time.Now()
	c, err := read(func() (*backend.Object, error) {
		object, err := open(ctx)
		if object == nil && err == nil {
			err = errAbsent
		}
		return object, err
	}, nil, r.opts.MaxSize)
	switch {
	case errors.Is(err, errAbsent):
		return snapshot.Version{Location: location, Position: snapshot.Position{Written: now}, Seen: now}, nil
	case err != nil:
		return snapshot.Version{}, err
	default:
		return r.parse(ctx, location, c), nil
	}
}

// Store records a version and waits until that is durable. It returns what
// snapshot.Tx.Add does.
func (r *Recorder) Store(v snapshot.Version) (stored *snapshot.Snapshot, err error) {
	r.add(v, nil, func(s *snapshot.Snapshot, failure error) { stored, err = s, failure })
	r.Flush()
	return stored, err
}

// Visit prepares to record b in passing: it does not become a source that
// `status` lists.
func (r *Recorder) Visit(ctx context.Context, b backend.Backend) (*Source, error) {
	s, err := r.Source(ctx, b)
	if err == nil {
		s.problems.unlisted = true
	}
	return s, err
}
