package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// history returns that of the state that r names, with what it was migrated
// from. Links give the exact location; a person may type any part of the name.
func (s *server) history(r *http.Request) (*snapshot.History, error) {
	ctx := r.Context()
	h, err := s.archive.HistoryAt(ctx, backend.Location{Store: r.FormValue("store"), Name: r.FormValue("name")})
	if err == nil && len(h.Snapshots) == 0 {
		h, err = s.match(ctx, r.FormValue("name"))
	}
	if err != nil {
		return nil, err
	}
	return s.Auditor.Continued(ctx, h)
}

func (s *server) match(ctx context.Context, text string) (*snapshot.History, error) {
	states, err := s.archive.States(ctx)
	if err != nil {
		return nil, err
	}
	state, err := snapshot.Match(states, text)
	if err != nil {
		return nil, notFound(err)
	}
	return s.archive.History(ctx, state)
}

// revision resolves a REV as the command line does. One that names no state is
// of sibling's, which may be nil.
func (s *server) revision(ctx context.Context, text string, sibling *snapshot.History) (*snapshot.History, *snapshot.Snapshot, error) {
	h, found, err := s.Auditor.Revision(ctx, text, func(state string) (*snapshot.History, error) {
		switch {
		case state != "":
			return s.match(ctx, state)
		case sibling == nil:
			return nil, notFound(fmt.Errorf("%q names no state; give a snapshot's id, or STATE@SERIAL", text))
		default:
			return sibling, nil
		}
	})
	if h != nil {
		err = unanswerable(err)
	}
	return h, found, err
}
