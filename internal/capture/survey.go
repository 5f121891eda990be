package capture

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Survey reads what a source holds now into a survey, and records nothing.
// workdir is as for Source.Belongs.
func Survey(ctx context.Context, survey *audit.Survey, b backend.Backend, workdir string, maxSize int64) error {
	source := b.Location()
	in := survey.Inspector(source.Name)
	in.Workdir = workdir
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
				buffers.Put(c.buffer)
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
