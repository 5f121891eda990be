package web

import (
	"net/http"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	changesPerPage = 50
	unfolded       = 12 // more added or removed objects than this start out folded
)

type comparePage struct {
	From, To *snapshot.Snapshot // From is nil at the start of a history
	Findings []audit.Finding    // those that To is at fault for
	Problem  string             // why there is no Report
	Report   *diff.Report
	Folded   bool
	Pager    pager
}

// compare shows two revisions. Without "from", it is the run that wrote "to".
func (s *server) compare(r *http.Request) (view, error) {
	ctx := r.Context()
	h, to, err := s.revision(ctx, strings.TrimSpace(r.FormValue("to")), nil)
	if err != nil {
		return view{}, err
	}
	findings, err := s.Auditor.Findings(ctx, audit.Query{State: h.State.Location})
	if err != nil {
		return view{}, err
	}
	p := comparePage{To: to, Findings: audit.BySnapshot(findings)[to.ID]}
	whole, err := s.Auditor.Continued(ctx, h)
	if err != nil {
		return view{}, err
	}
	if whole.ByID(to.ID) != to {
		whole = h
	}
	other := whole
	if p.From = timeline.Before(whole, to); strings.TrimSpace(r.FormValue("from")) != "" {
		if other, p.From, err = s.revision(ctx, strings.TrimSpace(r.FormValue("from")), h); err != nil {
			return view{}, err
		}
	}
	v := view{Template: "compare.html", Section: "states", Title: "Changes to " + h.State.Name, Data: &p}
	states, err := s.timeline().States(ctx, p.From, to)
	if err != nil {
		p.Problem = err.Error() // A corrupt version still has its finding to show.
		return v, ctx.Err()
	}
	known, err := s.timeline().Mask(ctx, whole, other)
	if err != nil {
		return view{}, err
	}
	known.HasRecalled(states[0])
	known.HasRecalled(states[1])
	p.Report = diff.Compare(states[0], states[1], diff.Options{Known: known, Skip: start(r, changesPerPage), Limit: changesPerPage})
	c := p.Report.Counts
	p.Pager, p.Folded = newPager(r, c.Added+c.Changed+c.Replaced+c.Removed+c.Moved, changesPerPage), c.Added+c.Removed > unfolded
	return v, s.Auditor.ExplainRun(ctx, whole, p.From, to, p.Report)
}
