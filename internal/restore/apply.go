package restore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	lockRetry = 500 * time.Millisecond
	// Reading back and unlocking are repeated, as so much depends on them.
	attempts   = 3
	retryPause = 200 * time.Millisecond
)

// Result is a restore that was written.
type Result struct {
	Before *snapshot.Snapshot // what it replaced; nil if there never was anything
	After  *snapshot.Snapshot
	Undo   *Request // what brings Before back as it was; nil if that is no usable state
}

// Apply carries out the plan. Every error says what was and was not written. A
// Result comes with an error if something failed after the state was restored.
func (p *Plan) Apply(ctx context.Context, lockTimeout time.Duration) (result *Result, err error) {
	if p.To.Unsafe != nil {
		return nil, p.To.Unsafe
	}
	source, err := p.restorer.Recorder.Visit(ctx, p.To.Backend)
	if err != nil {
		return nil, p.unwritten(err)
	}
	info := tfstate.LockInfo{
		ID: uuid.NewString(), Operation: snapshot.RestoreOperation, Info: "restoring snapshot " + p.From.ID.String(),
		Who: snapshot.Whoami(), Version: "tfblackbox", Created: time.Now().UTC(), Path: p.To.Name,
	}
	// From here an interruption must not stop us halfway.
	steady := context.WithoutCancel(ctx)
	defer func() {
		if unlockErr := persist(func() error { return p.To.Writer.Unlock(steady) }); unlockErr != nil {
			err = errors.Join(err, fmt.Errorf("our lock may still be held: %w; remove it with `tfblackbox unlock %s %s`", unlockErr, p.To.Name, info.ID))
		} else if result != nil {
			source.Look(steady, p.To.Name) // for the lock's release
		}
	}()
	if err := p.lock(ctx, info, lockTimeout); err != nil {
		return nil, p.unwritten(err)
	}
	before, err := p.secure(ctx, source)
	if err != nil {
		return nil, p.unwritten(err)
	}
	data, err := p.render()
	if err != nil {
		return nil, p.unwritten(err)
	}
	sum := snapshot.Digest(sha256.Sum256(data))
	if err := ctx.Err(); err != nil { // the last chance to stop
		return nil, p.unwritten(err)
	}
	if err := p.announce(steady, before, sum); err != nil {
		return nil, p.unwritten(err)
	}
	return p.write(steady, before, data, sum)
}

func (p *Plan) unwritten(err error) error {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	return fmt.Errorf("%w; %s was not written", err, p.To.Name)
}

func (p *Plan) lock(ctx context.Context, info tfstate.LockInfo, timeout time.Duration) error {
	if p.To.Locking == "" {
		return nil
	}
	for deadline := time.Now().Add(timeout); ; {
		// A request that is cut short may still take the lock after we have looked for it.
		err := p.To.Writer.Lock(context.WithoutCancel(ctx), info)
		_, held := errors.AsType[*backend.HeldError](err)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, backend.ErrUnconditional):
			return refuse("%w; make sure that nothing is running, and give --lock=false", err)
		case !held:
			return fmt.Errorf("take the lock: %w", err)
		case time.Now().After(deadline):
			return refuse("%w; --lock-timeout waits for it, and `tfblackbox unlock` removes one that is stuck", err)
		}
		// Of two locks we may have got the first, which its holder needs.
		if err := p.To.Writer.Unlock(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(lockRetry, time.Until(deadline))):
		}
	}
}

