package web

import (
	"net/http"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

const matchesPerPage = 50

type searchPage struct {
	Asked   bool
	Matches []timeline.Match
	Skipped []timeline.Skipped
	Pager   pager
}

func (s *server) search(r *http.Request) (view, error) {
	text, t := strings.TrimSpace(r.FormValue("q")), s.timeline()
	p := &searchPage{Asked: text != ""}
	v := view{Template: "search.html", Title: "Search", Data: p}
	if !p.Asked {
		return v, nil
	}
	states, err := s.archive.States(r.Context())
	if err != nil {
		return view{}, err
	}
	matches, err := t.Search(r.Context(), states, text)
	if len(matches) > 0 { // Text that matches nothing may be a secret.
		v.Query = text
	}
	p.Matches, p.Pager = paged(r, matches, matchesPerPage)
	p.Skipped = t.Skipped()
	return v, err
}
