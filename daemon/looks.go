package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/internal/capture"
)

const (
	// Names that are not known to be states wait their turn, with a pause between
	// rounds, so that a build writing thousands of files costs little.
	othersPause = 20 * time.Millisecond
	maxOthers   = 100_000
	// maxLooks is far more states than one machine writes at a time.
	maxLooks = 32
)

// looks turns hints into looks. Each state has its own goroutine while it is
// changing, so that none waits for another; hints that arrive during a look
// cause one more.
type looks struct {
	ctx      context.Context //nolint:containedctx // Hints arrive through calls that have none.
	source   *capture.Source
	overflow func()
	slots    chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	states  map[string]bool // being looked at; true if another look is due
	others  map[string]bool // nil unless a goroutine is working through them
	timers  map[string]*time.Timer
	stopped bool
}

func newLooks(ctx context.Context, source *capture.Source, overflow func()) *looks {
	return &looks{
		ctx: ctx, source: source, overflow: overflow, slots: make(chan struct{}, maxLooks),
		states: map[string]bool{}, timers: map[string]*time.Timer{},
	}
}

// request has name looked at soon. It does not block.
func (l *looks) request(name string) {
	isState := l.source.Expects(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, busy := l.states[name]; {
	case l.stopped:
	case isState:
		if l.states[name] = true; !busy {
			l.running.Go(func() { l.followState(name) })
		}
	case l.others == nil:
		l.others = map[string]bool{name: true}
		l.running.Go(l.followOthers)
	case len(l.others) < maxOthers:
		l.others[name] = true
	default:
		l.overflow()
	}
}

// later has name looked at once it has had time to settle.
func (l *looks) later(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if timer := l.timers[name]; timer != nil {
		timer.Reset(capture.SettleTime)
		return
	}
	l.timers[name] = time.AfterFunc(capture.SettleTime, func() {
		l.mu.Lock()
		delete(l.timers, name)
		l.mu.Unlock()
		l.request(name)
	})
}

func (l *looks) followState(name string) {
	for {
		l.slots <- struct{}{}
		l.mu.Lock()
		due := l.states[name]
		if l.states[name] = false; !due {
			delete(l.states, name)
		}
		l.mu.Unlock()
		if due {
			l.look(name)
		}
		if <-l.slots; !due {
			return
		}
	}
}

func (l *looks) followOthers() {
	for {
		l.mu.Lock()
		names := l.others
		if l.others = map[string]bool{}; len(names) == 0 {
			l.others = nil
		}
		l.mu.Unlock()
		if len(names) == 0 {
			return
		}
		for name := range names {
			l.look(name)
		}
		wait.Sleep(l.ctx, othersPause)
	}
}

func (l *looks) look(name string) {
	if l.ctx.Err() == nil && l.source.Look(l.ctx, name) {
		l.later(name)
	}
}

// wait refuses further requests and waits for the looks under way.
func (l *looks) wait() {
	l.mu.Lock()
	l.stopped = true
	l.mu.Unlock()
	l.running.Wait()
}
