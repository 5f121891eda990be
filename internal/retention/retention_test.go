package retention_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/bench/workload"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
	"github.com/tfblackbox/tfblackbox/internal/retention"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("rapid.checks", "25")) // The command line can ask for more.
	bt.Main(m)
}

const key = "prod/terraform.tfstate"

var (
	epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC) // a Sunday
	prod  = backend.Location{Name: "s3://states/" + key}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type lab struct {
	*capturetest.Rig

	t *testing.T
}

func newLab(t *testing.T) lab { return lab{capturetest.New(t), t} }

func (l lab) add(written time.Time, data []byte) *snapshot.Snapshot {
	return must(l.Store(snapshot.Version{
		Location: prod, Position: snapshot.Position{Written: written}, Seen: time.Now(), ID: written.String(),
		Document: tfstate.Parse(data, nil), SHA256: sha256.Sum256(data),
	}))
}

func (l lab) purge(plan retention.Plan) {
	_, _, applyErr := plan.Apply(l.t.Context(), &audit.Auditor{Archive: l.Archive}, snapshot.Event{Action: snapshot.Purge})
	bt.Must(l.t, applyErr)
	bt.Must(l.t, l.Archive.Compact(l.t.Context()))
	bt.Equal(l.t, "damage", l.damage(), "")
}

func (l lab) purgeSerials(name string, serials ...int64) {
	chosen := slices.DeleteFunc(l.Histories(name)[0].Snapshots, func(s *snapshot.Snapshot) bool { return !slices.Contains(serials, s.Serial) })
	l.purge(must(retention.Chosen(l.t.Context(), l.Archive, chosen)))
}

func (l lab) damage() string {
	return strings.Join(must(l.Archive.Verify(l.t.Context(), snapshot.VerifyOptions{})).Damage, "\n")
}

