package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
)

const findingsPerPage = 25

type findingsPage struct {
	Filter, Status string
	Rule           audit.Rule
	AtLeast        audit.Severity
	Rules          []audit.Description
	Severities     []audit.Severity
	Statuses       []string
	Findings       []audit.Finding
	Pager          pager
}

func (s *server) findings(r *http.Request) (view, error) {
	p := findingsPage{
		Filter: strings.TrimSpace(r.FormValue("q")), Status: cmp.Or(r.FormValue("status"), string(audit.Open)), Rule: audit.Rule(r.FormValue("rule")),
		Rules: audit.Rules, Severities: []audit.Severity{audit.Critical, audit.High, audit.Medium, audit.Low, audit.Info},
		Statuses: []string{string(audit.Open), string(audit.Accepted), string(audit.Resolved), "any"},
	}
	if err := p.AtLeast.UnmarshalText([]byte(cmp.Or(r.FormValue("severity"), "low"))); err != nil {
		return view{}, unanswerable(err)
	}
	// A fleet has thousands, and only a filter needs more of each than its rank.
	query := audit.Query{AtLeast: p.AtLeast, OnlyOpen: p.Status == string(audit.Open), Brief: p.Filter == ""}
	if p.Rule != "" {
		query.Rules = []audit.Rule{p.Rule}
	}
	findings, err := s.Auditor.Findings(r.Context(), query)
	p.Findings, p.Pager = paged(r, slices.DeleteFunc(findings, func(f audit.Finding) bool {
		return p.Status != "any" && string(f.Status) != p.Status || !strings.Contains(f.Location, p.Filter)
	}), findingsPerPage)
	for i := 0; i < len(p.Findings) && err == nil; i++ {
		var whole []audit.Finding
		if whole, err = s.Auditor.Findings(r.Context(), audit.Query{ID: p.Findings[i].ID}); len(whole) > 0 {
			p.Findings[i] = whole[0]
		}
	}
	return view{Template: "findings.html", Section: "findings", Title: "Findings", Data: p}, err
}

type findingPage struct {
	audit.Finding

	State   *backend.Location // if it is about one
	Stories []audit.Story
}

func (s *server) finding(r *http.Request) (view, error) {
	ctx := r.Context()
	findings, err := s.Auditor.Findings(ctx, audit.Query{ID: cmp.Or(r.FormValue("id"), "none")})
	if err != nil {
		return view{}, err
	} else if len(findings) == 0 {
		return view{}, notFound(errors.New("there is no such finding; one that later versions disproved is withdrawn"))
	}
	p := findingPage{Finding: findings[0]}
	h, err := s.archive.HistoryAt(ctx, backend.Location{Store: p.Store, Name: p.Location})
	if err == nil && len(h.Snapshots) > 0 {
		p.State = &h.State.Location
	}
	if err == nil && p.Secret != "" {
		p.Stories, err = s.Auditor.Stories(ctx, p.Secret)
	}
	return view{Template: "finding.html", Section: "findings", Title: string(p.Rule), Data: p}, err
}
