package restore

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Access is what a person said about how to reach and lock a state.
type Access struct {
	Config *config.Config
	Dirs   []*workdir.Dir // working directories that the person named or stands in

	NoLock   bool
	Lockfile bool
	Table    string
}

// Destination is a state that can be written.
type Destination struct {
	backend.Location

	Backend backend.Backend
	Writer  backend.Writer

	// Declared is how flags, the configuration or a working directory said that a
	// state in S3 is locked.
	Declared s3.Locking

	Locking string // how it will be locked, in words; empty for not at all
	Unsafe  error  // why it must not be written, though it can be read
	Caveat  string // something about the locking that only the person can check
}

// Connect returns the destination at a location. With anyStore, its store is
// whichever the configuration and the environment lead to.
func (r *Restorer) Connect(ctx context.Context, location backend.Location, anyStore bool, access Access) (*Destination, error) {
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
	if i < 0 && !locking.Lockfile && !access.NoLock && hasLockObjects(ctx, h, b) {
		if locking.Lockfile = true; locking.Table == "" {
			d.Caveat = "its history shows .tflock locks; if the backend has a dynamodb_table as well, give --dynamodb-table, or the digest there goes stale"
		}
	}
	var lastVersion string
	if last := lastWhole(h.Snapshots); last != nil {
		lastVersion = last.Version
	}
	if d.Writer, err = b.NewWriter(location.Name, *locking, lastVersion); err != nil {
		return nil, err
	}
	if !access.NoLock {
		d.describeLocking(*locking, i >= 0)
	}
	return d, nil
}

func (d *Destination) describeLocking(locking s3.Locking, fromWorkdir bool) {
	var locks []string
	if locking.Lockfile {
		locks = append(locks, path.Base(d.Name)+s3.LockSuffix)
	}
	if locking.Table != "" {
		locks = append(locks, "DynamoDB table "+locking.Table)
	}
	switch d.Locking = strings.Join(locks, " and "); {
	case d.Locking != "":
	case fromWorkdir:
		d.Unsafe = refuse("the backend of %s has neither use_lockfile nor a dynamodb_table, so nothing would stop a running apply; make sure there is none, and give --lock=false", d.Name)
	default:
		d.Unsafe = refuse("nothing shows how %s is locked; run this in its working directory, or give --use-lockfile or --dynamodb-table NAME, or --lock=false if it has no locking", d.Name)
	}
}

// hasLockObjects reports whether Terraform has been seen to take the state's
// .tflock. One that a restore took shows only what somebody once believed.
func hasLockObjects(ctx context.Context, h *snapshot.History, b *s3.Backend) bool {
	counts := func(l *backend.Lock) bool {
		return l != nil && l.Kind == backend.ObjectLock && !l.Malformed && l.Operation != snapshot.RestoreOperation
	}
	if slices.ContainsFunc(h.Locks, func(l snapshot.Lock) bool { return counts(&l.Lock) }) {
		return true
	}
	// What cannot be read is no evidence, and without evidence we refuse.
	if held, _ := b.Lock(ctx, h.State.Name); counts(held) {
		return true
	}
	for history := range b.Histories(ctx, h.State.Name, time.Now()) {
		if history.OfLock && slices.ContainsFunc(history.Versions, func(v backend.Version) bool {
			if v.Deleted {
				return false
			}
			lock, _ := b.LockVersion(ctx, h.State.Name, v)
			return counts(lock)
		}) {
			return true
		}
	}
	return false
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
