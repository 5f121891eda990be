package restore_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/restore"
)

func TestHistoryCannotShowThatThereIsNoTable(t *testing.T) {
	r, c := inCloud(t)
	bt.Must(t, r.apply(r.plan("1")))
	r.access.Lockfile = false
	bt.Equal(t, "after a restore's own lock", r.plan("2").To.Locking, "DynamoDB table "+table)

	c.Lock(key, "ann")()
	for _, where := range []string{"the bucket", "the archive"} {
		r.access.Table = ""
		wantRefusal(t, r.apply(r.plan("2")), "--dynamodb-table NAME if its backend has a table, --use-lockfile")
		r.access.Table = table
		bt.Equal(t, "with her lock in "+where, r.plan("2").To.Locking, lockKey+" and DynamoDB table "+table)
		r.Once(c.Backend(""))
		c.inject(deny.On(bt.ListVersions))
	}
	r.wantContent(restored)
}

// runner records backend caches, each later than the one before.
type runner struct {
	*disk

	rig *rig
}

func newRunner(t *testing.T) (*rig, *cloud, runner) {
	r, c := inCloud(t)
	r.access.Lockfile, r.access.Table = false, ""
	return r, c, runner{&disk{bt.NewDir(t), t, time.Now().Add(-time.Hour)}, r}
}

func (r runner) init(dir, key, settings string) {
	r.Put(dir+"/.terraform/terraform.tfstate", fmt.Appendf(nil, `{"version": 3, "backend": {"type": "s3", "config": {"bucket": "states", "key": %q%s}}}`, key, settings))
	r.rig.Once(r.Backend(""))
}

const (
	withLockfile = `, "use_lockfile": true`
	withTable    = `, "dynamodb_table": "locks"`
)

func TestARecordedCacheWithOnlyALockFileSettlesIt(t *testing.T) {
	r, _, runner := newRunner(t)
	runner.init("other-key", "other.tfstate", withLockfile)
	runner.init("other-store", key, withLockfile+`, "endpoint": "http://127.0.0.1:1"`)
	wantRefusal(t, r.apply(r.plan("1")), "nothing shows how")

	runner.init("app", key, "")
	runner.init("clone", key, withLockfile)
	wantRefusal(t, r.apply(r.plan("1")), "nothing shows how")

	runner.init("app", key, withLockfile)
	bt.Must(t, os.RemoveAll(runner.Name("clone")))
	plan := r.plan("1")
	bt.Equal(t, "locking", plan.To.Locking, lockKey)
	bt.Must(t, r.apply(plan))
	r.wantContent(restored)

	for workspace, want := range map[string]string{"env:/blue/": lockKey, "elsewhere/blue/": "", "env:/": ""} {
		to, err := r.restorer.ConnectTo(t.Context(), r.Name(workspace+key), r.access)
		bt.Must(t, err)
		bt.Equal(t, workspace, to.Locking, want)
	}
}

func TestARecordedTableIsNamedAndNotContacted(t *testing.T) {
	r, c, runner := newRunner(t)
	runner.init("app", key, withLockfile+withTable)
	runner.init("pull-request", key, withLockfile)
	c.inject(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if tableOperation(request) != "" && r.access.Table == "" {
			t.Error("the table was contacted")
		}
		server.ServeHTTP(w, request)
	})
	config := r.access.Config
	for _, r.access = range []restore.Access{{Config: config}, {Config: config, Lockfile: true}, {Config: config, NoLock: true}} {
		wantRefusal(t, r.apply(r.plan("1")), `DynamoDB table "locks"`)
	}
	r.wantContent(damaged)

	r.access = restore.Access{Config: config, Table: table}
	bt.Must(t, r.apply(r.plan("1")))
	bt.Equal(t, "digest", c.item(digestKey, "Digest"), s3.Digest(restored))

	r.access = restore.Access{Config: config, NoTable: true}
	result, err := r.plan("2").Apply(t.Context(), 0)
	bt.Must(t, err)
	bt.Equal(t, "the undo overrules it too", result.Undo.Access.NoTable, true)
}
