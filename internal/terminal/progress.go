package terminal

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// Progress shows a bar on a terminal once work has gone on long enough to need one.
type Progress struct {
	mu      sync.Mutex
	bar     *progressbar.ProgressBar
	stop    chan struct{}
	running sync.WaitGroup
}

// StartProgress follows measure until Stop. It shows nothing unless w is a terminal.
func StartProgress(w io.Writer, what string, inBytes bool, measure func() (done, total int64)) *Progress {
	p := &Progress{stop: make(chan struct{})}
	if !Is(w) {
		return p
	}
	p.running.Go(func() {
		for delay := 500 * time.Millisecond; ; delay = 100 * time.Millisecond {
			select {
			case <-p.stop:
				return
			case <-time.After(delay):
			}
			done, total := measure()
			p.Above(func() {
				if p.bar == nil {
					p.bar = progressbar.NewOptions64(total+1, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(what),
						progressbar.OptionShowBytes(inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20))
				}
				// The total can still grow, and a bar that has once been full stays so.
				p.bar.ChangeMax64(max(total, done+1))
				_ = p.bar.Set64(done) // A bar that cannot be drawn harms nothing.
			})
		}
	})
	return p
}

// Above takes the bar away while write uses the terminal.
func (p *Progress) Above(write func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	write()
}

// Stop removes the bar.
func (p *Progress) Stop() {
	close(p.stop)
	p.running.Wait()
	p.Above(func() {})
}
