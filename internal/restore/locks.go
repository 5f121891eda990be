package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/suggest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// KnownSources returns the configuration's sources, the working directories'
// and those that archive has recorded, and why any was passed over. archive may
// be nil.
func KnownSources(ctx context.Context, archive *snapshot.Archive, access Access) (sources []config.Source, passedOver []error, err error) {
	sources = slices.Clone(access.Config.Sources)
	for _, dir := range access.Dirs {
		if own, err := dir.Source(ctx, access.Config); err == nil {
			sources = append(sources, own)
		} else {
			passedOver = append(passedOver, err)
		}
	}
	if archive == nil {
		return sources, passedOver, nil
	}
	recorded, err := archive.Sources(ctx)
	for _, r := range recorded {
		if source, ok := access.Config.Reach(ctx, r.Location); !ok {
			passedOver = append(passedOver, fmt.Errorf("%s was not looked at; set AWS_ENDPOINT_URL_S3 to reach it", r.Location))
		} else if !r.Succeeded.IsZero() && IsPlace(r.Name) {
			sources = append(sources, source)
		}
	}
	return sources, passedOver, err
}

// Locks returns the locks on the states of sources, each once and in order of
// name. A source that cannot be read does not keep the others from being listed.
// A table, if given, takes the place of each source's own.
func Locks(ctx context.Context, sources []config.Source, table string) (locks []backend.LockedState, failures error) {
	for _, source := range sources {
		source.S3.Locking.Table = cmp.Or(table, source.S3.Locking.Table)
		found, err := locksOf(ctx, source)
		if locks = append(locks, found...); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", source.Name, err))
		}
	}
	order := func(a, b backend.LockedState) int {
		return cmp.Or(cmp.Compare(a.Location.String(), b.Location.String()), cmp.Compare(a.Kind, b.Kind))
	}
	slices.SortFunc(locks, order)
	return slices.CompactFunc(locks, func(a, b backend.LockedState) bool { return order(a, b) == 0 }), failures
}

func locksOf(ctx context.Context, s config.Source) ([]backend.LockedState, error) {
	if !s.IsS3() {
		b, err := local.New(s.Name, s.Exclude...)
		if err != nil {
			return nil, err
		}
		return backend.Locks(ctx, b)
	}
	b, err := s3.New(ctx, s.Name, s.S3)
	if err != nil {
		return nil, err
	}
	locks, listErr := backend.Locks(ctx, b)
	table, err := b.Table()
	if table != nil {
		var more []backend.LockedState
		more, _, err = table.Contents(ctx)
		locks = append(locks, more...)
	}
	return locks, errors.Join(listErr, err)
}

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
