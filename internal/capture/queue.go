package capture

import (
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Queue commits a change that was not read from a source, in its turn. doc is
// the content that it stores, if any, and size what else it keeps in memory.
// apply may be called more than once. finish is called once, from the goroutine
// that commits, after those of all that was queued before.
func (r *Recorder) Queue(doc *tfstate.Document, size int, apply func(*snapshot.Tx) error, finish func(error)) {
	r.submit(job{weight: prepare(doc) + int64(size), apply: apply, finish: finish})
}
