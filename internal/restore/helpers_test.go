package restore_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/restore"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestMain(m *testing.M) { bt.Main(m) }

const key = "terraform.tfstate"

// A rig's state was good, and is now damaged. Restoring gives restored.
var (
	good     = statetest.JSON("a", 1, "t.kept=k-1", "t.lost=l-1")
	damaged  = statetest.JSON("a", 2, "t.kept=k-1")
	restored = statetest.JSON("a", 3, "t.kept=k-1", "t.lost=l-1")
)

type store interface {
	bt.Store
	Get(key string) []byte // nil if there is nothing
}

type disk struct {
	*bt.Dir

	t     *testing.T
	clock time.Time
}

// Put dates each write in the past. One in the same clock tick as a restore's
// lock would pass for part of that restore.
func (d *disk) Put(key string, content []byte) {
	d.Dir.Put(key, content)
	d.clock = d.clock.Add(time.Second)
	bt.Must(d.t, os.Chtimes(d.Name(key), d.clock, d.clock))
}

func (d *disk) Get(key string) []byte {
	content, _ := os.ReadFile(d.Name(key)) // It is compared with what is wanted.
	return content
}

type rig struct {
	*capturetest.Rig
	store

	t        *testing.T
	restorer *restore.Restorer
	access   restore.Access
}

func newRig(t *testing.T, s store) *rig {
	r := &rig{Rig: capturetest.New(t), store: s, t: t, access: restore.Access{Config: new(config.Config)}}
	r.restorer = &restore.Restorer{Archive: r.Archive, Recorder: r.Recorder}
	r.record(good)
	r.record(damaged)
	return r
}

func onDisk(t *testing.T) *rig {
	return newRig(t, &disk{bt.NewDir(t), t, time.Now().Add(-time.Hour)})
}

// inCloud returns a rig whose state is locked in both ways.
func inCloud(t *testing.T) (*rig, *cloud) {
	c := newCloud(t)
	c.setItem(digestKey, "Digest", s3.Digest(damaged))
	r := newRig(t, c)
	r.access = restore.Access{Config: &config.Config{Sources: []config.Source{c.source}}, Lockfile: true, Table: table}
	return r, c
}

func eachStore(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("local", func(t *testing.T) { test(t, onDisk(t)) })
	t.Run("s3", func(t *testing.T) {
		r, _ := inCloud(t)
		test(t, r)
	})
}

func (r *rig) record(content []byte) {
	r.Put(key, content)
	r.Once(r.Backend(""))
}

func (r *rig) history() *snapshot.History { return r.Histories(r.Name(key))[0] }

func (r *rig) tryPlan(ctx context.Context, selector string, targets ...tfstate.Target) (*restore.Plan, error) {
	h := r.history()
	from, err := h.Select(selector)
	bt.Must(r.t, err)
	return r.restorer.Plan(ctx, restore.Request{Revision: "@" + selector, History: h, From: from, Targets: targets, Access: r.access})
}

func (r *rig) plan(selector string, targets ...tfstate.Target) *restore.Plan {
	r.t.Helper()
	plan, err := r.tryPlan(r.t.Context(), selector, targets...)
	bt.Must(r.t, err)
	return plan
}

func (r *rig) apply(plan *restore.Plan) error {
	_, err := plan.Apply(r.t.Context(), 0)
	return err
}

// journal returns the actions in the journal, as in "restore restore-failed".
func (r *rig) journal() string {
	events, err := r.Archive.Events(r.t.Context())
	bt.Must(r.t, err)
	var actions []string
	for _, e := range events {
		actions = append(actions, string(e.Action))
	}
	return strings.Join(actions, " ")
}

func (r *rig) wantContent(want []byte) {
	r.t.Helper()
	bt.Equal(r.t, "content", string(r.Get(key)), string(want))
}

func (r *rig) wantUnlocked() {
	r.t.Helper()
	locks, err := backend.Locks(r.t.Context(), r.Backend(""))
	if c, ok := r.store.(*cloud); err != nil || len(locks) > 0 || ok && c.locked() {
		r.t.Errorf("a lock is left: %v, %v", locks, err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if wantError(t, err, text); !errors.Is(err, restore.ErrRefused) {
		t.Fatalf("%v is no refusal", err)
	}
}

// tampered is a Writer with another Write.
type tampered struct {
	backend.Writer

	write func(w backend.Writer, data []byte) error
}

func (w tampered) Write(_ context.Context, data []byte) error { return w.write(w.Writer, data) }

func withWrite(plan *restore.Plan, write func(w backend.Writer, data []byte) error) *restore.Plan {
	plan.To.Writer = tampered{plan.To.Writer, write}
	return plan
}
