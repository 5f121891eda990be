package web

import (
	"net/http"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const locksPerPage = 50

type locksPage struct {
	Locks    []snapshot.StateLock // those that stand come first
	Findings map[string]*audit.Finding
	Pager    pager
}

func (s *server) locks(r *http.Request) (view, error) {
	locks, total, err := s.archive.AllLocks(r.Context(), start(r, locksPerPage), locksPerPage)
	if err != nil {
		return view{}, err
	}
	p := locksPage{Locks: locks, Findings: map[string]*audit.Finding{}, Pager: newPager(r, total, locksPerPage)}
	findings, err := s.Auditor.Findings(r.Context(), audit.Query{OnlyOpen: true, Rules: []audit.Rule{audit.LockStale, audit.LockMalformed, audit.LockBroken}})
	for i, f := range findings {
		p.Findings[f.Location+f.Evidence.Lock] = &findings[i]
	}
	return view{Template: "locks.html", Section: "locks", Title: "Locks", Data: p}, err
}