// sql opens the database behind the archive's back.
func (l lab) sql() *sql.DB {
	db := must(sql.Open("sqlite3", filepath.Join(l.Archive.Dir(), "archive.db")))
	l.t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestPolicies(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for i, hours := range []int{-24 * 40, -24 * 35, -24 * 8, -24 * 7, -1, 0, 24, 25} {
		l.add(epoch.Add(time.Duration(hours)*time.Hour), bt.State(i+1))
	}
	auditor := &audit.Auditor{Archive: l.Archive}
	must(auditor.Refresh(t.Context()))
	for policy, want := range map[config.Retention]string{
		{}:                       "[]",
		{Within: time.Minute}:    "[1 2 3 4 5 6 7]",
		{Within: 26 * time.Hour}: "[1 2 3 4 5]",
		{Last: 3}:                "[1 2 3 4 5]",
		{Daily: 3}:               "[1 2 3 5 7]",
		{Weekly: 9}:              "[1 3 5 7]",
		{Monthly: 2, Last: 2}:    "[1 2 3 5 6]",
	} {
		pruner := retention.Pruner{Auditor: auditor, Policy: policy, Now: epoch.Add(26 * time.Hour)}
		var serials []int64
		for _, s := range must(pruner.Plan(t.Context(), must(l.Archive.States(t.Context())))).Snapshots() {
			serials = append(serials, s.Serial)
		}
		bt.Equal(t, fmt.Sprintf("pruned by %+v", policy), fmt.Sprint(serials), want)
	}
}

func TestWhatStaysReadsBack(t *testing.T) {
	t.Parallel()
	versions := slices.Collect(workload.Spec{Instances: 10, Serials: 12}.History(1))
	rapid.Check(t, func(rt *rapid.T) {
		l, kept := newLab(t), map[snapshot.ID][]byte{}
		for i, data := range versions {
			kept[l.add(epoch.Add(time.Duration(i)*time.Minute), data).ID] = data
			if i%4 != 3 {
				continue
			}
			doomed := slices.DeleteFunc(l.Histories(prod.Name)[0].Snapshots, func(*snapshot.Snapshot) bool { return rapid.Bool().Draw(rt, "stays") })
			l.purge(must(retention.Chosen(t.Context(), l.Archive, doomed)))
			for _, s := range doomed {
				delete(kept, s.ID)
				if _, err := l.Archive.NewReader().Skim(t.Context(), s); !errors.Is(err, snapshot.ErrRemoved) {
					rt.Fatalf("reading a purged snapshot: %v", err)
				}
			}
		}
		h := must(l.Archive.HistoryAt(t.Context(), prod))
		if len(h.Snapshots) != len(kept) || len(h.Gaps()) > 0 {
			rt.Fatalf("%d of %d snapshots are left, with gaps %v", len(h.Snapshots), len(kept), h.Gaps())
		}
		for _, s := range h.Snapshots {
			if !bytes.Equal(l.Content(s), kept[s.ID]) {
				rt.Fatalf("serial %d came back changed", s.Serial)
			}
		}
	})
}

// Content is encrypted, so it is the sealed rows that must not be found again.
func TestPurgeLeavesNoTraceInTheFiles(t *testing.T) {
	t.Parallel()
	l, password := newLab(t), "pw-"+rand.Text()
	for serial := 1; serial <= 30; serial++ {
		objects := []string{fmt.Sprintf(`thing.a={"id":"a","n":%d}`, serial)}
		if serial <= 20 {
			objects = append(objects, fmt.Sprintf(`thing.b={"id":"b","password":%q}`, password))
		}
		l.add(epoch.Add(time.Duration(serial)*time.Minute), statetest.JSON("one", serial, objects...))
	}
	must((&audit.Auditor{Archive: l.Archive}).Refresh(t.Context()))
	rows := must(l.sql().QueryContext(t.Context(), `SELECT sealed FROM dossiers UNION ALL SELECT sealed FROM chunks WHERE id <= 21`))
	defer rows.Close()
	var traces [][]byte
	for rows.Next() {
		var sealed []byte
		bt.Must(t, rows.Scan(&sealed))
		traces = append(traces, sealed[:24])
	}
	found := func() (n int) {
		// Another process reads them: closing a file here would drop SQLite's locks.
		files := must(exec.CommandContext(t.Context(), "sh", "-c", `cat "$0"/archive.db*`, l.Archive.Dir()).Output()) //nolint:gosec // A temporary directory.
		for _, trace := range traces {
			if bytes.Contains(files, trace) {
				n++
			}
		}
		return n
	}
	dossier := func() string {
		return string(must(l.Archive.Dossier(t.Context(), l.Histories(prod.Name)[0].State)).Body)
	}
	bt.Equal(t, "traces before", found(), 22)
	bt.Equal(t, "in the dossier before", strings.Contains(dossier(), password), true)

	plan := must(retention.Holding(t.Context(), l.Archive, timeline.New(l.Archive, nil), password))
	bt.Equal(t, "holders", len(plan.Snapshots()), 20)
	l.purge(plan)
	bt.Equal(t, "traces", found(), 0)
	bt.Equal(t, "in the dossier", strings.Contains(dossier(), password), false)
}

func TestNeitherAPollNorAPullBringsThemBack(t *testing.T) {
	t.Parallel()
	bucket, identity := bt.NewVersionedBucket(t), must(age.GenerateHybridIdentity())
	m := must(mirror.Open(t.Context(), config.Mirror{URL: t.TempDir(), Recipients: []string{identity.Recipient().String()}}))
	exchange := func(into lab) {
		runner := newLab(t)
		runner.Once(bucket.Backend(""))
		must(m.Push(t.Context(), runner.Archive))
		must((&mirror.Puller{Mirror: m, Identities: []age.Identity{identity}, Archive: into.Archive, Recorder: into.Recorder, MaxSize: 1 << 20}).Pull(t.Context()))
	}
	for serial := 1; serial <= 4; serial++ {
		bucket.Put(key, bt.State(serial))
	}
	watcher, puller := newLab(t), newLab(t)
	watcher.Once(bucket.Backend(""))
	exchange(puller)
	for _, l := range []lab{watcher, puller} {
		l.purgeSerials(bucket.Name(key), 2, 4)
		l.Once(bucket.Backend(""))
		exchange(l)
		l.WantStory(bucket.Name(key), "1 3")
	}
	removed := puller.Histories(bucket.Name(key))[0].Entries[1]
	bt.Equal(t, "packs that hold one", len(must(puller.Archive.PacksHolding(t.Context(), []*snapshot.Snapshot{removed}))), 3)

	bucket.Put(key, bt.State(5))
	watcher.Once(bucket.Backend(""))
	watcher.WantStory(bucket.Name(key), "1 3 5")
}

func TestOnlyTheKeyCanRemove(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.add(epoch, bt.State(1))
	l.add(epoch.Add(time.Minute), bt.State(2))
	l.purgeSerials(prod.Name, 1)
	must(l.sql().ExecContext(t.Context(), `UPDATE snapshots SET (removed, warrant) = (SELECT removed, warrant FROM snapshots WHERE serial = 1)`))
	bt.Equal(t, "damage", strings.Count(l.damage(), "neither prune nor purge"), 1)
}

func TestPurgeErasesWhatArrivesDuringTheReview(t *testing.T) {
	t.Parallel()
	l, password := newLab(t), "pw-"+rand.Text()
	leak := func(serial int) []byte {
		return statetest.JSON("one", serial, fmt.Sprintf(`thing.b={"id":"b","password":%q}`, password))
	}
	l.add(epoch, statetest.JSON("one", 1))
	l.add(epoch.Add(time.Minute), leak(2))
	purger := retention.Purger{Auditor: &audit.Auditor{Archive: l.Archive}, Secret: password}
	purged := must(purger.Purge(t.Context(), func(plan retention.Plan) error {
		l.add(epoch.Add(2*time.Minute), leak(3))
		must(l.Store(imported("other", epoch, leak(4))))
		if _, stale, err := plan.Apply(t.Context(), purger.Auditor, snapshot.Event{Action: snapshot.Purge}); err != nil || len(stale) != 1 {
			t.Errorf("applying a stale plan: %v", err)
		}
		return nil
	}))
	bt.Equal(t, "erased", len(purged.Plan.Snapshots()), 3)
	bt.Equal(t, "holders", len(must(retention.Holding(t.Context(), l.Archive, timeline.New(l.Archive, nil), password))), 0)
	bt.Equal(t, "damage", l.damage(), "")
}

func imported(name string, written time.Time, data []byte) snapshot.Version {
	return snapshot.Version{
		Location: backend.Location{Name: name}, Position: snapshot.Position{Written: written}, Seen: written, Via: snapshot.ViaImport,
		Document: tfstate.Parse(data, nil), SHA256: sha256.Sum256(data),
	}
}

func (l lab) pruner() (*retention.Pruner, retention.Plan) {
	pruner := &retention.Pruner{Auditor: &audit.Auditor{Archive: l.Archive}, Policy: config.Retention{Last: 1}}
	must(pruner.Auditor.Refresh(l.t.Context()))
	return pruner, must(pruner.Plan(l.t.Context(), must(l.Archive.States(l.t.Context()))))
}

func TestPrunePlansAgainForAStateThatMovedOn(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.add(epoch, bt.State(1))
	l.add(epoch.Add(time.Minute), bt.State(2))
	pruner, plan := l.pruner()
	l.add(epoch.Add(2*time.Minute), bt.State(3))
	must(pruner.Prune(t.Context(), plan))
	l.WantStory(prod.Name, "3")
}

func TestALateAccountOfAPrunedSnapshotStaysOut(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	receive := func(from snapshot.Origin, minute, serial int) {
		bt.Must(t, l.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
			_, err := tx.Receive(from, imported("pg://prod", epoch.Add(time.Duration(minute)*time.Minute), bt.State(serial)), int64(serial))
			return err
		}))
	}
	receive("a/1", 1, 1)
	receive("a/1", 5, 2)
	pruner, plan := l.pruner()
	must(pruner.Prune(t.Context(), plan))
	receive("b/2", 0, 1)
	receive("c/3", 3, 1)
	l.WantStory("pg://prod", "2")
	receive("d/4", 9, 1) // a rollback, which is news
	l.WantStory("pg://prod", "2 1")
}

func TestEvidenceKeepsTheResultOfItsRun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	bt.Must(t, l.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
		return tx.PutLock(prod, snapshot.Lock{
			Lock: backend.Lock{Kind: backend.ObjectLock, Key: "k", Acquired: epoch}, Status: snapshot.LockReleased, Until: epoch.Add(10 * time.Minute),
		})
	}))
	leak := fmt.Sprintf(`output.token={"value":%q,"type":"string"}`, "ghp_"+(rand.Text() + rand.Text())[:36])
	for serial, minute := range []int{1, 2, 3, 20} {
		l.add(epoch.Add(time.Duration(minute)*time.Minute), statetest.JSON("one", serial+1, leak))
	}
	_, plan := l.pruner()
	var serials []int64
	for _, s := range plan.Snapshots() {
		serials = append(serials, s.Serial)
	}
	bt.Equal(t, "pruned", serials, []int64{2})
}
