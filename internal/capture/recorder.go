// Package capture reads sources and records what it finds. Every command that
// adds to the archive goes through it.
//
// Reading is kept apart from storing, because Terraform can replace a state
// faster than a disk can sync. Readers parse a version and queue it; one
// goroutine commits whatever has queued up.
package capture

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	queueLength = 4096
	queueBytes  = 16 << 20
	// maxBatch is how long a transaction goes on taking queued work. It bounds
	// how long other processes wait for the archive.
	maxBatch = 50 * time.Millisecond
)

// Options configures a Recorder.
type Options struct {
	MaxSize int64 // of one state
	Log     *slog.Logger

	// Recorded is called for each new snapshot once it is durable, from one goroutine.
	Recorded func(*snapshot.Snapshot)
}

// Recorder writes to an archive for any number of readers.
type Recorder struct {
	archive *snapshot.Archive
	opts    Options

	jobs    chan job
	queued  *semaphore.Weighted // bytes waiting in jobs
	reading *semaphore.Weighted // bytes being read in bulk
	stopped sync.WaitGroup

	found, done atomic.Int64
}

// job is a change to the archive. apply may be called again if the transaction
// that it was part of fails; finish is called once, and must not queue more.
type job struct {
	weight int64
	apply  func(*snapshot.Tx) error
	finish func(error)
}

// NewRecorder starts a Recorder. Close stops it.
func NewRecorder(ctx context.Context, archive *snapshot.Archive, opts Options) *Recorder {
	r := &Recorder{
		archive: archive, opts: opts, jobs: make(chan job, queueLength),
		queued: semaphore.NewWeighted(queueBytes), reading: semaphore.NewWeighted(readBytes),
	}
	r.stopped.Go(func() {
		for first := range r.jobs {
			r.commit(ctx, first, r.jobs)
		}
	})
	return r
}

// Close stores what is queued. All readers must have returned.
func (r *Recorder) Close() {
	close(r.jobs)
	r.stopped.Wait()
}

// Progress returns how many versions have been read, out of how many found so far.
func (r *Recorder) Progress() (done, found int64) { return r.done.Load(), r.found.Load() }

// commit runs first, and as many jobs from more as are ready, in one transaction.
func (r *Recorder) commit(ctx context.Context, first job, more <-chan job) {
	batch := []job{first}
	var refused error
	err := r.archive.Write(ctx, func(tx *snapshot.Tx) error {
		for start := time.Now(); ; {
			if refused = batch[len(batch)-1].apply(tx); refused != nil || len(more) == 0 || time.Since(start) > maxBatch {
				return refused
			}
			batch = append(batch, <-more)
		}
	})
	for _, j := range batch {
		if refused != nil && len(batch) > 1 { // One bad job must not take the others with it.
			r.commit(ctx, j, nil)
			continue
		}
		r.queued.Release(j.weight)
		j.finish(err)
	}
}

// submit queues a job. It cannot be cancelled: what was read gets stored.
func (r *Recorder) submit(j job) {
	j.weight = min(j.weight, queueBytes)
	_ = r.queued.Acquire(context.Background(), j.weight) // It fails only if the context ends.
	r.jobs <- j
}

// flush waits until everything queued so far has been committed or has failed.
func (r *Recorder) flush() {
	done := make(chan struct{})
	r.submit(job{apply: func(*snapshot.Tx) error { return nil }, finish: func(error) { close(done) }})
	<-done
}

// add queues a version, together with whatever else must commit with it.
func (r *Recorder) add(v snapshot.Version, also func(*snapshot.Tx) error, finish func(*snapshot.Snapshot, error)) {
	var (
		s      *snapshot.Snapshot
		isNew  bool
		weight int64
	)
	if v.Document != nil {
		// Marked pieces are shared with an earlier version, and cost only a pointer.
		for _, p := range v.Document.Pieces() {
			if weight += 8; p.Mark() == 0 {
				weight += int64(len(p.Text()))
			}
		}
		secret.Mark(v.Document)
	}
	r.submit(job{
		weight: weight,
		apply: func(tx *snapshot.Tx) (err error) {
			if s, isNew, err = tx.Add(v); err == nil && also != nil {
				err = also(tx)
			}
			return err
		},
		finish: func(err error) {
			if err == nil && isNew && r.opts.Recorded != nil {
				r.opts.Recorded(s)
			}
			finish(s, err)
		},
	})
}
