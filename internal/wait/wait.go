// Package wait holds the ways in which a long-running loop pauses.
package wait

import (
	"context"
	"time"
)

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// BackOff returns a pause that doubles with each failure, up to a limit.
func BackOff(first time.Duration, failures int, limit time.Duration) time.Duration {
	return min(first<<min(failures, 20), limit)
}

// Signal wakes a loop that receives from it. Raising it twice is the same as once.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
