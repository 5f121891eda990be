package s3

import (
	"context"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Folder is the objects directly under a prefix, as plain files.
type Folder struct {
	source *Backend
	prefix string
}

// NewFolder returns the one at s3://bucket[/prefix]. It contacts nobody.
func NewFolder(ctx context.Context, url string, opts Options) (*Folder, error) {
	b, err := New(ctx, url, opts)
	if err != nil {
		return nil, err
	}
	return &Folder{b, strings.TrimPrefix(b.prefix+"/", "/")}, nil
}

// Location returns the folder's name and store.
func (f *Folder) Location() backend.Location { return f.source.Location() }

// Put writes an object. It needs no permission but s3:PutObject.
func (f *Folder) Put(ctx context.Context, name string, data []byte) error {
	return f.source.put(ctx, s3.PutObjectInput{Bucket: &f.source.bucket, Key: new(f.prefix + name)}, data)
}

// Open reads an object.
func (f *Folder) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	out, err := call(ctx, f.source.Bucket, (*s3.Client).GetObject, &s3.GetObjectInput{Bucket: &f.source.bucket, Key: new(f.prefix + name)})
	if err != nil {
		return nil, err
	}
	return out.Body, nil
}

// List returns the objects, by their names within the folder.
func (f *Folder) List(ctx context.Context) (entries []backend.Entry, err error) {
	err = f.source.listObjects(ctx, f.prefix, func(key string, object types.Object) error {
		if name := strings.TrimPrefix(key, f.prefix); !strings.Contains(name, "/") {
			entries = append(entries, backend.Entry{Name: name, Present: true, Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified)})
		}
		return nil
	})
	return entries, err
}
