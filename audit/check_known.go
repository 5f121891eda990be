package audit

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Known is what an archive adds to a plan. The zero value is no archive.
type Known struct {
	// Latest is the latest snapshot of the state that the plan is for, or nil.
	Latest *snapshot.Snapshot
	// Content is what that means, or nil if it cannot be read.
	Content *tfstate.State
	// Declared are the moves that were once declared or applied.
	Declared []PastMove
	// Recorded yields the states that may already manage what the plan would
	// create or import, the likeliest first. It reads one at a time.
	Recorded iter.Seq[RecordedState]
}

// PastMove is a move in any module, by addresses that are relative to it.
type PastMove struct {
	tfconfig.Moved

	Own bool // it was seen in the plan's own configuration, or one of its states
}

// RecordedState is a snapshot and what it means.
type RecordedState struct {
	*snapshot.Snapshot

	Content *tfstate.State
	// Loss is the open finding by which the plan's state has lost this content, or nil.
	Loss *Finding
}

// Check is the function Check with all that the archive knows. The plan is for
// dir, and the findings must be up to date.
func (a *Auditor) Check(ctx context.Context, name string, plan *tfplan.Plan, dir *workdir.Dir) (*Review, error) {
	p, err := a.newPass(ctx)
	if err != nil {
		return nil, err
	}
	q := &inquiry{pass: p, plan: plan, dir: dir}
	if q.overviews, err = a.Archive.Overviews(ctx); err != nil {
		return nil, err
	}
	known := Known{Recorded: q.recorded}
	if q.own = q.ownState(); q.own != nil {
		known.Latest = q.own.latest()
		known.Content = q.content(known.Latest)
	}
	plans := func(action tfplan.Action) bool {
		return slices.ContainsFunc(plan.Changes, func(c tfplan.Change) bool { return c.Action == action })
	}
	if plans(tfplan.Delete) && plans(tfplan.Create) {
		known.Declared = q.pastMoves()
	}
	review, err := Check(name, plan, known)
	return review, cmp.Or(err, p.err)
}

// inquiry looks up in the archive what bears on one plan.
type inquiry struct {
	*pass

	plan      *tfplan.Plan
	dir       *workdir.Dir
	overviews []snapshot.Overview
	own       *record // the plan's state, or nil
}

func (q *inquiry) content(s *snapshot.Snapshot) *tfstate.State {
	if !s.Format.Whole() {
		return nil
	}
	return q.reader()(s)
}

// ownState goes by the backend, and by what the plan's state holds: a relative
// path, or the directory in which we stand, is only a guess.
func (q *inquiry) ownState() *record {
	traces := q.traces()
	holders := q.holders(traces)
	exact := q.plan.Saved && q.dir.Backend.Type == "s3"
	var named, holding []*snapshot.Snapshot
	for i, o := range q.overviews {
		s := &q.overviews[i].Latest
		switch isNamed := q.dir.Holds(s.State.Location) || s.State.Name == artifact.PulledName(q.dir.Backend, q.dir.Path); {
		case isNamed && holders[s.State.String()]:
			return q.record(s.State.Location)
		case isNamed && (exact || len(traces) == 0):
			named = append(named, s)
		case holders[s.State.String()] && !o.Deleted && !s.State.Errored() && s.HasSerial() && (!q.plan.Saved || s.Lineage == q.plan.Lineage):
			holding = append(holding, s)
		}
	}
	if len(named) == 0 {
		named = holding
	}
	if len(named) != 1 {
		return nil
	}
	return q.record(named[0].State.Location)
}

// traces returns what the plan's state can be looked up by.
func (q *inquiry) traces() (traces []string) {
	if q.plan.Lineage != "" {
		return []string{timeline.LineageTrace(q.plan.Lineage)}
	}
	const enough = 8
	for i := 0; i < len(q.plan.Changes) && len(traces) < enough; i++ {
		if change := &q.plan.Changes[i]; !change.Importing {
			traces = append(traces, existingObject(change)...)
		}
	}
	return traces
}

// holders returns the states that have had any of the traces.
func (q *inquiry) holders(traces []string) map[string]bool {
	holders, key := map[string]bool{}, q.Archive.ObjectKeys()
	for _, trace := range traces {
		for _, s := range keep(q.pass, q.Archive.Holders)(q.ctx, key(trace)) {
			holders[s.String()] = true
		}
	}
	return holders
}

