package restore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

// deny is an answer that the SDK does not retry.
var deny = bt.Refuse(http.StatusForbidden, "AccessDenied")

func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// mishap is what happens to a restore from one of its requests on.
type mishap struct {
	name    string
	fault   bt.Fault // nil for an interruption
	lasting bool
	mended  bool // the restore must succeed all the same
}

func TestAFaultAtEveryRequest(t *testing.T) {
	r, c := inCloud(t)
	var requests atomic.Int32
	c.inject(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		requests.Add(1)
		server.ServeHTTP(w, r)
	})
	bt.Must(t, r.apply(r.plan("1")))
	t.Logf("a restore makes %d requests", requests.Load())

	// They mostly wait between attempts, so more run at once than t.Parallel allows.
	var cases errgroup.Group
	cases.SetLimit(16)
	for _, m := range []mishap{
		{name: "denied", fault: deny},
		{name: "outage", fault: deny, lasting: true},
		{name: "interrupted"},
		{name: "reply lost", fault: loseReply, mended: true},
		{name: "done but denied", fault: func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			deny(w, r, server)
		}},
	} {
		for n := range requests.Load() {
			cases.Go(func() error {
				t.Run(fmt.Sprint(m.name, "/", n+1), func(t *testing.T) { m.strike(t, n+1) })
				return nil
			})
		}
	}
	bt.Must(t, cases.Wait())
}

func (m mishap) strike(t *testing.T, at int32) {
	r, c := inCloud(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if m.fault == nil {
		m.fault = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			interrupt()
			server.ServeHTTP(w, r)
		}
	}
	var requests atomic.Int32
	c.inject(m.fault.When(func(*http.Request) bool {
		n := requests.Add(1)
		return n == at || m.lasting && n > at
	}))
	var result *restore.Result
	plan, err := r.tryPlan(ctx, "1")
	if err == nil {
		result, err = plan.Apply(ctx, 0)
	}
	c.inject(nil)

	content, said := c.Get(key), fmt.Sprint(err)
	written := bytes.Equal(content, restored)
	switch {
	case !written && !bytes.Equal(content, damaged):
		t.Fatalf("the state is neither the old nor the new one: %s", content)
	case m.mended && err != nil:
		t.Errorf("it failed: %v", err)
	case m.lasting && strings.Contains(said, "holds either"):
	case written != (result != nil), written == (strings.Contains(said, "was not written") || strings.Contains(said, "nothing was written")):
		t.Errorf("written is %t, but it returned %v and said: %s", written, result, said)
	}
	if journal := r.journal(); written && journal != "restore" || !written && ctx.Err() != nil && journal != "" {
		t.Errorf("written is %t, and the journal says %q", written, journal)
	}
	if digest := c.item(digestKey, "Digest"); digest != s3.Digest(content) && (digest != "" || err == nil) {
		t.Errorf("the digest is %q after: %s", digest, said)
	}
	if c.locked() && m.lasting {
		_, id, _ := strings.Cut(said, "tfblackbox unlock "+c.Name(key)+" ")
		locks, err := restore.FindLocks(t.Context(), plan.To, strings.TrimSuffix(id, "`"))
		bt.Must(t, err)
		bt.Must(t, r.restorer.Unlock(t.Context(), plan.To, locks))
	}
	r.wantUnlocked()
	if !written {
		bt.Must(t, r.apply(r.plan("1")))
		r.wantContent(restored)
	}
}

func TestAServerWhoseListingsAndRepliesDisagreeOnTheTime(t *testing.T) {
	r, c := inCloud(t)
	c.inject(bt.Rewrite(`<LastModified>\d{4}`, "<LastModified>2020").On(bt.ListObjects))
	bt.Must(t, r.apply(r.plan("1")))
	r.wantContent(restored)
}

// faltering is a Writer whose nth call fails, before or after it has done its work.
type faltering struct {
	backend.Writer

	n     *int
	after bool
}

func (w faltering) call(work func() error) error {
	if *w.n--; *w.n != 0 {
		return work()
	} else if w.after {
		return errors.Join(work(), syscall.EIO)
	}
	return syscall.EIO
}

func (w faltering) Read(ctx context.Context) (*backend.Object, error) {
	if err := w.call(func() error { return nil }); err != nil {
		return nil, err
	}
	return w.Writer.Read(ctx)
}

