package config

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
)

// Source is a file, a directory tree or s3://bucket[/prefix], and how to read it.
type Source struct {
	Name          string
	PollInterval  time.Duration // zero for the default
	SweepInterval time.Duration // likewise

	Exclude []string // local only
	Workdir string   // set if it is that directory's TF_DATA_DIR
	S3      s3.Options
}

// IsS3 reports whether the source is a bucket.
func (s Source) IsS3() bool { return strings.HasPrefix(s.Name, s3.Scheme) }

// Source returns the source with this name. If it lies within one that is
// configured, it has that one's settings.
func (c *Config) Source(name string) (Source, error) {
	source := Source{Name: name}
	if !source.IsS3() {
		if scheme, _, ok := strings.Cut(name, "://"); ok {
			return source, fmt.Errorf("%s:// sources cannot be read directly; use `terraform state pull | tfblackbox snapshot --as NAME -`", scheme)
		}
		var err error
		if name, err = filepath.Abs(name); err != nil {
			return source, err
		}
	}
	for _, configured := range slices.Backward(c.Sources) {
		if strings.HasPrefix(name+"/", strings.TrimSuffix(configured.Name, "/")+"/") {
			source = configured
		}
	}
	source.Name = name
	return source, nil
}

// Open returns the source's backend. A local one leaves out the archive, whose
// every write would otherwise wake the watcher.
func (s Source) Open(ctx context.Context, archiveDir string) (backend.Backend, error) {
	if s.IsS3() {
		return s3.New(ctx, s.Name, s.S3)
	}
	archiveDir, err := local.Resolve(archiveDir)
	if err != nil {
		return nil, err
	}
	return local.New(s.Name, append(slices.Clone(s.Exclude), archiveDir, filepath.Join(archiveDir, "archive.db*"))...)
}

// Reach returns the source at a recorded location, and whether the configuration
// or the environment still leads to its store.
func (c *Config) Reach(ctx context.Context, location backend.Location) (Source, bool) {
	source, err := c.Source(location.Name)
	if err != nil || !source.IsS3() {
		return source, err == nil && location.Store == ""
	}
	b, err := s3.New(ctx, source.Name, source.S3)
	return source, err == nil && b.Store() == location.Store
}
