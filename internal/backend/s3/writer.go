package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Locking says how Terraform locks the states of a source.
type Locking struct {
	Lockfile bool   // use_lockfile
	Table    string // dynamodb_table
	Endpoint string // of DynamoDB

	// Unreachable says why the table, though known, must not be contacted.
	Unreachable error
}

// Storage holds the backend's settings for the objects that it writes.
type Storage struct {
	Encrypt  bool
	KMSKeyID string
	ACL      string
}

// Writer changes a state in S3.
type Writer struct {
	source   *Backend
	name     string
	lockfile bool
	table    *Table // may be nil
	former   string // a version to take settings from if the state is gone

	etag     string             // at the last Read; empty if there was nothing
	template *s3.PutObjectInput // see settings
	lockID   string
	tried    []backend.LockKind
}

var _ backend.Writer = (*Writer)(nil)

// NewWriter returns a Writer for a state. lastVersion may be empty.
func (b *Backend) NewWriter(name string, locking Locking, lastVersion string) (*Writer, error) {
	table, err := b.table(locking)
	return &Writer{source: b, name: name, lockfile: locking.Lockfile, table: table, former: lastVersion}, err
}

// Read implements backend.Writer.
func (w *Writer) Read(ctx context.Context) (*backend.Object, error) {
	entry := w.source.Stat(ctx, w.name)
	if w.etag = ""; entry.Err != nil || !entry.Present {
		return nil, entry.Err
	}
	object, etag, err := w.source.get(ctx, keyOf(w.name), nil)
	if err != nil {
		return nil, err
	}
	// Only a listing has the time to less than a second.
	if w.etag = etag; strings.HasPrefix(entry.Stamp, etag+"@") && object.Modified.Unix() == entry.Modified.Unix() {
		object.Modified = entry.Modified
	}
	return object, nil
}

// settings returns a request that keeps what the object has, which a plain PUT
// would drop, and adds what the backend is configured with.
func (w *Writer) settings(ctx context.Context) (s3.PutObjectInput, error) {
	if w.template != nil {
		return *w.template, nil
	}
	b, storage := w.source, w.source.storage
	in := s3.PutObjectInput{Bucket: &b.bucket, Key: new(keyOf(w.name)), ContentType: new("application/json"), ACL: types.ObjectCannedACL(storage.ACL)}
	if storage.Encrypt {
		if in.ServerSideEncryption = types.ServerSideEncryptionAes256; storage.KMSKeyID != "" {
			in.ServerSideEncryption, in.SSEKMSKeyId = types.ServerSideEncryptionAwsKms, &storage.KMSKeyID
		}
	}
	var version *string
	head, err := call(ctx, b.Bucket, (*s3.Client).HeadObject, &s3.HeadObjectInput{Bucket: in.Bucket, Key: in.Key})
	if hasStatus(err, http.StatusNotFound) && w.former != "" && !isNull(w.former) {
		version = &w.former
		head, err = call(ctx, b.Bucket, (*s3.Client).HeadObject, &s3.HeadObjectInput{Bucket: in.Bucket, Key: in.Key, VersionId: version})
	}
	switch {
	case hasStatus(err, http.StatusNotFound), version != nil && hasStatus(err, http.StatusBadRequest, http.StatusMethodNotAllowed):
		head = new(s3.HeadObjectOutput)
	case err != nil:
		return in, fmt.Errorf("read its encryption settings: %w", err)
	}
	if head.SSEKMSKeyId != nil || in.SSEKMSKeyId == nil && head.ServerSideEncryption != "" {
		in.ServerSideEncryption, in.SSEKMSKeyId, in.BucketKeyEnabled = head.ServerSideEncryption, head.SSEKMSKeyId, head.BucketKeyEnabled
	}
	in.Metadata = head.Metadata
	if aws.ToInt32(head.TagCount) > 0 {
		tagging, err := call(ctx, b.Bucket, (*s3.Client).GetObjectTagging, &s3.GetObjectTaggingInput{Bucket: in.Bucket, Key: in.Key, VersionId: version})
		if err != nil {
			return in, fmt.Errorf("read its tags: %w", err)
		}
		tags := url.Values{}
		for _, tag := range tagging.TagSet {
			tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
		}
		in.Tagging = new(strings.ReplaceAll(tags.Encode(), "+", "%20"))
	}
	w.template = &in
	return in, nil
}

// conflict is AWS's answer to a conditional request that overlaps another.
const conflict = "ConditionalRequestConflict"

// conditionFailed includes an object that is gone, and a conflict that lasts.
func conditionFailed(err error) bool {
	return hasStatus(err, http.StatusPreconditionFailed) || HasCode(err, "NoSuchKey", conflict)
}

// Write implements backend.Writer.
func (w *Writer) Write(ctx context.Context, data []byte) error {
	in, err := w.settings(ctx)
	if err != nil {
		return err
	}
	// No digest is harmless and a stale one stops every plan, so from here until
	// Settle there is none.
	if w.table != nil {
		if err := w.table.setDigest(ctx, w.name, nil); err != nil {
			return err
		}
	}
	conditional := in
	if conditional.IfNoneMatch = new("*"); w.etag != "" {
		conditional.IfNoneMatch, conditional.IfMatch = nil, &w.etag // unquoted, as some servers need it
	}
	switch err := w.source.put(ctx, conditional, data); {
	case conditionFailed(err):
		return errors.Join(backend.ErrChanged, err)
	case hasStatus(err, http.StatusNotImplemented) && w.lockID == "":
		return w.source.put(ctx, in, data) // The user has chosen to go without a lock.
	case hasStatus(err, http.StatusNotImplemented):
		return backend.ErrUnconditional
	default:
		return err
	}
}

// Settle implements backend.Writer.
func (w *Writer) Settle(ctx context.Context, data []byte) error {
	if w.table == nil {
		return nil
	}
	return w.table.setDigest(ctx, w.name, data)
}
