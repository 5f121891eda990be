// Package capture reads sources and records what it finds. Every command that
// adds to the archive goes through it.
//
// Reading is kept apart from storing, because Terraform can replace a state
// faster than a disk can sync. Readers parse a version and queue it; one
// goroutine commits whatever has queued up.
package capture

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/wait"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	queueLength = 4096
	queueBytes  = 8 << 20

	// A transaction waits this long for another job. An apply then costs few
	// syncs, and each version is encoded in the lull just after it was written.
	// Work that is saved up instead takes the processor when we need it to read.
	linger = 5 * time.Millisecond
	// After maxBatch a transaction ends, and other processes get their chance.
	maxBatch = 50 * time.Millisecond
	giveWay  = 2 * time.Millisecond
)

// Options configures a Recorder.
type Options struct {
	MaxSize int64 // of one state
	Log     *slog.Logger
	Keys    *tfstate.Keyring // for encrypted plans; may be nil

	// Recorded is called for each new snapshot once it is durable, from one goroutine.
	Recorded func(*snapshot.Snapshot)
}

// Recorder writes to an archive for any number of readers.
type Recorder struct {
	archive *snapshot.Archive
	opts    Options

	jobs     chan job
	queued   *semaphore.Weighted // bytes waiting in jobs
	reading  *semaphore.Weighted // bytes being read in bulk
	requests *semaphore.Weighted // bulk reads under way
	stopped  sync.WaitGroup
	backlog  backlog

	found, done atomic.Int64
	committed   wait.Signal
}

// job is a change to the archive. apply may be called again if the transaction
// that it was part of fails; finish is called once, and must not queue more.
type job struct {
	weight  int64
	awaited bool // so it does not linger
	apply   func(*snapshot.Tx) error
	finish  func(error)
	keep    *keepsake // what to try again later, if it fails
}

// NewRecorder starts a Recorder. Close stops it.
func NewRecorder(ctx context.Context, archive *snapshot.Archive, opts Options) *Recorder {
	r := &Recorder{
		archive: archive, opts: opts, jobs: make(chan job, queueLength), committed: wait.NewSignal(),
		queued: semaphore.NewWeighted(queueBytes), reading: semaphore.NewWeighted(readBytes), requests: semaphore.NewWeighted(maxReads),
	}
	r.stopped.Go(func() {
		for first := range r.jobs {
			r.backlog.store(ctx, archive)
			r.commit(ctx, first, r.jobs)
			r.committed.Raise()
		}
	})
	return r
}

// Close stores what is queued. All readers must have returned.
func (r *Recorder) Close() {
	close(r.jobs)
	r.stopped.Wait()
	buffers.drop()
}

// Committed has a value whenever something has been stored since it last had one.
func (r *Recorder) Committed() <-chan struct{} { return r.committed }

// Progress returns how many versions have been read, out of how many found so far.
func (r *Recorder) Progress() (done, found int64) { return r.done.Load(), r.found.Load() }

// commit runs first, and the jobs from more that follow it closely, in one transaction.
func (r *Recorder) commit(ctx context.Context, first job, more <-chan job) {
	var batch []job
	var refused error
	start := time.Now()
	err := r.archive.Write(ctx, func(tx *snapshot.Tx) error {
		for j, ok := first, true; ok; j, ok = next(more, j.awaited) {
			batch = append(batch, j)
			if refused = j.apply(tx); refused != nil || time.Since(start) > maxBatch {
				break
			}
		}
		return refused
	})
	if len(batch) == 0 { // it could not even begin
		batch = []job{first}
	}
	for _, j := range batch {
		if refused != nil && len(batch) > 1 { // One bad job must not take the others with it.
			r.commit(ctx, j, nil)
			continue
		}
		if j.keep != nil && mayPass(err, refused) {
			r.backlog.add(j.keep)
			r.backlog.cause = cmp.Or(r.backlog.cause, err)
		}
		r.queued.Release(j.weight)
		j.finish(err)
	}
	if time.Since(start) > maxBatch {
		time.Sleep(giveWay)
	}
}

func next(jobs <-chan job, inHaste bool) (j job, ok bool) {
	if jobs == nil || inHaste && len(jobs) == 0 {
		return j, false
	}
	select {
	case j, ok = <-jobs:
	case <-time.After(linger):
	}
	return j, ok
}

// submit queues a job. It cannot be cancelled: what was read gets stored.
func (r *Recorder) submit(j job) {
	j.weight = min(j.weight, queueBytes)
	_ = r.queued.Acquire(context.Background(), j.weight) // It fails only if the context ends.
	r.jobs <- j
}

// Flush waits until everything queued so far has been committed or has failed.
// It goes through the queue and the archive's write lock, as a version would.
func (r *Recorder) Flush() {
	done := make(chan struct{})
	r.submit(job{awaited: true, apply: func(*snapshot.Tx) error { return nil }, finish: func(error) { close(done) }})
	<-done
}

// add queues a version, together with whatever else must commit with it.
func (r *Recorder) add(v snapshot.Version, also func(*snapshot.Tx) error, finish func(*snapshot.Snapshot, error)) {
	var (
		s     *snapshot.Snapshot
		isNew bool
	)
	apply := func(tx *snapshot.Tx) (err error) {
		s, isNew, err = tx.Add(v)
		return err
	}
	announce := func() {
		if isNew && r.opts.Recorded != nil {
			r.opts.Recorded(s)
		}
	}
	j := job{
		weight: prepare(v.Document),
		apply: func(tx *snapshot.Tx) error {
			if err := r.backlog.admit(); err != nil {
				return err
			}
			if err := apply(tx); err != nil || also == nil {
				return err
			}
			return also(tx)
		},
		finish: func(err error) {
			if err == nil {
				announce()
			}
			finish(s, err)
		},
	}
	if !v.Placed.IsZero() { // It is rewritten in place.
		j.keep = &keepsake{v.Location, v.SHA256, rowBytes + v.Document.Size(), apply, announce}
	}
	r.submit(j)
}

// prepare marks a document, which may be nil, and returns its weight in the queue.
func prepare(doc *tfstate.Document) (weight int64) {
	if doc == nil {
		return 0
	}
	// Marked pieces are shared with an earlier version, and cost only a pointer.
	for _, p := range doc.Pieces() {
		if weight += 8; p.Mark() == 0 {
			weight += int64(len(p.Text()))
		}
	}
	secret.Mark(doc)
	return weight
}
