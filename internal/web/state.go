package web

import (
	"net/http"
	"slices"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/page"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	runsPerPage   = 25
	urgentPerPage = 3
)

type statePage struct {
	State    snapshot.State
	Last     *snapshot.Snapshot // which may be a deletion
	Whole    *snapshot.Snapshot // the last that has resources to show, if any
	Chart    *page.Chart
	Urgent   []audit.Finding
	Findings int
	Runs     []timeline.Logged
	Marks    map[snapshot.ID][]audit.Finding
	Pager    pager
}

func (s *server) state(r *http.Request) (view, error) {
	h, err := s.history(r)
	if err != nil {
		return view{}, err
	}
	findings, err := s.Auditor.Findings(r.Context(), audit.Query{State: h.State.Location})
	if err != nil {
		return view{}, err
	}
	runs := h.Runs()
	p := statePage{
		State: h.State, Last: h.Snapshots[len(h.Snapshots)-1], Chart: page.NewChart(h, runs, findings),
		Findings: len(findings), Marks: audit.BySnapshot(findings), Pager: newPager(r, len(runs), runsPerPage),
	}
	for _, snap := range h.Snapshots {
		if snap.Format.Whole() {
			p.Whole = snap
		}
	}
	p.Urgent = slices.DeleteFunc(findings[:min(len(findings), urgentPerPage)], func(f audit.Finding) bool { return !f.Fails(audit.Medium) })
	p.Runs, err = s.timeline().Log(r.Context(), h, timeline.Selection{Skip: p.Pager.From, Limit: runsPerPage})
	return view{Template: "state.html", Section: "states", Title: h.State.Name, Data: p}, err
}
