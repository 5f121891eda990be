package report

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/page"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Bounds that keep a report of years readable. It says what they leave out.
const (
	maxRuns  = 12  // for each state, besides those with a finding
	maxLocks = 100 // released ones
)

// Record is who did what in the report's period.
type Record struct {
	Histories []*History
	Authors   []*Author
	Actions   []snapshot.Event // newest first

	Locks      []Lock // newest first
	OlderLocks int
}

// History is one state's part of the Record.
type History struct {
	State     snapshot.State
	Latest    *snapshot.Snapshot
	Chart     *page.Chart
	Runs      []timeline.Logged
	Marks     map[snapshot.ID][]audit.Finding
	OtherRuns int

	authors map[string]*Author
	locks   []Lock
}

// Author is all the runs of one person or machine.
type Author struct {
	Who          string
	Runs, States int
	Last         time.Time
}

// Lock is one holding of a state's lock.
type Lock struct {
	snapshot.Lock

	State string
}

// AddRecord reads the histories, which only the HTML format shows.
func (r *Report) AddRecord(ctx context.Context, auditor *audit.Auditor) error {
	states, err := auditor.Archive.States(ctx)
	if err != nil {
		return err
	}
	states = slices.DeleteFunc(states, func(s snapshot.State) bool { return !r.Filter.Concerns(s.Name) })
	byState := map[string][]audit.Finding{}
	for _, f := range r.Findings {
		byState[f.Location] = append(byState[f.Location], f)
	}
	r.Record = &Record{Histories: make([]*History, len(states))}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, state := range states {
		group.Go(func() (err error) {
			r.Record.Histories[i], err = r.history(ctx, auditor, state, byState[state.Name])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	r.Record.total()
	events, err := auditor.Archive.Events(ctx)
	for _, e := range slices.Backward(events) {
		named := slices.ContainsFunc(r.Filter.States, func(name string) bool { return strings.HasSuffix(e.State, name) })
		if e.Action != snapshot.Ran && r.Filter.Contains(e.At) && (len(r.Filter.States) == 0 || e.State == "" || named) {
			if e.Origin != "" { // It is only a claim, and a pulled acceptance has no effect.
				e.Who += " (pulled from " + string(e.Origin) + ")"
			}
			r.Record.Actions = append(r.Record.Actions, e)
		}
	}
	return err
}

func (r *Report) history(ctx context.Context, auditor *audit.Auditor, state snapshot.State, findings []audit.Finding) (*History, error) {
	h, err := auditor.Archive.History(ctx, state)
	if err != nil {
		return nil, err
	}
	runs := slices.DeleteFunc(h.Runs(), func(run snapshot.Run) bool { return !r.Filter.Contains(run.Result().Written) })
	part := &History{State: state, Latest: h.Snapshots[len(h.Snapshots)-1], Marks: audit.BySnapshot(findings), authors: map[string]*Author{}}
	if len(runs) > 1 {
		part.Chart = page.NewChart(h, runs, findings)
	}
	for _, run := range runs {
		who := run.Result().Author().Who
		author := cmp.Or(part.authors[who], &Author{Who: who, States: 1})
		part.authors[who], author.Runs, author.Last = author, author.Runs+1, run.Result().Written
	}
	for _, l := range h.Locks {
		if r.Filter.Overlaps(l.Acquired, l.Until) {
			part.locks = append(part.locks, Lock{l, state.Name})
		}
	}
	chosen := timeline.Selection{Period: r.Filter.Period, Limit: maxRuns}
	if i := slices.IndexFunc(runs, func(run snapshot.Run) bool { return part.Marks[run.Result().ID] != nil }); i >= 0 {
		chosen.Limit = max(maxRuns, len(runs)-i)
	}
	log, err := timeline.New(auditor.Archive, auditor.Keys).Log(ctx, h, chosen)
	for i, run := range log {
		if i < maxRuns || part.Marks[run.Result().ID] != nil {
			part.Runs = append(part.Runs, run)
		}
	}
	part.OtherRuns = len(runs) - len(part.Runs)
	return part, err
}

// total adds up the histories, and puts those with incidents first.
func (r *Record) total() {
	authors := map[string]*Author{}
	for _, h := range r.Histories {
		r.Locks = append(r.Locks, h.locks...)
		for who, part := range h.authors {
			a := cmp.Or(authors[who], &Author{Who: who})
			if authors[who], a.Runs, a.States = a, a.Runs+part.Runs, a.States+1; part.Last.After(a.Last) {
				a.Last = part.Last
			}
		}
	}
	r.Authors = slices.SortedFunc(maps.Values(authors), func(a, b *Author) int { return cmp.Or(b.Runs-a.Runs, strings.Compare(a.Who, b.Who)) })
	slices.SortStableFunc(r.Histories, func(a, b *History) int { return min(len(b.Marks), 1) - min(len(a.Marks), 1) })
	slices.SortStableFunc(r.Locks, func(a, b Lock) int { return b.Acquired.Compare(a.Acquired) })
	released := 0
	r.Locks = slices.DeleteFunc(r.Locks, func(l Lock) bool {
		if l.Status == snapshot.LockReleased {
			released++
		}
		return l.Status == snapshot.LockReleased && released > maxLocks
	})
	r.OlderLocks = max(released-maxLocks, 0)
}
