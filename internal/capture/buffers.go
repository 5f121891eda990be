package capture

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

// spares keeps read buffers between reads. A sync.Pool keeps one more for each
// processor, and each is as large as a state.
type spares struct {
	mu     sync.Mutex
	list   []*bytes.Buffer
	expiry *time.Timer
}

var buffers spares

func (s *spares) get() *bytes.Buffer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == 0 {
		return new(bytes.Buffer)
	}
	b := s.list[len(s.list)-1]
	s.list = slices.Delete(s.list, len(s.list)-1, len(s.list))
	return b
}

// put keeps as many as bulk reads may use at once, for as long as reads go on.
func (s *spares) put(b *bytes.Buffer) {
	const keep = time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	held := 0
	for _, spare := range s.list {
		held += spare.Cap()
	}
	// One that a large state has left is not kept for the small ones after it.
	if (len(s.list) < 2 || held < readBytes) && b.Cap() <= max(soloSize, 4*b.Len()) {
		s.list = append(s.list, b)
	}
	if s.expiry == nil {
		s.expiry = time.AfterFunc(keep, s.drop)
	}
	s.expiry.Reset(keep)
}

func (s *spares) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = nil
}
