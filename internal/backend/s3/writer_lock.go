package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Lock implements backend.Writer, in Terraform's order.
func (w *Writer) Lock(ctx context.Context, info tfstate.LockInfo) error {
	w.lockID, info.Path = info.ID, strings.TrimPrefix(w.name, Scheme)
	if w.lockfile {
		if err := w.lockObject(ctx, info); err != nil {
			return err
		}
	}
	if w.table == nil {
		return nil
	}
	w.tried = append(w.tried, backend.TableLock)
	refused, err := w.table.acquire(ctx, w.name, info)
	if !refused {
		return err
	}
	holder, err := w.table.Lock(ctx, w.name)
	return w.unlessOurs(backend.TableLock, holder, err)
}

func (w *Writer) lockObject(ctx context.Context, info tfstate.LockInfo) error {
	// Look first: a server that ignores the condition would let us replace it.
	if holder, err := w.source.Lock(ctx, w.name); holder != nil || err != nil {
		return w.unlessOurs(backend.ObjectLock, holder, err)
	}
	in, err := w.settings(ctx) // A bucket's policy may ask the same of every object.
	if err != nil {
		return err
	}
	in.Key, in.IfNoneMatch, in.Tagging, in.Metadata = new(keyOf(w.name)+LockSuffix), new("*"), nil, nil

	w.tried = append(w.tried, backend.ObjectLock)
	err = w.source.put(ctx, in, info.JSON())
	if err == nil { // Only a second attempt shows that the condition counts.
		if err = w.source.put(ctx, in, info.JSON()); conditionFailed(err) {
			return nil
		}
	}
	switch {
	case err == nil, hasStatus(err, http.StatusNotImplemented):
		return backend.ErrUnconditional
	case conditionFailed(err):
		holder, err := w.source.Lock(ctx, w.name)
		return w.unlessOurs(backend.ObjectLock, holder, err)
	default:
		return err
	}
}

// unlessOurs explains a refused lock. If the reply to our request was lost, it
// was the retry that was refused, and by our own lock.
func (w *Writer) unlessOurs(kind backend.LockKind, holder *backend.Lock, err error) error {
	if err != nil || holder != nil && holder.ID == w.lockID {
		return err
	}
	return &backend.HeldError{Lock: cmp.Or(holder, &backend.Lock{Kind: kind})}
}

// Unlock implements backend.Writer.
func (w *Writer) Unlock(ctx context.Context) error {
	var failures error
	w.tried = slices.DeleteFunc(w.tried, func(kind backend.LockKind) bool {
		err := w.remove(ctx, kind, func(l *backend.Lock) bool { return l.ID == w.lockID })
		if err == nil || errors.Is(err, backend.ErrChanged) {
			return true
		}
		failures = errors.Join(failures, err)
		return false
	})
	return failures
}

// Locks implements backend.Writer.
func (w *Writer) Locks(ctx context.Context) ([]*backend.Lock, error) {
	object, err := w.source.Lock(ctx, w.name)
	locks := []*backend.Lock{object}
	if w.table != nil && err == nil {
		var inTable *backend.Lock
		inTable, err = w.table.Lock(ctx, w.name)
		locks = append(locks, inTable)
	}
	return slices.DeleteFunc(locks, func(l *backend.Lock) bool { return l == nil }), err
}

// Break implements backend.Writer.
func (w *Writer) Break(ctx context.Context, lock *backend.Lock) error {
	return w.remove(ctx, lock.Kind, func(l *backend.Lock) bool { return l.Key == lock.Key })
}

// remove deletes a lock if, read once more, it matches.
func (w *Writer) remove(ctx context.Context, kind backend.LockKind, matches func(*backend.Lock) bool) error {
	if kind == backend.TableLock {
		return w.table.remove(ctx, w.name, matches)
	}
	key := keyOf(w.name) + LockSuffix
	object, etag, err := w.source.get(ctx, key, nil)
	lock, err := readLock(object, err)
	if err != nil {
		return err
	}
	if !matches(lock) {
		return backend.ErrChanged
	}
	// The SDK would repeat a delete whose reply is lost, by when the lock may be
	// another's, and not every server heeds the condition. Our callers start over.
	once := func(c *s3.Client, ctx context.Context, in *s3.DeleteObjectInput, _ ...func(*s3.Options)) (*s3.DeleteObjectOutput, error) {
		return c.DeleteObject(ctx, in, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
	}
	_, err = call(ctx, w.source.Bucket, once, &s3.DeleteObjectInput{Bucket: &w.source.bucket, Key: &key, IfMatch: &etag})
	if hasStatus(err, http.StatusNotImplemented) {
		_, err = call(ctx, w.source.Bucket, once, &s3.DeleteObjectInput{Bucket: &w.source.bucket, Key: &key})
	}
	if conditionFailed(err) {
		return backend.ErrChanged
	}
	return err
}
