package backend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Writer changes one state, the way Terraform would. Only package restore is
// given one. It is not safe for concurrent use.
type Writer interface {
	// Read opens the state's current content, or returns nil if there is none.
	Read(ctx context.Context) (*Object, error)

	// Lock takes every lock that Terraform would. It returns a *HeldError if
	// another holds one, and ErrUnconditional if the lock would exclude nobody.
	// Whatever it returns, Unlock must follow: a lost reply can hide a success.
	Lock(ctx context.Context, info tfstate.LockInfo) error

	// Write replaces the content. It returns ErrChanged, where the backend can
	// tell, if that is no longer what Read last gave. After any other error only
	// another Read shows what is there, and after ErrNotDurable not even that
	// shows what a crash would leave.
	Write(ctx context.Context, data []byte) error

	// Settle follows a Write, successful or not, with the content that the state
	// turned out to have. It updates whatever the backend keeps about that.
	Settle(ctx context.Context, data []byte) error

	// Unlock releases the locks that are ours. It can be repeated.
	Unlock(ctx context.Context) error

	// Locks returns the locks on the state, whoever holds them.
	Locks(ctx context.Context) ([]*Lock, error)

	// Break removes one of those, or returns ErrChanged if it is no longer there.
	Break(ctx context.Context, lock *Lock) error
}

// ErrUnconditional means that a server does not honour conditional writes, on
// which a lock object depends.
var ErrUnconditional = errors.New("the server does not honour conditional writes, so a lock there keeps nobody out")

// ErrNotDurable means that a write may be in memory only.
var ErrNotDurable = errors.New("the disk did not confirm the write")

// HeldError says that a state is locked by someone else.
type HeldError struct{ Lock *Lock }

func (e *HeldError) Error() string { return "it is locked: " + e.Lock.String() }

// String describes the lock in a message.
func (l *Lock) String() string {
	switch {
	case l.Malformed:
		return fmt.Sprintf("a malformed %s lock", l.Kind)
	case l.ID == "":
		return fmt.Sprintf("a %s lock whose holder is not known", l.Kind)
	default:
		return fmt.Sprintf("%s lock %s, taken by %s for %s at %s", l.Kind, l.ID, l.Who, l.Operation, l.Acquired.Local().Format(time.DateTime)) //nolint:gosmopolitan // For a person.
	}
}

// LockedState is a lock, and what it locks.
type LockedState struct {
	Location
	*Lock
}

// Locks returns the locks that stand beside the states of a source.
func Locks(ctx context.Context, b Backend) ([]LockedState, error) {
	var locks []LockedState
	var failures error
	for entry, err := range b.List(ctx) {
		var lock *Lock
		if err == nil && entry.Locked {
			lock, err = b.Lock(ctx, entry.Name)
		}
		if lock != nil {
			locks = append(locks, LockedState{Location{b.Location().Store, entry.Name}, lock})
		}
		failures = errors.Join(failures, err)
	}
	return locks, failures
}