// pastMoves returns those of configuration, of plans and of states.
func (q *inquiry) pastMoves() []PastMove {
	own := map[tfconfig.Moved]bool{}
	add := func(from, to string, isOwn bool) {
		move := tfconfig.Moved{From: from, To: to}
		own[move] = own[move] || isOwn
	}
	dirs := map[string]bool{artifact.Unit(q.dir.Path): true}
	for _, dir := range q.plan.ModuleDirs() {
		dirs[filepath.Join(q.dir.Path, dir)] = true
	}
	stored, err := q.Archive.Observations(q.ctx)
	q.err = cmp.Or(q.err, err)
	for _, o := range q.decode(stored) {
		isOwn := o.Store == "" && dirs[o.Dir]
		for _, move := range o.Moves {
			add(move.From, move.To, isOwn)
		}
		for i := 0; o.Plan != nil && i < len(o.Plan.Changes); i++ {
			if change := o.Plan.Changes[i]; change.Previous != "" && change.Action != tfplan.Delete {
				add(change.Previous, change.Address, isOwn || o.Plan.Lineage != "" && o.Plan.Lineage == q.plan.Lineage)
			}
		}
	}
	for _, o := range q.overviews {
		state := o.Latest.State
		isOwn := q.dir.Uses(state.Location, true) || state.Store == "" && artifact.Workdir(state.Name, artifact.State) == q.dir.Path
		for from, to := range keep(q.pass, timeline.New(q.Archive, nil).StoredDossier)(q.ctx, state).Moves {
			add(from, to, isOwn)
		}
	}
	var moves []PastMove
	for _, move := range slices.SortedFunc(maps.Keys(own), func(a, b tfconfig.Moved) int {
		return cmp.Or(strings.Compare(a.From, b.From), strings.Compare(a.To, b.To))
	}) {
		moves = append(moves, PastMove{move, own[move]})
	}
	return moves
}

// recorded is Known.Recorded.
func (q *inquiry) recorded(yield func(RecordedState) bool) {
	offer := func(s *snapshot.Snapshot, loss *Finding) bool {
		content := q.content(s)
		return content == nil || content.Managed == 0 || yield(RecordedState{s, content, loss})
	}
	findings := keep(q.pass, q.Findings)(q.ctx, Query{})
	left := map[snapshot.ID]bool{} // behind, by a migration
	for i, f := range findings {
		if f.Rule == StateMigrated {
			left[f.Evidence.Origin] = true
		}
		if s := q.lostBy(f); s != nil && !offer(s, &findings[i]) {
			return
		}
	}
	var imported []string
	for i := range q.plan.Changes {
		if change := &q.plan.Changes[i]; change.Importing {
			imported = append(imported, existingObject(change)...)
		}
	}
	// A key derivation is too slow to spend on every encrypted state.
	worthOpening := q.holders(imported)
	if q.own != nil {
		worthOpening[q.own.State.String()] = true
	}
	for i, o := range q.overviews {
		s := &q.overviews[i].Latest
		live := !o.Deleted && !left[s.ID] && !s.State.Errored()
		if live && (s.Managed > 0 && s.Format.Clear() || worthOpening[s.State.String()]) && !offer(s, nil) {
			return
		}
	}
}

// lostBy returns the snapshot that f says the plan's state ought to have, or nil.
func (q *inquiry) lostBy(f Finding) *snapshot.Snapshot {
	id, here := cmp.Or(f.Evidence.LastGood, f.Evidence.Origin), artifact.Unit(q.dir.Path)
	if f.Status != Open || id == 0 || f.Severity == Info {
		return nil
	}
	concerns := q.own != nil && f.Location == q.own.State.Name && f.Store == q.own.State.Store
	if f.Rule == StateAbandoned {
		concerns = f.Evidence.Other == here
	}
	if !concerns && f.Rule != ErroredState {
		return nil
	}
	state := keep(q.pass, q.Archive.StateOf)(q.ctx, id)
	if state == nil {
		return nil
	}
	s := q.record(state.Location).ByID(id)
	if !concerns && (s.Lineage == "" || s.Lineage != q.plan.Lineage) && artifact.Unit(filepath.Dir(f.Location)) != here {
		return nil
	}
	return s
}

// existingObject identifies the object that a change finds, or imports.
func existingObject(change *tfplan.Change) []string {
	if before, _ := change.Objects(); before != nil && diff.Key(before) != "" {
		return []string{diff.Key(before)}
	}
	return nil
}
