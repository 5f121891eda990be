// Package times has for time.Time what min and max are for numbers.
package times

import (
	"slices"
	"time"
)

// Earliest takes at least one time.
func Earliest(of ...time.Time) time.Time { return slices.MinFunc(of, time.Time.Compare) }

// Latest takes at least one time.
func Latest(of ...time.Time) time.Time { return slices.MaxFunc(of, time.Time.Compare) }
