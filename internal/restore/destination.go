package restore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Destination is a state that can be written.
type Destination struct {
	backend.Location

	Backend backend.Backend
	Writer  backend.Writer

	// Declared is how flags, the configuration or a working directory said that a
	// state in S3 is locked.
	Declared s3.Locking

	overruled bool // a table that a recorded backend cache names is not in use

	Locking string // how it will be locked, in words; empty for not at all
	Unsafe  error  // why it must not be written, though it can be read
}

// Connect returns the destination at a recorded location.
func (r *Restorer) Connect(ctx context.Context, location backend.Location, access Access) (*Destination, error) {
	return r.connect(ctx, location, false, access)
}

// ConnectTo returns the destination that a path, a working directory or an S3
// name stands for, whether or not it is recorded.
func (r *Restorer) ConnectTo(ctx context.Context, place string, access Access) (*Destination, error) {
	name, err := stateAt(place)
	if err != nil {
		return nil, err
	}
	return r.connect(ctx, backend.Location{Name: name}, true, access)
}

// IsPlace reports whether a person's text says where a state is, rather than
// being part of a recorded name.
func IsPlace(text string) bool {
	_, err := os.Stat(text)
	return err == nil || strings.HasPrefix(text, s3.Scheme)
}

func stateAt(place string) (string, error) {
	switch {
	case isDir(place):
		dir, err := workdir.Read(place)
		if err != nil {
			return "", err
		}
		return dir.State()
	case strings.HasPrefix(place, s3.Scheme):
		return place, nil
	case strings.Contains(place, "://") || strings.HasSuffix(place, "/"):
		return "", fmt.Errorf("%s is not a file, an existing working directory or s3://bucket/key", place)
	default:
		return local.Resolve(place)
	}
}

// With anyStore, the store is whichever the configuration and the environment lead to.
func (r *Restorer) connect(ctx context.Context, location backend.Location, anyStore bool, access Access) (*Destination, error) {
	if strings.HasPrefix(location.Name, s3.Scheme) {
		return r.connectS3(ctx, location, anyStore, access)
	}
	if location.Store != "" || !filepath.IsAbs(location.Name) {
		return nil, fmt.Errorf("%s is neither a file on this machine nor in S3; say where to write with --to, or use `tfblackbox export` and `terraform state push -force`", location)
	}
	d := &Destination{Location: location, Backend: local.NewFile(location.Name), Writer: local.NewWriter(location.Name)}
	if !access.NoLock {
		d.Locking = "the file lock"
	}
	return d, nil
}

func (r *Restorer) connectS3(ctx context.Context, location backend.Location, anyStore bool, access Access) (*Destination, error) {
	if _, key := s3.Split(location.Name); key == "" || strings.HasSuffix(key, "/") {
		return nil, fmt.Errorf("%s names no object; write s3://bucket/key", location.Name)
	}
	source, err := access.Config.Source(location.Name)
	i := slices.IndexFunc(access.Dirs, func(d *workdir.Dir) bool { return d.Uses(location, anyStore) })
	if i >= 0 {
		source, err = access.Dirs[i].Source(ctx, access.Config)
	}
	if err != nil {
		return nil, err
	}
	locking := &source.S3.Locking
	locking.Lockfile, locking.Table = locking.Lockfile || access.Lockfile, cmp.Or(access.Table, locking.Table)
	b, err := s3.New(ctx, location.Name, source.S3)
	if err != nil {
		return nil, err
	}
	if !anyStore && b.Store() != location.Store {
		return nil, fmt.Errorf("%s was recorded from %s, but the environment leads to %s; set AWS_ENDPOINT_URL_S3, or say where to write with --to",
			location.Name, cmp.Or(location.Store, "AWS"), cmp.Or(b.Store(), "AWS"))
	}
	d := &Destination{Location: backend.Location{Store: b.Store(), Name: location.Name}, Backend: b, Declared: *locking}

	h, err := r.Archive.HistoryAt(ctx, d.Location)
	if err != nil {
		return nil, err
	}
	shown, err := r.recordedLocking(ctx, d.Location)
	if err != nil {
		return nil, err
	}
	if d.overruled = shown.table != "" && locking.Table == ""; i >= 0 {
		d.Unsafe = lockedAsConfigured(d, access)
	} else {
		d.Unsafe = shown.settle(d, access)
		locking.Lockfile = locking.Lockfile || !access.NoLock && (shown.lockfile || locking.Table != "" && hasLockObjects(ctx, h, b))
	}
	var lastVersion string
	if last := lastWhole(h.Snapshots); last != nil {
		lastVersion = last.Version
	}
	if d.Writer, err = b.NewWriter(location.Name, *locking, lastVersion); err != nil {
		return nil, err
	}
	if !access.NoLock {
		d.Locking = describe(*locking, d.Name)
	}
	return d, nil
}

// home returns where a snapshot belongs: where it was found, except that an
// errored.tfstate belongs in the backend that Terraform failed to write it to.
func (r *Restorer) home(ctx context.Context, s *snapshot.Snapshot) (backend.Location, error) {
	if !s.State.Errored() {
		return s.State.Location, nil
	}
	overviews, err := r.Archive.Overviews(ctx)
	if err != nil {
		return backend.Location{}, err
	}
	var homes []backend.Location
	for _, o := range overviews {
		if h, err := r.Archive.History(ctx, o.Latest.State); err != nil {
			return backend.Location{}, err
		} else if last := lastWhole(h.Snapshots); last != nil && last.Lineage == s.Lineage && !h.State.Errored() {
			homes = append(homes, h.State.Location)
		}
	}
	if len(homes) != 1 {
		return backend.Location{}, fmt.Errorf("%d recorded states have the lineage of %s; say with --to which backend it belongs in", len(homes), s.State.Name)
	}
	return homes[0], nil
}

func lastWhole(snapshots []*snapshot.Snapshot) *snapshot.Snapshot {
	for _, s := range slices.Backward(snapshots) {
		if s.Restorable() {
			return s
		}
	}
	return nil
}
