package restore_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestRestoreIsRecordedUnderItsLock(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		var during *backend.Lock
		result, err := withWrite(r.plan("1"), func(w backend.Writer, data []byte) (err error) {
			if during, err = r.Backend("").Lock(t.Context(), r.Name(key)); err != nil {
				return err
			}
			return w.Write(t.Context(), data)
		}).Apply(t.Context(), 0)
		bt.Must(t, err)
		bt.Equal(t, "operation", during.Operation, snapshot.RestoreOperation)
		bt.Equal(t, "what was replaced", r.Content(result.Before), damaged)
		bt.Equal(t, "what was recorded", r.Content(result.After), restored)
		bt.Equal(t, "who restored", r.history().ByID(result.After.ID).Restore.Who, snapshot.Whoami())
		r.wantContent(restored)
		r.wantUnlocked()
	})
}

// releasing is a Writer that calls release after its first attempt at the lock.
type releasing struct {
	backend.Writer

	release func()
}

func (w releasing) Lock(ctx context.Context, info tfstate.LockInfo) error {
	defer w.release()
	return w.Writer.Lock(ctx, info)
}

func TestAHeldLock(t *testing.T) {
	eachStore(t, func(t *testing.T, r *rig) {
		unlock := r.Lock(key, "ann")
		_, err := r.plan("1").Apply(t.Context(), time.Millisecond)
		wantRefusal(t, err, "id-ann")

		ctx, interrupt := context.WithCancel(t.Context())
		plan := r.plan("1")
		plan.To.Writer = releasing{plan.To.Writer, interrupt}
		_, err = plan.Apply(ctx, time.Hour)
		wantError(t, err, "interrupted")
		r.wantContent(damaged)
		bt.Equal(t, "journal", r.journal(), "")

		plan = r.plan("1")
		plan.To.Writer = releasing{plan.To.Writer, sync.OnceFunc(unlock)}
		_, err = plan.Apply(t.Context(), time.Hour)
		bt.Must(t, err)
		r.wantContent(restored)
	})
}

func TestALockInTheTableAloneIsHonoured(t *testing.T) {
	r, c := inCloud(t)
	c.setItem(lockItem, "Info", string(bt.LockInfo("ann")))
	wantRefusal(t, r.apply(r.plan("1")), "id-ann")
	r.wantContent(damaged)
	bt.Equal(t, "our lock object", c.Get(lockKey), nil)
	bt.Equal(t, "her lock", c.item(lockItem, "Info"), string(bt.LockInfo("ann")))
}

func TestAChangeSinceThePreviewIsKept(t *testing.T) {
	theirs := statetest.JSON("a", 3, "t.theirs=t-1")
	eachStore(t, func(t *testing.T, r *rig) {
		plan := r.plan("1")
		r.Put(key, theirs)
		wantRefusal(t, r.apply(plan), "changed since the preview")
		r.wantContent(theirs)

		for _, exists := range []bool{true, false} {
			if r.Put(key, damaged); !exists {
				r.Delete(key)
			}
			wantRefusal(t, r.apply(withWrite(r.plan("1"), func(w backend.Writer, data []byte) error {
				r.Put(key, theirs)
				return w.Write(t.Context(), data)
			})), "ignores the lock")
			r.wantContent(theirs)
			r.wantUnlocked()
		}
	})
}

func TestSerialIsAboveVersionsThatWereNeverRecorded(t *testing.T) {
	r, c := inCloud(t)
	c.Put(key, statetest.JSON("a", 40))
	c.Delete(key)
	bt.Must(t, r.apply(r.plan("1")))
	r.wantContent(statetest.JSON("a", 41, "t.kept=k-1", "t.lost=l-1"))
	bt.Equal(t, "digest", c.item(digestKey, "Digest"), s3.Digest(c.Get(key)))
}

func TestServersWithoutConditionalWrites(t *testing.T) {
	conditional := func(r *http.Request) bool { return r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != "" }
	for name, fault := range map[string]bt.Fault{
		"rejected": bt.Refuse(http.StatusNotImplemented, "NotImplemented").When(conditional),
		"ignored": func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			r.Header.Del("If-Match")
			r.Header.Del("If-None-Match")
			server.ServeHTTP(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, c := inCloud(t)
			c.inject(fault)
			unlock := c.Lock(key, "ann")
			wantRefusal(t, r.apply(r.plan("1")), "id-ann")
			bt.Equal(t, "her lock", c.Get(lockKey), bt.LockInfo("ann"))
			unlock()

			wantRefusal(t, r.apply(r.plan("1")), "--lock=false")
			r.wantContent(damaged)
			r.wantUnlocked()

			r.access.NoLock = true
			bt.Must(t, r.apply(r.plan("1")))
			r.wantContent(restored)
			bt.Equal(t, "digest", c.item(digestKey, "Digest"), s3.Digest(restored))
		})
	}
}

func TestConfiguredSettingsReachTheStateAndItsLock(t *testing.T) {
	r, c := inCloud(t)
	r.access.Lockfile, r.access.Table = false, ""
	options := &r.access.Config.Sources[0].S3
	options.Locking.Lockfile, options.Storage = true, s3.Storage{Encrypt: true, KMSKeyID: "alias/state", ACL: "bucket-owner-full-control"}
	var sent sync.Map
	c.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if h := r.Header; r.Method == http.MethodPut {
			sent.Store(r.URL.Path, []string{h.Get("X-Amz-Server-Side-Encryption"), h.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"), h.Get("X-Amz-Acl")})
		}
		server.ServeHTTP(w, r)
	})
	bt.Must(t, r.apply(r.plan("1")))
	for _, key := range []string{key, lockKey} {
		headers, _ := sent.Load("/states/" + key)
		bt.Equal[any](t, key, headers, []string{"aws:kms", "alias/state", "bucket-owner-full-control"})
	}
}

func TestUnlockRemovesOnlyTheLockThatWasShown(t *testing.T) {
	for name, lock := range map[string]func(c *cloud, info []byte){
		"tflock":   func(c *cloud, info []byte) { c.Put(lockKey, info) },
		"dynamodb": func(c *cloud, info []byte) { c.setItem(lockItem, "Info", string(info)) },
	} {
		t.Run(name, func(t *testing.T) {
			r, c := inCloud(t)
			state := r.plan("1").To
			find := func(id string) []*backend.Lock {
				locks, err := restore.FindLocks(t.Context(), state, id)
				bt.Must(t, err)
				return locks
			}
			lock(c, bt.LockInfo("ann"))
			_, err := restore.FindLocks(t.Context(), state, "")
			wantRefusal(t, err, "id-ann")
			anns := find("id-ann")
			lock(c, bt.LockInfo("bob"))
			wantRefusal(t, r.restorer.Unlock(t.Context(), state, anns), "left alone")
			bt.Must(t, r.restorer.Unlock(t.Context(), state, find("id-bob")))
			r.wantUnlocked()

			lock(c, []byte("not JSON"))
			wantRefusal(t, r.apply(r.plan("1")), "malformed")
			bt.Must(t, r.restorer.Unlock(t.Context(), state, find("")))
			r.wantUnlocked()
			bt.Equal(t, "journal", r.journal(), "unlock unlock")
		})
	}
}
