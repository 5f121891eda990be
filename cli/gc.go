package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// gcPolicy is how a command trades memory for time.
type gcPolicy struct {
	growth    int // how far the heap may grow beyond what is live, in percent
	ballast   int
	hugePages int // how much of the heap to have in them
}

var (
	// A query is over in milliseconds, and page faults would take a fifth of those.
	hasty = gcPolicy{growth: 100, ballast: 24 << 20, hugePages: 48 << 20}
	// A recorder shares its machine for months.
	frugal = gcPolicy{growth: 25, ballast: 8 << 20}
)

// ballast is never touched, so it takes no memory. It keeps a small heap from
// being collected over and over, for which the runtime has no setting.
var ballast []byte //nolint:unused // Being there is its use.

func (p gcPolicy) apply() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(-1) // or the ballast itself would start a collection
	ballast = make([]byte, p.ballast)
	if p.hugePages == 0 {
		debug.SetGCPercent(p.growth)
		return
	}
	// Once collected, this is the room that the heap grows into.
	preferHugePages(make([]byte, p.hugePages))
	go func() {
		runtime.GC()
		debug.SetGCPercent(p.growth)
	}()
}

// releaseMemory returns what one phase of work has pooled, so that the next does
// not come on top of it. A pool lasts through one collection.
func releaseMemory() {
	runtime.GC()
	debug.FreeOSMemory()
}
