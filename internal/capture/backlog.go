package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	backlogBytes = 32 << 20 // of memory that may wait for a full disk
	rowBytes     = 1 << 10  // what a keepsake takes besides its content
)

// keepsake is a change that cannot be read again later: a version that the next
// write will destroy, or a lock.
type keepsake struct {
	location backend.Location
	identity any // a later one that has the same replaces it
	size     int64
	apply    func(*snapshot.Tx) error
	stored   func() // may be nil
}

// backlog holds keepsakes, oldest first, while the archive cannot take them.
// Only the committing goroutine uses it.
type backlog struct {
	waiting []*keepsake
	size    int64
	cause   error // why they wait
}

// add makes room, if it must, at the cost of the same state's last keepsake:
// most likely a step of the same apply.
func (b *backlog) add(k *keepsake) {
	at := slices.IndexFunc(b.waiting, func(old *keepsake) bool { return old.location == k.location && old.identity == k.identity })
	for i := len(b.waiting) - 1; at < 0 && i >= 0 && b.size+k.size > backlogBytes; i-- {
		if old := b.waiting[i]; old.location == k.location && b.size-old.size+k.size <= backlogBytes {
			b.remove(i)
		}
	}
	switch {
	case at >= 0:
		b.waiting[at] = k
	case b.size+k.size <= backlogBytes:
		b.waiting, b.size = append(b.waiting, k), b.size+k.size
	}
}

func (b *backlog) remove(i int) {
	b.size -= b.waiting[i].size
	b.waiting = slices.Delete(b.waiting, i, i+1)
}

// store goes on until the archive fails again.
func (b *backlog) store(ctx context.Context, archive *snapshot.Archive) {
	for len(b.waiting) > 0 {
		k := b.waiting[0]
		var refused error
		err := archive.Write(ctx, func(tx *snapshot.Tx) error {
			refused = k.apply(tx)
			return refused
		})
		if mayPass(err, refused) {
			b.cause = err
			return
		}
		if b.remove(0); err == nil && k.stored != nil {
			k.stored()
		}
	}
}

var errBehind = errors.New("earlier changes are still waiting")

// admit returns an error if a version would be stored ahead of what waits, which
// may be the lock that it was written under.
func (b *backlog) admit() error {
	if len(b.waiting) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %w", errBehind, b.cause)
}

// mayPass reports whether a transaction failed through no fault of its content.
// refused is the error of the job within it, if any.
func mayPass(err, refused error) bool {
	return err != nil && (refused == nil || errors.Is(err, errBehind) || errors.Is(err, snapshot.ErrLowSpace) || snapshot.IsDiskFault(err))
}
