package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Pruner applies a policy.
type Pruner struct {
	Auditor *audit.Auditor // with its findings up to date
	Policy  config.Retention
	Now     time.Time
	Pushed  *snapshot.Cursor // if set, what a mirror is yet to get stays
}

// Plan returns what the policy does not keep of some states.
func (p *Pruner) Plan(ctx context.Context, states []snapshot.State) (Plan, error) {
	evidence, err := p.Auditor.Evidence(ctx)
	if err != nil || p.Policy == (config.Retention{}) {
		return nil, err
	}
	return plan(ctx, p.Auditor.Archive, states, func(h *snapshot.History) ([]*snapshot.Snapshot, error) {
		dossier, err := timeline.New(p.Auditor.Archive, nil).StoredDossier(ctx, h.State)
		kept := map[snapshot.ID]bool{}
		p.keep(h.Snapshots, kept)
		// What was pulled may be forged, so it must not crowd out what we read ourselves.
		p.keep(slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool { return s.Origin != "" }), kept)
		for _, held := range dossier.Secrets { // An unmarked secret is a finding until it is accepted.
			kept[held.Since] = kept[held.Since] || held.Unmarked
		}
		stays := func(s *snapshot.Snapshot) bool {
			return kept[s.ID] || evidence[s.ID] || !s.HasContent() || p.Pushed != nil && p.Pushed.Lacks(s)
		}
		for _, run := range h.Runs() { // Without its result, a step of a run would pass for one.
			kept[run.Result().ID] = slices.ContainsFunc(run, stays)
		}
		return slices.DeleteFunc(slices.Clone(h.Snapshots), stays), err
	})
}

// Prune carries out a plan, making it anew for states that have changed since.
// It returns what it removed.
func (p *Pruner) Prune(ctx context.Context, plan Plan) (Plan, error) {
	return plan.pursue(ctx, p.Auditor, snapshot.Event{Action: snapshot.Prune}, func(stale []snapshot.State) (Plan, error) { return p.Plan(ctx, stale) })
}

// series keeps the newest snapshot that counts in each of the last few periods.
type series struct {
	left   uint
	counts func(*snapshot.Snapshot) bool
	period func(*snapshot.Snapshot) string
	last   string
}

func (s *series) keeps(next *snapshot.Snapshot) bool {
	if s.left == 0 || !s.counts(next) || s.period(next) == s.last {
		return false
	}
	s.left, s.last = s.left-1, s.period(next)
	return true
}

func isResult(s *snapshot.Snapshot) bool { return s.HasContent() && !s.Intermediate }
func isGood(s *snapshot.Snapshot) bool   { return s.Restorable() && !s.Intermediate }

func itself(s *snapshot.Snapshot) string { return s.ID.String() }
func day(s *snapshot.Snapshot) string    { return s.Written.UTC().Format(time.DateOnly) }
func week(s *snapshot.Snapshot) string   { return fmt.Sprint(s.Written.UTC().ISOWeek()) }
func month(s *snapshot.Snapshot) string  { return s.Written.UTC().Format("2006-01") }

// keep adds to kept what the policy keeps of a history, with its latest snapshot
// and its last good one.
func (p *Pruner) keep(history []*snapshot.Snapshot, kept map[snapshot.ID]bool) {
	all := []series{
		{left: 1, counts: (*snapshot.Snapshot).HasContent, period: itself},
		{left: 1, counts: isGood, period: itself},
		{left: p.Policy.Last, counts: isResult, period: itself},
		{left: p.Policy.Daily, counts: isGood, period: day},
		{left: p.Policy.Weekly, counts: isGood, period: week},
		{left: p.Policy.Monthly, counts: isGood, period: month},
	}
	for _, s := range slices.Backward(history) {
		keep := p.Policy.Within > 0 && p.Now.Sub(s.Written) <= p.Policy.Within
		for i := range all {
			keep = all[i].keeps(s) || keep
		}
		kept[s.ID] = kept[s.ID] || keep
	}
}
