package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// nullVersion is the id of whatever is written while versioning is off. Each
// such write replaces the last.
const nullVersion = "null"

// versionID returns an id that is never reused, and is the same whether it is
// made from a listing or from a reply, which has the time only in seconds.
func versionID(id, etag *string, modified *time.Time) string {
	if id := aws.ToString(id); id != "" && id != nullVersion {
		return id
	}
	return fmt.Sprintf("%s@%s@%d", nullVersion, trimETag(etag), aws.ToTime(modified).Unix())
}

func isNull(id string) bool { return strings.HasPrefix(id, nullVersion+"@") }

func (b *Backend) get(ctx context.Context, key string, version *string) (*backend.Object, string, error) {
	out, err := call(ctx, b.Bucket, (*s3.Client).GetObject, &s3.GetObjectInput{Bucket: &b.bucket, Key: &key, VersionId: version})
	// Where versioning is suspended, a delete marker takes the null version's id.
	if HasCode(err, "NoSuchKey", "NoSuchVersion") || aws.ToString(version) == nullVersion && hasStatus(err, http.StatusMethodNotAllowed) {
		return nil, "", backend.ErrChanged
	} else if err != nil {
		return nil, "", err
	}
	return &backend.Object{
		ReadCloser: out.Body, Size: aws.ToInt64(out.ContentLength),
		Version: versionID(out.VersionId, out.ETag, out.LastModified), Modified: aws.ToTime(out.LastModified),
	}, trimETag(out.ETag), nil
}

// Open implements backend.Backend.
func (b *Backend) Open(ctx context.Context, entry backend.Entry) (*backend.Object, error) {
	object, etag, err := b.get(ctx, keyOf(entry.Name), nil)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(entry.Stamp, etag+"@") && object.Modified.Unix() == entry.Modified.Unix():
		object.Modified = entry.Modified
	case !isNull(object.Version):
		// The version keeps, and the history will give its exact time.
		return nil, errors.Join(backend.ErrChanged, object.Close())
	}
	return object, nil
}

// OpenVersion implements backend.Versioned.
func (b *Backend) OpenVersion(ctx context.Context, name string, version backend.Version) (*backend.Object, error) {
	id := version.ID
	if isNull(id) {
		id = nullVersion
	}
	object, _, err := b.get(ctx, keyOf(name), &id)
	if err != nil {
		return nil, err
	}
	if id == nullVersion && object.Version != version.ID {
		return nil, errors.Join(backend.ErrChanged, object.Close())
	}
	object.Version, object.Modified = version.ID, version.Modified
	return object, nil
}

// Lock implements backend.Backend.
func (b *Backend) Lock(ctx context.Context, name string) (*backend.Lock, error) {
	object, _, err := b.get(ctx, keyOf(name)+LockSuffix, nil)
	if errors.Is(err, backend.ErrChanged) {
		return nil, nil //nolint:nilnil // No lock.
	}
	return readLock(object, err)
}

// LockVersion implements backend.Versioned.
func (b *Backend) LockVersion(ctx context.Context, name string, version backend.Version) (*backend.Lock, error) {
	return readLock(b.OpenVersion(ctx, name+LockSuffix, version))
}

func readLock(object *backend.Object, err error) (*backend.Lock, error) {
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return backend.ReadLock(object, backend.ObjectLock, object.Version, object.Modified)
}
