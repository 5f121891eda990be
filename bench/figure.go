package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// figure is a measured amount. Less is always better.
type figure interface {
	fmt.Stringer
	amount() float64
}

type (
	elapsed  time.Duration
	byteSize int64
	share    float64 // of 1
)

const megabyte byteSize = 1e6

func (e elapsed) amount() float64  { return float64(e) }
func (s byteSize) amount() float64 { return float64(s) }
func (s share) amount() float64    { return float64(s) }

func (e elapsed) String() string {
	seconds := time.Duration(e).Seconds()
	if seconds < 1 {
		return fmt.Sprintf("%.1f ms", 1000*seconds)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

// short is for a table in milliseconds.
func (e elapsed) short() string {
	return humanize.Comma(time.Duration(e).Round(time.Millisecond).Milliseconds())
}

func (s byteSize) String() string { return fmt.Sprintf("%.2f MB", s.amount()/megabyte.amount()) }

func (s share) String() string { return fmt.Sprintf("%.2f%%", 100*s.amount()) }

// comparison is our figure beside a peer's or a limit, in the same unit.
// A row with nothing to compare with leaves peer nil.
type comparison struct{ ours, peer figure }

// ratio is our figure divided by the peer's.
type ratio float64

func (c comparison) ratio() ratio { return ratio(c.ours.amount() / c.peer.amount()) }

func (r ratio) String() string {
	switch {
	case r == 0:
		return ""
	case r == 1:
		return "no more"
	case r < 1:
		return fmt.Sprintf("%.1f× less", 1/float64(r))
	default:
		return fmt.Sprintf("%.2f× as much", float64(r))
	}
}

// goal is the highest ratio that counts as met.
type goal = ratio

const noGoal goal = 0
