package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/suggest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// FindLocks returns the locks on a state that have this id: two, if it is locked
// in two ways. An empty id finds those that are malformed.
func FindLocks(ctx context.Context, state *Destination, id string) ([]*backend.Lock, error) {
	locks, err := state.Writer.Locks(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the locks on %s: %w", state.Name, err)
	}
	if len(locks) == 0 {
		return nil, fmt.Errorf("%s is not locked; for a lock in DynamoDB, run this in its working directory or give --dynamodb-table", state.Name)
	}
	found := slices.DeleteFunc(slices.Clone(locks), func(l *backend.Lock) bool { return l.ID != id || id == "" && !l.Malformed })
	if len(found) == 0 {
		return nil, refuse("that is not the lock on %s, which has:%s", state.Name, suggest.List(locks))
	}
	if l := found[0]; l.Kind == backend.FileLock && !l.Leftover {
		return nil, refuse("the process that holds the lock on %s is still running; a local lock ends when its process does", state.Name)
	}
	return found, nil
}

// Unlock removes locks that FindLocks returned, if they are still there.
func (r *Restorer) Unlock(ctx context.Context, state *Destination, locks []*backend.Lock) error {
	for _, lock := range locks {
		err := state.Writer.Break(ctx, lock)
		if _, held := errors.AsType[*backend.HeldError](err); held {
			return refuse("%w", err)
		} else if errors.Is(err, backend.ErrChanged) {
			return refuse("the %s lock on %s has been released or replaced meanwhile, and was left alone", lock.Kind, state.Name)
		} else if err != nil {
			return fmt.Errorf("remove the %s lock on %s: %w", lock.Kind, state.Name, err)
		}
		if err := r.Archive.Log(ctx, snapshot.Event{Action: snapshot.Unlock, State: state.String(), Detail: lock.String()}); err != nil {
			return fmt.Errorf("the lock was removed, but: %w", err)
		}
	}
	return nil
}
