package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	statesPerPage = 50
	activeDays    = 28
)

type overviewPage struct {
	Filter    string
	Recorded  int
	Tally     audit.Tally
	Elsewhere int // urgent findings that are about no state
	States    []*stateRow
	Pager     pager
}

type stateRow struct {
	*snapshot.Overview

	Worst  *audit.Finding
	Others int // open findings besides it

	// These are filled in only for the rows of one page.
	Last     *snapshot.Snapshot
	Runs     int    // in the last activeDays
	Activity string // an SVG path, with a bar for each day
	Lock     *snapshot.Lock
	Coverage audit.Coverage
}

// Short is the end of the state's name, which tells it from its neighbours.
func (row *stateRow) Short() string { return strings.TrimPrefix(row.Latest.State.Name, row.Home()) }

// Home is the rest of the name.
func (row *stateRow) Home() string {
	name := row.Latest.State.Name
	parts := strings.SplitAfter(strings.TrimSuffix(name, "/terraform.tfstate"), "/")
	keep := len(parts) - 2
	if strings.HasPrefix(name, "s3://") {
		keep = max(keep, 3) // the bucket
	}
	return strings.Join(parts[:min(max(keep, 0), len(parts)-1)], "")
}

// trouble ranks a row. A low finding, which nearly every state has, is none.
func (row *stateRow) trouble() audit.Severity {
	if row.Worst == nil {
		return audit.Low
	}
	return row.Worst.Severity
}

func (s *server) overview(r *http.Request) (view, error) {
	ctx := r.Context()
	overviews, err := s.archive.Overviews(ctx)
	if err != nil {
		return view{}, err
	}
	findings, err := s.Auditor.Findings(ctx, audit.Query{OnlyOpen: true, AtLeast: audit.Low, Brief: true})
	if err != nil {
		return view{}, err
	}
	p := overviewPage{Filter: strings.TrimSpace(r.FormValue("q")), Recorded: len(overviews), Tally: audit.Count(findings)}
	rows, byName := make([]*stateRow, 0, len(overviews)), make(map[[2]string]*stateRow, len(overviews))
	for i := range overviews {
		row, state := &stateRow{Overview: &overviews[i]}, overviews[i].Latest.State
		if byName[[2]string{state.Store, state.Name}] = row; strings.Contains(strings.ToLower(state.Name), strings.ToLower(p.Filter)) {
			rows = append(rows, row)
		}
	}
	for i, f := range findings { // most urgent first
		switch row := byName[[2]string{f.Store, f.Location}]; {
		case row == nil && f.Severity >= audit.High:
			p.Elsewhere++
		case row == nil:
		case row.Worst == nil:
			row.Worst = &findings[i]
		default:
			row.Others++
		}
	}
	slices.SortStableFunc(rows, func(a, b *stateRow) int {
		return cmp.Or(cmp.Compare(b.trouble(), a.trouble()), b.Latest.Written.Compare(a.Latest.Written))
	})
	p.States, p.Pager = paged(r, rows, statesPerPage)
	return view{Template: "overview.html", Section: "states", Title: "States", Data: p}, s.fill(ctx, p.States)
}

func (s *server) fill(ctx context.Context, rows []*stateRow) error {
	sources, err := s.archive.Sources(ctx)
	if err != nil {
		return err
	}
	const day = 24 * time.Hour
	since := time.Now().Truncate(day).Add(-(activeDays - 1) * day)
	for _, row := range rows {
		h, err := s.archive.HistorySince(ctx, row.Latest.State, times.Earliest(since, row.Latest.Written))
		if err != nil {
			return err
		}
		var perDay [activeDays]int
		row.Last, row.Coverage = &row.Latest, audit.CoverageOf(row.Latest.State.Location, sources)
		for _, run := range h.Runs() {
			if row.Last = run.Result(); !row.Last.Written.Before(since) {
				perDay[min(int(row.Last.Written.Sub(since)/day), activeDays-1)]++
				row.Runs++
			}
		}
		for i, runs := range perDay {
			row.Activity += fmt.Sprintf("M%d 16v-%d", 3*i+1, 1+(15*runs+max(slices.Max(perDay[:]), 3)-1)/max(slices.Max(perDay[:]), 3))
		}
		if i := slices.IndexFunc(h.Locks, func(l snapshot.Lock) bool { return l.Status == snapshot.LockHeld }); i >= 0 {
			row.Lock = &h.Locks[i]
		}
	}
	return nil
}
