package capture

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Belongs says that the source is the backend cache of a working directory that
// keeps it elsewhere, under TF_DATA_DIR. It comes before the first Scan.
func (s *Source) Belongs(workdir string) { s.inspector.Workdir = workdir }

// opener gives no more of a file than it takes to find it too large for its kind.
func (v *visit) opener(ctx context.Context, kind artifact.Kind) opener {
	return func() (*backend.Object, error) {
		object, err := v.backend.Open(ctx, v.entry)
		if err == nil && kind.TooLarge(object.Size) && !v.known(v.file).Exists {
			object.Size = artifact.MaxSize + 1
			object.ReadCloser = struct {
				io.Reader
				io.Closer
			}{io.LimitReader(object.ReadCloser, object.Size), object.ReadCloser}
		}
		return object, err
	}
}

// observe records what a file that is no state says. It reports false if the
// file turns out to be none of ours.
func (v *visit) observe(kind artifact.Kind, data []byte, stamp string) (bool, error) {
	facts, ok := v.inspector.Inspect(v.entry.Name, kind, data)
	if facts.Unscanned != "" && !facts.Sealed && !v.settled() && time.Since(v.entry.Modified) < SettleTime {
		return true, errUnsettled
	}
	// With nothing to say of it, a file is kept only to show that it has been cleaned.
	if !ok || !facts.Notable() && !v.known(v.file).Observed {
		return false, nil
	}
	v.file.kind = facts.Kind
	v.remember(v.file, func(k *snapshot.Known) { k.Stamp, k.Observed = stamp, true })
	if facts.Sealed {
		stamp = "" // The next process may have the passphrase.
	}
	o := v.observation(v.entry, snapshot.OfContent, facts)
	v.write(o.Name, func(tx *snapshot.Tx) error { return errors.Join(tx.Observe(o), tx.PutStamp(o.Location, stamp)) })
	return true, nil
}

func (s *Source) observation(entry backend.Entry, aspect snapshot.Aspect, facts artifact.Facts) snapshot.Observation {
	return s.inspector.Observation(s.locate(entry.Name), entry.Modified, aspect, facts)
}

// endObservations follows a file's disappearance.
func (v *visit) endObservations(seen time.Time) {
	location := v.locate(v.entry.Name)
	v.file.exposure = nil
	v.remember(v.file, func(k *snapshot.Known) { k.Observed = false })
	v.write(location.Name, func(tx *snapshot.Tx) error {
		return errors.Join(
			tx.Observe(snapshot.Observation{Location: location, Aspect: snapshot.OfContent, Since: seen}),
			tx.Observe(snapshot.Observation{Location: location, Aspect: snapshot.OfExposure, Since: seen}))
	})
}

// exposureEvery spares each poll of a fleet a look at every directory above every state.
const exposureEvery = 5 * time.Minute

// followExposure notes who can get at a file, which changes without the file
// changing. The caller holds its turn.
func (s *Source) followExposure(ctx context.Context, f *file, entry backend.Entry) {
	known := s.known(f)
	if s.remote() || !entry.Present || entry.BackupOf != "" || !known.Exists && !known.Observed {
		return
	}
	if known.Exists {
		f.kind = artifact.State
	} else if f.kind == "" { // An earlier process read it.
		f.kind = s.observedKind(ctx, entry.Name)
	}
	facts := s.inspector.Exposure(entry.Name, f.kind)
	f.exposureAt = time.Now()
	if f.exposure != nil && *f.exposure == facts.Exposure || f.exposure == nil && !facts.Notable() && !known.Observed {
		f.exposure = &facts.Exposure
		return
	}
	f.exposure, entry.Modified = &facts.Exposure, time.Now()
	o := s.observation(entry, snapshot.OfExposure, facts)
	if facts.Notable() {
		s.remember(f, func(k *snapshot.Known) { k.Observed = true })
	} else {
		o.Facts = nil
	}
	s.write(entry.Name, func(tx *snapshot.Tx) error { return tx.Observe(o) })
}

func (s *Source) observedKind(ctx context.Context, name string) artifact.Kind {
	kind := artifact.Named(name)
	if kind == "" {
		observed, _ := s.recorder.archive.ObservationsOf(ctx, s.locate(name)) // The next scan tries again.
		for _, o := range observed {
			facts, _ := artifact.Decode(o.Facts)
			kind = facts.Kind
		}
	}
	return kind
}

// wiped reports whether a local state has gone with its whole checkout.
func (s *Source) wiped(name string) bool {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	dir := artifact.Unit(artifact.Workdir(name, artifact.State))
	if s.remote() || exists(dir) {
		return false
	}
	for ; s.backend.Covers(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if above := filepath.Dir(dir); exists(above+"/.git") || exists(above+"/.terraform") {
			return false
		}
	}
	return true
}
