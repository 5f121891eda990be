package capture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
)

// Survey audits what some paths or buckets hold now, and records nothing.
func Survey(ctx context.Context, cfg *config.Config, keys *tfstate.Keyring, names []string) (*audit.Survey, error) {
	survey := audit.NewSurvey(keys)
	for _, name := range names {
		if err := surveyNamed(ctx, survey, cfg, name); err != nil {
			return nil, fmt.Errorf("scan %s: %w", name, err)
		}
	}
	return survey, nil
}

func surveyNamed(ctx context.Context, survey *audit.Survey, cfg *config.Config, name string) error {
	named, err := cfg.Source(name)
	if err == nil && !named.IsS3() {
		_, err = os.Stat(name)
	}
	if err != nil {
		return backend.Cause(err)
	}
	for _, source := range append(workdir.DataSources(name), named) {
		b, err := source.Open(ctx, cfg.Archive)
		if err == nil {
			err = surveyBackend(ctx, survey, b, source.Workdir, cfg.MaxStateSize)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// surveyBackend takes dir as Source.Belongs does.
func surveyBackend(ctx context.Context, survey *audit.Survey, b backend.Backend, dir string, maxSize int64) error {
	source := b.Location()
	in := survey.Inspector(source.Name)
	in.Workdir = dir
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for entry, err := range b.List(ctx) {
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error {
			expected := backend.NamedAsState(entry.Name) || artifact.Named(entry.Name) != "" || entry.Name == source.Name
			sniff, err := artifact.Worthwhile, entry.Err
			if expected {
				sniff = nil
			}
			var c *content
			if err == nil && entry.Present {
				c, err = read(func() (*backend.Object, error) { return b.Open(ctx, entry) }, sniff, maxSize)
			}
			switch {
			case c != nil:
				survey.Add(in, entry, source.Store, c.buffer.Bytes())
				buffers.put(c.buffer)
			// A link or a socket is no file of ours unless it is named as one or stands
			// for a directory, but an unreadable file may be a plan.
			case err != nil && !errors.Is(err, errNotState) && (expected || entry.Err == nil || strings.HasSuffix(entry.Name, "/") || linksOutToDir(entry.Name, source.Name)):
				survey.Skip(entry, source.Store, err)
			}
			return ctx.Err()
		})
	}
	for _, name := range in.Deleted() {
		if b.Covers(name) {
			survey.Add(in, backend.Entry{Name: name, Modified: time.Now()}, source.Store, nil)
		}
	}
	return group.Wait()
}

// linksOutToDir reports whether name is a link to a directory outside source.
func linksOutToDir(name, source string) bool {
	target, err := filepath.EvalSymlinks(name)
	if err != nil || strings.HasPrefix(target+"/", source+"/") {
		return false
	}
	info, err := os.Stat(target)
	return err == nil && info.IsDir()
}
