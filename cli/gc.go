package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// gcPolicy is how far the heap may grow beyond what is live, in percent.
type gcPolicy int

const (
	hasty  gcPolicy = 100 // a query is over in milliseconds
	frugal gcPolicy = 25  // a recorder shares its machine for months
)

// ballast is never touched, so it takes no memory. It keeps a small heap from
// being collected over and over, for which the runtime has no setting.
var ballast []byte

func (p gcPolicy) apply() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(-1) // or the ballast itself would start a collection
	if p == frugal {
		ballast = make([]byte, 8<<20)
		debug.SetGCPercent(int(p))
		return
	}
	ballast = make([]byte, 24<<20)
	// Page faults would take a fifth of a query's time. Once collected, this is
	// the room that the heap grows into.
	preferHugePages(make([]byte, 2*len(ballast)))
	go func() {
		runtime.GC()
		debug.SetGCPercent(int(p))
	}()
}

// releaseMemory returns what one phase of work has pooled, so that the next does
// not come on top of it. A pool lasts through one collection.
func releaseMemory() {
	runtime.GC()
	debug.FreeOSMemory()
}