// secure checks that the state is what the plan saw, and records it.
func (p *Plan) secure(ctx context.Context, source *capture.Source) (*snapshot.Snapshot, error) {
	r := p.restorer
	now, err := r.Recorder.Read(ctx, p.To.Location, p.To.Writer.Read)
	if err != nil && !errors.Is(err, backend.ErrChanged) {
		return nil, fmt.Errorf("read it again: %w", err)
	}
	if err != nil || now.SHA256 != p.seen.SHA256 {
		return nil, refuse("it has changed since the preview; look at it again")
	}
	// Old versions and backups that we have not seen may have had higher serials.
	if _, err = source.Scan(ctx); err == nil {
		err = source.Sweep(ctx)
	}
	if err != nil && now.Document != nil {
		return nil, fmt.Errorf("record its history: %w", err)
	}
	now.Insist = true
	before, err := r.Recorder.Store(now)
	if err == nil {
		p.past, err = r.Archive.HistoryAt(ctx, p.To.Location)
	}
	if err != nil {
		return nil, fmt.Errorf("record what it holds now: %w", err)
	}
	p.Serial = p.nextSerial()
	return before, nil
}

func (p *Plan) write(ctx context.Context, before *snapshot.Snapshot, data []byte, sum snapshot.Digest) (*Result, error) {
	r, w := p.restorer, p.To.Writer
	writeErr := w.Write(ctx, data)

	// A write can fail and yet have happened, so only reading tells.
	var now snapshot.Version
	err := persist(func() (err error) {
		now, err = r.Recorder.Read(ctx, p.To.Location, w.Read)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w\n%s could not be read back, so it holds either what it did or the restored state; run the same command again", errors.Join(writeErr, err), p.To.Name)
	}
	if now.SHA256 != sum {
		if data = nil; now.Document != nil {
			data = now.Document.Bytes()
		}
	}
	settleErr := persist(func() error { return w.Settle(ctx, data) })
	after, storeErr := r.Recorder.Store(now)
	if now.SHA256 != sum {
		// A write that was turned away changed nothing, whatever another did.
		untouched := now.SHA256 == p.seen.SHA256 || errors.Is(writeErr, backend.ErrChanged)
		return nil, errors.Join(p.failure(writeErr, untouched), settleErr, p.retract(ctx, sum, untouched))
	}
	result := &Result{Before: before, After: after, Undo: p.undo(before)}
	// What we read back came from memory, and says nothing of the disk.
	if err := errors.Join(writeErr, settleErr); errors.Is(err, backend.ErrNotDurable) {
		return result, fmt.Errorf("%s was written, but may not survive a crash: %w; check the disk, and restore snapshot %s again", p.To.Name, err, p.From.ID)
	}
	if err := errors.Join(settleErr, storeErr); err != nil {
		return result, fmt.Errorf("%s was restored and can be used, but afterwards: %w", p.To.Name, err)
	}
	return result, nil
}

// undo returns the request that brings back what was replaced, encrypted as it was.
func (p *Plan) undo(before *snapshot.Snapshot) *Request {
	if before == nil || !before.Restorable() {
		return nil
	}
	access := p.Access
	access.Lockfile, access.Table, access.NoTable = p.To.Declared.Lockfile, p.To.Declared.Table, p.To.overruled
	return &Request{
		Revision: before.ID.String(), History: p.past, From: before, Access: access,
		Exact:   p.Exact || p.base.sealed() && p.base.err != nil,
		Decrypt: p.Encryption == EncryptionAdded,
	}
}

func (p *Plan) failure(writeErr error, untouched bool) error {
	switch {
	case errors.Is(writeErr, backend.ErrUnconditional):
		return p.unwritten(refuse("%w; make sure that nothing is running, and give --lock=false", writeErr))
	case errors.Is(writeErr, backend.ErrChanged):
		return p.unwritten(refuse("someone who ignores the lock has written it since the preview"))
	case writeErr == nil:
		return fmt.Errorf("%s was written, but does not read back the same; someone who ignores the lock may have written it too: see `tfblackbox log`", p.To.Name)
	case untouched:
		return p.unwritten(writeErr)
	default:
		return fmt.Errorf("%w; %s is half written, and Terraform will refuse it; run the same command again", writeErr, p.To.Name)
	}
}

func persist(try func() error) error {
	for attempt := 1; ; attempt++ {
		if err := try(); err == nil || attempt == attempts {
			return err
		}
		time.Sleep(retryPause)
	}
}