func (w faltering) Lock(ctx context.Context, info tfstate.LockInfo) error {
	return w.call(func() error { return w.Writer.Lock(ctx, info) })
}

func (w faltering) Write(ctx context.Context, data []byte) error {
	return w.call(func() error { return w.Writer.Write(ctx, data) })
}

func (w faltering) Settle(ctx context.Context, data []byte) error {
	return w.call(func() error { return w.Writer.Settle(ctx, data) })
}

func (w faltering) Unlock(ctx context.Context) error {
	return w.call(func() error { return w.Writer.Unlock(ctx) })
}

func TestAFaultAtEveryLocalCall(t *testing.T) {
	for _, after := range []bool{false, true} {
		for at, left := 1, 0; left <= 0; at++ {
			r := onDisk(t)
			plan := r.plan("1")
			left = at
			plan.To.Writer = faltering{plan.To.Writer, &left, after}
			if err := r.apply(plan); err == nil {
				r.wantContent(restored)
			} else {
				wantError(t, err, "was not written")
				r.wantContent(damaged)
			}
			r.wantUnlocked()
		}
	}
}

func TestAWriteThatTheDiskDidNotConfirmIsNoSuccess(t *testing.T) {
	r := onDisk(t)
	err := r.apply(withWrite(r.plan("1"), func(w backend.Writer, data []byte) error {
		return errors.Join(w.Write(t.Context(), data), backend.ErrNotDurable)
	}))
	wantError(t, err, "was written, but may not survive a crash")
	r.wantUnlocked()
}

// crash applies a plan, and dies halfway through the write.
func (r *rig) crash(plan *restore.Plan) {
	var process sync.WaitGroup
	process.Go(func() {
		err := r.apply(withWrite(plan, func(_ backend.Writer, data []byte) error {
			r.Put(key, append([]byte{0}, data[1:len(data)/2]...))
			runtime.Goexit()
			return nil
		}))
		r.t.Errorf("it never came to write: %v", err)
	})
	process.Wait()
}

func TestTheSameCommandRecoversFromACrash(t *testing.T) {
	for name, targets := range map[string][]tfstate.Target{"whole": nil, "merged": {"t.lost"}} {
		t.Run(name, func(t *testing.T) {
			r := onDisk(t)
			r.Put(key, statetest.JSON("a", 3, "t.kept=k-1", "t.later=n-1")) // Recording this moves @~1.
			r.crash(r.plan("~1", targets...))
			// Nor does an attempt that gets nowhere make it forget.
			wantError(t, r.apply(withWrite(r.plan("~1", targets...), func(backend.Writer, []byte) error { return syscall.ENOSPC })), "was not written")

			plan := r.plan("~1", targets...)
			bt.Equal(t, "resumed", plan.Resumed, true)
			bt.Must(t, r.apply(plan))
			want := statetest.JSON("a", 4, "t.kept=k-1", "t.lost=l-1")
			if targets != nil {
				want = statetest.JSON("a", 4, "t.kept=k-1", "t.later=n-1", "t.lost=l-1")
			}
			r.wantContent(want)
			_, err := r.tryPlan(t.Context(), "~1")
			wantRefusal(t, err, "is corrupt") // It has its plain meaning again.
		})
	}
}

func TestARestoreThatWroteNothingIsNotResumed(t *testing.T) {
	r := onDisk(t)
	r.Put(key, statetest.JSON("a", 3))
	wantError(t, r.apply(withWrite(r.plan("~1"), func(backend.Writer, []byte) error { return syscall.ENOSPC })), "was not written")
	bt.Equal(t, "journal", r.journal(), "restore restore-failed")
	bt.Equal(t, "serial at @~1", r.plan("~1").From.Serial, 2)

	// This is not our doing, so what it held before may be long out of date.
	r.Put(key, damaged[:40])
	_, err := r.tryPlan(t.Context(), "1", "t.lost")
	wantRefusal(t, err, "nothing to merge into")
}

func TestARestoreOfAnUnknownFormatFinishes(t *testing.T) {
	r := onDisk(t)
	for serial := range 2 {
		r.record(fmt.Appendf(nil, `{"version": 5, "serial": %d, "lineage": "a"}`, 3+serial))
	}
	bt.Must(t, r.apply(r.plan("~1")))
	bt.Equal(t, "serial at @~1", r.plan("~1").From.Serial, 4)
}
