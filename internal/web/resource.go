package web

import (
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	eventsPerPage = 50
	maxBlamed     = 10 // instances of a resource or a module
)

type resourcePage struct {
	State      snapshot.State
	Address    string
	AsOf       *snapshot.Snapshot // nil for now
	Blames     []timeline.Blame
	MoreBlames int
	Events     []timeline.Event
	Skipped    []timeline.Skipped
	Pager      pager
}

func (s *server) resource(r *http.Request) (view, error) {
	ctx, t := r.Context(), s.timeline()
	h, err := s.history(r)
	if err != nil {
		return view{}, err
	}
	target, err := tfstate.ParseTarget(r.FormValue("address"))
	if err != nil {
		return view{}, unanswerable(err)
	}
	p := resourcePage{State: h.State, Address: string(target)}
	if i := slices.IndexFunc(h.Snapshots, func(s *snapshot.Snapshot) bool { return s.ID.String() == r.FormValue("rev") }); i >= 0 && i < len(h.Snapshots)-1 {
		p.AsOf, h.Snapshots = h.Snapshots[i], h.Snapshots[:i+1]
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		p.Blames, err = s.timeline().Blame(ctx, h, target, false)
		return err
	})
	group.Go(func() (err error) {
		p.Events, err = t.Events(ctx, h, target)
		return err
	})
	if err := group.Wait(); err != nil {
		return view{}, unanswerable(err)
	}
	p.Blames, p.MoreBlames, p.Skipped = p.Blames[:min(len(p.Blames), maxBlamed)], max(len(p.Blames)-maxBlamed, 0), t.Skipped()
	p.Events, p.Pager = paged(r, p.Events, eventsPerPage)
	causes := s.Auditor.Causes(ctx, h)
	for i := range p.Events {
		causes.Explain(p.Events[i].Snapshot, &p.Events[i].Entry)
	}
	return view{Template: "resource.html", Section: "states", Title: p.Address, Data: p}, causes.Err()
}
