package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// A bucket is written to while we read its current version now and then, and
// fetch any part of its listing, all on a clock that ticks in seconds.
func TestOrderDoesNotDependOnArrival(t *testing.T) {
	l, round := newLab(t), 0
	rapid.Check(t, func(rt *rapid.T) {
		round++
		location := backend.Location{Name: fmt.Sprintf("s3://bucket/%d/", round)}
		var listing []backend.Version
		read := func(i int) snapshot.Version {
			v := l.version(state(100-i), 0) // The serial is no help.
			v.Location, v.ID, v.Written = location, listing[i].ID, listing[i].Modified
			return v
		}
		fetch := func(skip func() bool) {
			for _, m := range must(l.Arrange(t.Context(), location, listing)) {
				if !skip() {
					v := read(slices.Index(listing, m.Version))
					v.Listed, v.Position = true, m.Position
					l.add(v)
				}
			}
		}
		now := epoch
		for i := range rapid.IntRange(1, 8).Draw(rt, "writes") {
			if rapid.IntRange(0, 3).Draw(rt, "tick") == 0 {
				now = now.Add(time.Second)
			}
			listing = append(listing, backend.Version{ID: fmt.Sprint("v", i), Modified: now})
			if rapid.Bool().Draw(rt, "poll") {
				l.add(read(i))
			}
			if rapid.Bool().Draw(rt, "sweep") {
				fetch(func() bool { return rapid.Bool().Draw(rt, "fails") })
			}
		}
		fetch(func() bool { return false })

		h := must(l.History(t.Context(), must(snapshot.Match(must(l.States(t.Context())), location.Name))))
		if !slices.EqualFunc(h.Snapshots, listing, func(s *snapshot.Snapshot, v backend.Version) bool {
			return s.Version == v.ID && s.Written.Equal(v.Modified)
		}) {
			rt.Fatalf("got %v", h.Snapshots)
		}
	})
}

func TestPlacement(t *testing.T) {
	type read struct {
		serial, second int
		adjust         func(*snapshot.Version)
	}
	backup := func(v *snapshot.Version) { v.Via = snapshot.ViaBackup }
	late := func(v *snapshot.Version) { v.Seen = v.Seen.Add(-time.Minute) }
	future := func(v *snapshot.Version) { v.Seen = v.Seen.Add(time.Hour) }
	id := func(id string) func(*snapshot.Version) { return func(v *snapshot.Version) { v.ID = id } }
	for name, tt := range map[string]struct {
		reads []read
		want  []int64
	}{
		"unchanged content":            {[]read{{1, 1, nil}, {1, 2, nil}}, []int64{1}},
		"content that returns":         {[]read{{1, 1, nil}, {2, 2, nil}, {1, 3, nil}}, []int64{1, 2, 1}},
		"an old file moved into place": {[]read{{2, 5, nil}, {1, 0, nil}}, []int64{2, 1}},
		"backups in a copied tree":     {[]read{{5, 0, nil}, {2, 9, backup}, {4, 8, backup}, {1, 7, backup}}, []int64{1, 2, 4, 5}},
		"a backup of what we have":     {[]read{{1, 1, nil}, {2, 2, nil}, {1, 2, backup}}, []int64{1, 2}},
		"a backup that fills a gap":    {[]read{{1, 1, nil}, {3, 3, nil}, {2, 3, backup}}, []int64{1, 2, 3}},
		"a slower process":             {[]read{{2, 2, nil}, {1, 1, late}}, []int64{1, 2}},
		"a clock set back":             {[]read{{1, 9, future}, {2, 1, nil}}, []int64{1, 2}},
		"the newest version erased":    {[]read{{1, 1, id("a")}, {2, 2, id("b")}, {1, 1, id("a")}, {1, 1, id("a")}}, []int64{1, 2, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			for _, r := range tt.reads {
				v := l.version(state(r.serial), r.second)
				if r.adjust != nil {
					r.adjust(&v)
				}
				l.add(v)
			}
			if got := l.serials(); !slices.Equal(got, tt.want) {
				t.Errorf("got %v, want %v", got, tt.want)
			}
		})
	}
}

// story has an apply of serials 2 to 6 with a gap, a write in a clock tick that
// two locks share, a reused serial and a deletion.
func story(t *testing.T) lab {
	l := newLab(t)
	for _, serial := range []int{1, 2, 3, 6} {
		l.add(l.version(state(serial), serial*10))
	}
	l.add(l.version(state(7, "a"), 70), l.version(state(7, "b"), 80))
	l.add(snapshot.Version{Location: prod, Position: snapshot.Position{Written: epoch.Add(90 * time.Second)}, Seen: time.Now()})
	l.write(func(tx *snapshot.Tx) (err error) {
		for _, lock := range []struct {
			who, operation string
			from, until    time.Duration
		}{{"ci", tfstate.OperationApply, 15, 60}, {"reader", tfstate.OperationPlan, 60, 61}, {"x", "state-mv", 65, 70}, {"y", "state-rm", 70, 75}} {
			must(0, tx.PutLock(prod, snapshot.Lock{
				Lock:  backend.Lock{LockInfo: tfstate.LockInfo{Who: lock.who, Operation: lock.operation}, Key: lock.who, Acquired: epoch.Add(lock.from * time.Second)},
				Until: epoch.Add(lock.until * time.Second), Status: snapshot.LockReleased,
			}))
		}
		return nil
	})
	return l
}

func TestRunsAndGaps(t *testing.T) {
	l := story(t)
	var got []string
	for _, run := range l.history().Runs() {
		text := fmt.Sprintf("%d×%s", len(run), run.Result().Format)
		if lock := run.Result().Lock; lock != nil {
			text += " by " + lock.Who
		}
		got = append(got, text)
	}
	if want := []string{"1×v4", "3×v4 by ci", "1×v4", "1×v4", "1×deleted"}; !slices.Equal(got, want) {
		t.Errorf("got runs %q", got)
	}
	if gaps := l.history().Gaps(); len(gaps) != 1 || gaps[0].First != 4 || gaps[0].Last != 5 {
		t.Errorf("got gaps %+v", gaps)
	}
	if o := must(l.Overviews(t.Context()))[0]; !o.Deleted || o.Snapshots != 6 || o.Latest.Serial != 7 {
		t.Errorf("got overview %+v", o)
	}
}

func TestRevisions(t *testing.T) {
	h := story(t).history()
	for typed, want := range map[string]any{
		"prod": 5, "prod@latest": 5, "prod@~1": 5, "prod@~2": 4, "prod@~3": 3, "prod@~4": 0, "job@2/prod@3": 2,
		"@2026-03-01T10:00:30Z": 2, "@2026-03-01T11:01+01:00": 3,
		"@~5": "too far back", "@7": "had serial 7 2 times", "@4": "not recorded; the nearest",
		"@2026-02-01": "starts later", "@2026-04-01": "did not exist then", "@2026-13-01": "not a time",
	} {
		got, err := h.Select(snapshot.ParseRevision(typed).Selector)
		if i, ok := want.(int); ok && got != h.Snapshots[i] || !ok && !strings.Contains(fmt.Sprint(err), fmt.Sprint(want)) {
			t.Errorf("%s: got %v, %v", typed, got, err)
		}
	}
}
