// Package s3 reads states from AWS S3 and from servers compatible with it.
package s3

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

const (
	// Scheme starts the name of every S3 source and state.
	Scheme = "s3://"
	// LockSuffix makes a state's key into its lock's.
	LockSuffix = ".tflock"
)

// Backend is a bucket, or the part of one under a prefix together with the
// same part of every workspace.
type Backend struct {
	*Bucket

	prefix     string // a key or a directory, without a trailing slash
	workspaces string // with a trailing slash
	locking    Locking
	storage    Storage
}

var (
	_ backend.Versioned = (*Backend)(nil)
	_ backend.Notifier  = (*Backend)(nil)
)

// New returns the source s3://bucket[/prefix]. It contacts nobody.
func New(ctx context.Context, source string, opts Options) (*Backend, error) {
	name, prefix := Split(source)
	bucket, err := Connect(ctx, name, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return &Backend{
		Bucket: bucket, locking: opts.Locking, storage: opts.Storage,
		prefix: strings.TrimSuffix(prefix, "/"), workspaces: cmp.Or(opts.WorkspacePrefix, "env:") + "/",
	}, nil
}

// Split returns the bucket and the key of s3://bucket/key. Keys are not URLs:
// nothing in them is escaped.
func Split(name string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(name, Scheme), "/")
	return bucket, key
}

func (b *Backend) name(key string) string { return Scheme + b.bucket + "/" + key }

func keyOf(name string) string {
	_, key := Split(name)
	return key
}

// Location implements backend.Backend.
func (b *Backend) Location() backend.Location {
	return backend.Location{Store: b.store, Name: strings.TrimSuffix(b.name(b.prefix), "/")}
}

// Covers implements backend.Backend.
func (b *Backend) Covers(name string) bool {
	key, ok := strings.CutPrefix(name, b.name(""))
	if !ok || key == "" || strings.HasSuffix(key, "/") {
		return false
	}
	under := func(key string) bool { return b.prefix == "" || strings.HasPrefix(key+"/", b.prefix+"/") }
	workspace, inWorkspace := strings.CutPrefix(key, b.workspaces)
	_, plain, _ := strings.Cut(workspace, "/")
	return under(key) || inWorkspace && under(plain)
}

// eachPrefix calls list for each prefix that the source's keys can have.
func (b *Backend) eachPrefix(list func(prefix string) error) error {
	if err := list(b.prefix); err != nil {
		return err
	}
	if strings.HasPrefix(b.workspaces, b.prefix) || strings.HasPrefix(b.prefix, b.workspaces) {
		return nil
	}
	// Terraform too takes a policy that hides the workspaces to mean there are none.
	if err := list(b.workspaces); !HasCode(err, "AccessDenied") {
		return err
	}
	return nil
}
