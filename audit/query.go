package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Query chooses findings. The zero value chooses all.
type Query struct {
	State    backend.Location // only those of this state
	ID       string
	Rules    []Rule
	OnlyOpen bool
	AtLeast  Severity
	// Brief fills in only the id, rule, severity and status, and for a state's
	// findings the location. It is much quicker for thousands.
	Brief bool
}

// Findings returns the findings as of the last Refresh, most urgent first.
func (a *Auditor) Findings(ctx context.Context, q Query) ([]Finding, error) {
	accepted, err := a.acceptances(ctx)
	if err != nil {
		return nil, err
	}
	filter := snapshot.FindingFilter{OnlyOpen: q.OnlyOpen, MinSeverity: int(q.AtLeast), Brief: q.Brief && len(a.Ignores) == 0, ID: q.ID}
	for _, rule := range q.Rules {
		filter.Rules = append(filter.Rules, string(rule))
	}
	if q.State.Name != "" {
		filter.Subject = snapshot.Subject{Kind: snapshot.StateSubject, Location: q.State}
	}
	findings, err := a.stored(ctx, filter)
	if err != nil {
		return nil, err
	}
	for i := range findings {
		f := &findings[i]
		if filter.Brief && accepted[f.ID] != nil { // Only its body says whether that has lapsed.
			whole, err := a.stored(ctx, snapshot.FindingFilter{ID: f.ID})
			if err != nil {
				return nil, err
			} else if len(whole) > 0 {
				f.Renewed = whole[0].Renewed
			}
		}
		for _, id := range []string{f.Secret, f.ID} {
			if accepted[id] != nil && f.Status == Open && accepted[id].At.After(f.Renewed) {
				f.Status, f.Acceptance = Accepted, accepted[id]
			}
		}
	}
	if err == nil && len(a.Ignores) > 0 {
		err = a.ignore(ctx, findings)
	}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return q.OnlyOpen && f.Status != Open })
	Sort(findings)
	return findings, err
}

func (a *Auditor) stored(ctx context.Context, filter snapshot.FindingFilter) ([]Finding, error) {
	rows, err := a.Archive.Findings(ctx, filter)
	findings := make([]Finding, len(rows))
	for i, row := range rows {
		findings[i] = Finding{ID: row.ID, Rule: Rule(row.Rule), Severity: Severity(row.Severity), Status: Resolved, Location: row.Name, Store: row.Store, Secret: row.Secret}
		if row.Open {
			findings[i].Status = Open
		}
		if !filter.Brief && err == nil {
			findings[i].Store = ""
			err = json.Unmarshal(row.Body, &findings[i])
		}
	}
	return findings, err
}

// acceptances returns those in force, by the id of a finding or a secret.
func (a *Auditor) acceptances(ctx context.Context) (map[string]*Acceptance, error) {
	events, err := a.Archive.Acceptances(ctx)
	accepted := map[string]*Acceptance{}
	for _, e := range events {
		accepted[e.Finding] = &Acceptance{Who: e.Who, Reason: e.Detail, At: e.At.UTC(), Expires: e.Expires}
		if !e.Expires.IsZero() && e.Expires.Before(time.Now()) {
			delete(accepted, e.Finding)
		}
	}
	return accepted, err
}

// Accept records a decision to live with a finding, or with every finding about
// a secret, and returns those. A zero expiry is for good.
func (a *Auditor) Accept(ctx context.Context, id, reason string, expires time.Time) ([]Finding, error) {
	findings, err := a.Findings(ctx, Query{})
	if err != nil {
		return nil, err
	}
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return id == "" || f.ID != id && f.Secret != id })
	switch {
	case len(findings) == 0:
		return nil, fmt.Errorf("there is no finding %q; `tfblackbox audit` lists them with their ids", id)
	case strings.TrimSpace(reason) == "":
		return nil, errors.New("give a reason with --reason")
	case !expires.IsZero() && expires.Before(time.Now()):
		return nil, errors.New("the expiry has passed already")
	}
	if err := a.CheckReason(ctx, reason); err != nil {
		return nil, err
	}
	return findings, a.Archive.Log(ctx, snapshot.Event{Action: snapshot.Accept, Finding: id, Detail: reason, Expires: expires.UTC()})
}

// Evidence returns the snapshots that unresolved findings rest on, and those
// that join two histories.
func (a *Auditor) Evidence(ctx context.Context) (map[snapshot.ID]bool, error) {
	findings, err := a.Findings(ctx, Query{})
	ids := map[snapshot.ID]bool{}
	for _, f := range findings {
		if e := f.Evidence; f.Status != Resolved {
			ids[e.Snapshot], ids[e.LastGood], ids[e.Origin] = true, true, true
		}
	}
	delete(ids, 0)
	return ids, err
}

// Continued returns h together with the history of wherever it was migrated from.
func (a *Auditor) Continued(ctx context.Context, h *snapshot.History) (*snapshot.History, error) {
	whole := *h
	var err error
	whole.Snapshots, err = a.ancestry(ctx, h, h.Snapshots, map[snapshot.ID]bool{})
	return &whole, err
}

// ancestry returns snapshots, which start h, with what they came of put in.
func (a *Auditor) ancestry(ctx context.Context, h *snapshot.History, snapshots []*snapshot.Snapshot, taken map[snapshot.ID]bool) (line []*snapshot.Snapshot, err error) {
	findings, err := a.Findings(ctx, Query{State: h.State.Location, Rules: []Rule{StateMigrated, LineageChanged}})
	origins := map[snapshot.ID]snapshot.ID{}
	for _, f := range findings {
		if f.Rule == StateMigrated && f.Evidence.Origin != 0 {
			origins[f.Evidence.Snapshot] = f.Evidence.Origin
		}
	}
	for _, f := range findings {
		if f.Rule == LineageChanged { // What overwrote a state is no part of its past.
			delete(origins, f.Evidence.Snapshot)
		}
	}
	snapshots = slices.DeleteFunc(slices.Clone(snapshots), func(s *snapshot.Snapshot) bool { return taken[s.ID] })
	for _, s := range snapshots {
		taken[s.ID] = true
	}
	for _, s := range snapshots {
		if origin := origins[s.ID]; origin != 0 && err == nil {
			var before []*snapshot.Snapshot
			before, err = a.upTo(ctx, origin, taken)
			if n := len(line); len(before) > 0 && n > 0 && line[n-1].Size == 0 {
				line = line[:n-1] // It was emptied only as its content left for there.
			}
			line = append(line, before...)
		}
		line = append(line, s)
	}
	return line, err
}

func (a *Auditor) upTo(ctx context.Context, id snapshot.ID, taken map[snapshot.ID]bool) ([]*snapshot.Snapshot, error) {
	h, s, err := a.Archive.Find(ctx, id.String())
	if s == nil {
		return nil, err
	}
	return a.ancestry(ctx, h, h.Snapshots[:slices.Index(h.Snapshots, s)+1], taken)
}
