package restore

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// lockedAsConfigured returns why a state whose working directory is at hand must
// not be written, or nil.
func lockedAsConfigured(d *Destination, access Access) error {
	if access.NoLock || d.Declared.Lockfile || d.Declared.Table != "" {
		return nil
	}
	return refuse("the backend of %s has neither use_lockfile nor a dynamodb_table, so nothing would stop a running apply; make sure there is none, and give --lock=false", d.Name)
}

// recorded is what backend caches in the archive say of a state's locking.
// Anybody may have written one, so a table that it names is never contacted.
type recorded struct {
	lockfile bool // all of them have one
	table    string
	tableIn  backend.Location
}

// recordedLocking goes by the caches that are still there, and by the newest:
// the others are from before the backend was last changed, if they differ.
func (r *Restorer) recordedLocking(ctx context.Context, state backend.Location) (shown recorded, err error) {
	caches, err := artifact.CachesOf(ctx, r.Archive, state)
	shown.lockfile = len(caches) > 0
	for i, cache := range caches {
		if !cache.Until.IsZero() && i < len(caches)-1 {
			continue
		}
		if shown.lockfile = shown.lockfile && cache.Backend.Lockfile; cache.Backend.Table != "" {
			shown.table, shown.tableIn = cache.Backend.Table, cache.Location
		}
	}
	return shown, err
}

// settle returns why a state whose working directory is not at hand must not be
// written, or nil. That Terraform has taken a .tflock settles nothing: there may
// be a table too, and a stale digest there fails every later plan.
func (shown recorded) settle(d *Destination, access Access) error {
	switch {
	case d.Declared.Table != "":
		return nil
	case shown.table != "" && !access.NoTable:
		return refuse("the backend cache %s gives %s the DynamoDB table %q, which is not contacted on that file's word; if it is yours, name it with --dynamodb-table. If the table is no longer in use, give --no-dynamodb-table",
			shown.tableIn, d.Name, shown.table)
	case access.NoLock, d.Declared.Lockfile, shown.lockfile:
		return nil
	default:
		return refuse("nothing shows how %s is locked; run this in its working directory, or give --dynamodb-table NAME if its backend has a table, --use-lockfile if it has only a lock file, or --lock=false if it has neither", d.Name)
	}
}

func describe(locking s3.Locking, state string) string {
	var locks []string
	if locking.Lockfile {
		locks = append(locks, path.Base(state)+s3.LockSuffix)
	}
	if locking.Table != "" {
		locks = append(locks, "DynamoDB table "+locking.Table)
	}
	return strings.Join(locks, " and ")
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
	// What cannot be read is no evidence.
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
