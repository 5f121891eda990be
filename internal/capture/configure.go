package capture

import (
	"context"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Open returns the backend of a source that is to be recorded.
func (r *Recorder) Open(ctx context.Context, settings config.Source) (backend.Backend, error) {
	return settings.Open(ctx, r.archive.Dir())
}

// Configure says, before any of them is read, that sources are all that a
// configuration file lists. The problems that were met under that file with any
// other source end, as no scan will end them. Old versions stay unrecorded, so
// problems with those remain.
func (r *Recorder) Configure(file string, sources []*Source) {
	listed := map[backend.Location]bool{}
	for _, s := range sources {
		s.problems.configuration, listed[s.backend.Location()] = file, true
	}
	over := func(p snapshot.Problem) bool { return p.Configuration == file && !ofHistory(p) }
	r.writeSources(func(tx *snapshot.Tx) error {
		stored, err := tx.Sources()
		for _, s := range stored {
			if err == nil && !listed[s.Location] && slices.ContainsFunc(s.Problems, over) {
				s.Problems = slices.DeleteFunc(s.Problems, over)
				err = tx.PutSource(s)
			}
		}
		return err
	})
}
