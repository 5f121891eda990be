package s3

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

var (
	errStop   = errors.New("the caller has seen enough")
	errPaging = errors.New("the server's listing does not advance from one page to the next")
	// The SDK makes an empty listing of any reply with status 200.
	errNoListing = errors.New("the reply is not a bucket's listing; check the endpoint, and any proxy before it")
)

// List implements backend.Backend, at one request for each 1,000 keys.
func (b *Backend) List(ctx context.Context) iter.Seq2[backend.Entry, error] {
	return func(yield func(backend.Entry, error) bool) {
		err := b.eachPrefix(func(prefix string) error {
			return b.listEntries(ctx, prefix, func(entry backend.Entry) bool {
				return !b.Covers(entry.Name) || yield(entry, nil)
			})
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(backend.Entry{}, err)
		}
	}
}

// Stat implements backend.Backend. It lists rather than asks for the object:
// that shows the lock too, and on some servers a finer time.
func (b *Backend) Stat(ctx context.Context, name string) backend.Entry {
	found := backend.Entry{Name: name}
	err := b.listEntries(ctx, keyOf(name), func(entry backend.Entry) bool {
		if entry.Name == name {
			found = entry
		}
		return entry.Name != name && entry.Name < name+LockSuffix
	})
	if err != nil && !errors.Is(err, errStop) {
		found.Err = err
	}
	return found
}

// listEntries joins each object under prefix with its lock.
func (b *Backend) listEntries(ctx context.Context, prefix string, visit func(backend.Entry) bool) error {
	// Other keys can sort between a state and its lock, so entries wait here
	// until the listing has passed the place where their lock would be.
	var waiting []backend.Entry
	release := func(passed func(lock string) bool) error {
		for n := len(waiting); n > 0 && passed(waiting[n-1].Name+LockSuffix); n-- {
			if !visit(waiting[n-1]) {
				return errStop
			}
			waiting = waiting[:n-1]
		}
		return nil
	}
	err := b.listObjects(ctx, prefix, func(key string, object types.Object) error {
		name := b.name(key)
		if err := release(func(lock string) bool { return lock < name }); err != nil {
			return err
		}
		state, isLock := strings.CutSuffix(name, LockSuffix)
		if !isLock {
			waiting = append(waiting, backend.Entry{
				Name: name, Present: true, Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified),
				Stamp: fmt.Sprintf("%s@%d", trimETag(object.ETag), aws.ToTime(object.LastModified).UnixMilli()),
			})
			return nil
		}
		for i := range waiting {
			if waiting[i].Name == state {
				waiting[i].Locked = true
				return nil
			}
		}
		waiting = append(waiting, backend.Entry{Name: state, Locked: true})
		return nil
	})
	if err != nil {
		return err
	}
	return release(func(string) bool { return true })
}

func (b *Backend) listObjects(ctx context.Context, prefix string, visit func(key string, object types.Object) error) error {
	in := &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: &prefix, EncodingType: types.EncodingTypeUrl}
	for tokens := map[string]bool{"": true}; ; {
		page, err := call(ctx, b.Bucket, (*s3.Client).ListObjectsV2, in)
		if err != nil {
			return err
		}
		if page.Name == nil && page.IsTruncated == nil {
			return errNoListing
		}
		for _, object := range page.Contents {
			if err := visit(decodeKey(object.Key, page.EncodingType), object); err != nil {
				return err
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		token := aws.ToString(page.NextContinuationToken)
		if tokens[token] {
			return errPaging
		}
		tokens[token], in.ContinuationToken = true, &token
	}
}

// decodeKey undoes the encoding that lets XML carry any key. The SDK leaves
// that to its caller, and not every server applies it.
func decodeKey(key *string, encoding types.EncodingType) string {
	if decoded, err := url.QueryUnescape(aws.ToString(key)); err == nil && encoding == types.EncodingTypeUrl {
		return decoded
	}
	return aws.ToString(key)
}

func trimETag(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }
