package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// pass gathers facts from the archive for one round of the rules, and is their
// world. Rules have no way to fail, so it keeps the first error for its caller.
type pass struct {
	*Auditor

	ctx     context.Context //nolint:containedctx // The rules that call back have none.
	err     error
	now     time.Time
	sources []snapshot.Source

	dirs     map[backend.Location]*directory
	topics   map[string][]*directory
	records  map[backend.Location]*record
	families map[string][]*migration // see stateCase.families
	held     int                     // snapshots in records

	cautious, hesitated bool // see Auditor.LookAround
}

func (a *Auditor) newPass(ctx context.Context) (p *pass, err error) {
	p = &pass{Auditor: a, ctx: ctx, now: time.Now(), dirs: map[backend.Location]*directory{}, topics: map[string][]*directory{}, records: map[backend.Location]*record{}, families: map[string][]*migration{}}
	p.sources, err = a.Archive.Sources(ctx)
	return p, err
}

// keep turns a query into one that leaves its error in p.
func keep[A, R any](p *pass, query func(context.Context, A) (R, error)) func(context.Context, A) R {
	return func(ctx context.Context, arg A) R {
		result, err := query(ctx, arg)
		p.err = cmp.Or(p.err, err)
		return result
	}
}

func (p *pass) judge(s snapshot.Subject) verdict {
	// Relatives are judged in turn, and would each read all the others.
	const maxHeld = 20_000
	if p.held > maxHeld || len(p.records) > 4*snapshot.MaxHolders {
		clear(p.records)
		clear(p.families)
		p.held = 0
	}
	switch s.Kind {
	case snapshot.StateSubject:
		return p.judgeState(s.Location)
	case snapshot.DirSubject:
		return p.judgeDirectory(p.directory(s.Location))
	default:
		return p.judgeSource(s.Location)
	}
}

func (p *pass) judgeState(location backend.Location) (v verdict) {
	r := p.record(location)
	c := &stateCase{
		record: r, contents: newContents(p.reader()), world: p, families: p.families, now: p.now, staleLock: cmp.Or(p.StaleLock, DefaultStaleLock),
		dossier: p.dossier(r), observed: p.decode(keep(p, p.Archive.ObservationsOf)(p.ctx, location)), source: sourceOf(location, p.sources),
	}
	maps.Copy(c.opened, c.dossier.Managed)
	c.known = sync.OnceValue(func() *secret.Mask {
		mask, err := timeline.New(p.Archive, p.Keys).Mask(p.ctx, r.History)
		p.err = cmp.Or(p.err, err)
		return mask
	})
	for _, found := range keep(p, p.Archive.Relatives)(p.ctx, r.State) {
		if found.Location == location {
			c.doubled = true
			continue
		}
		other := p.record(found.Location)
		if slices.ContainsFunc(other.results, func(s *snapshot.Snapshot) bool { return s.Format == tfstate.Encrypted }) {
			maps.Copy(c.opened, p.dossier(other).Managed)
		}
		c.relatives = append(c.relatives, relative{other, found.Shared, found.Doubled})
		v.neighbours = append(v.neighbours, snapshot.Subject{Kind: snapshot.StateSubject, Location: found.Location})
	}
	for _, d := range p.directories(location.Name) {
		v.neighbours = append(v.neighbours, d.subject())
	}
	v.findings = c.findings()
	v.recheck = c.recheck
	return v
}

func (d *directory) subject() snapshot.Subject {
	return snapshot.Subject{Kind: snapshot.DirSubject, Location: d.Location}
}

func (p *pass) judgeDirectory(d *directory) verdict {
	states := keep(p, p.Archive.StatesNamed)(p.ctx, d.Name+"/terraform.tfstate")
	var neighbours []snapshot.Subject
	topics := map[string]observation{}
	for _, o := range d.observed {
		topics[o.Observation.Topic] = o
	}
	delete(topics, "")
	for topic, o := range topics {
		switch {
		case o.Plan != nil:
			states = append(states, keep(p, p.Archive.Holders)(p.ctx, p.Archive.ObjectKeys()(timeline.LineageTrace(o.Plan.Lineage)))...)
		case o.isCache():
			states = append(states, keep(p, p.Archive.StatesNamed)(p.ctx, topic)...)
			for _, other := range p.directories(topic) {
				if cache, _ := other.cache(); other != d && cache.holds() {
					neighbours = append(neighbours, other.subject())
				}
			}
		default: // a Terragrunt unit, which may be another under a new name
			for _, other := range p.directories(topic) {
				if cache, found := other.cache(); found && !cache.holds() && cache.Until.After(p.now.Add(-24*time.Hour)) {
					states = append(states, keep(p, p.Archive.StatesNamed)(p.ctx, cache.Backend.Target)...)
				}
			}
		}
	}
	for _, s := range states {
		neighbours = append(neighbours, snapshot.Subject{Kind: snapshot.StateSubject, Location: s.Location})
	}
	return verdict{findings: d.findings(p), neighbours: neighbours}
}

func (p *pass) judgeSource(location backend.Location) (v verdict) {
	if i := slices.IndexFunc(p.sources, func(s snapshot.Source) bool { return s.Location == location }); i >= 0 {
		v.findings = sourceFindings(p.sources[i])
	}
	for _, f := range keep(p, p.Archive.Findings)(p.ctx, snapshot.FindingFilter{OnlyOpen: true, Rules: []string{string(StateNotRecorded)}, Brief: true}) {
		v.neighbours = append(v.neighbours, f.Subject)
	}
	return v
}

// reader returns a function that reads snapshots, carrying on within each state.
func (p *pass) reader() func(*snapshot.Snapshot) *tfstate.State {
	readers := map[backend.Location]*snapshot.Reader{}
	return func(s *snapshot.Snapshot) *tfstate.State {
		if readers[s.State.Location] == nil {
			if len(readers) > 2 {
				clear(readers)
			}
			readers[s.State.Location] = p.Archive.NewReader()
		}
		doc, err := readers[s.State.Location].Skim(p.ctx, s)
		if err != nil {
			if !errors.Is(err, snapshot.ErrDamaged) && !errors.Is(err, snapshot.ErrRemoved) { // Damage is verify's to report, and must not stop the rest.
				p.err = cmp.Or(p.err, err)
			}
			return nil
		}
		state, _ := doc.StateAs(s.Summary, p.Keys) // The rules know that it may be nil.
		return state
	}
}

func (p *pass) record(location backend.Location) *record {
	if r := p.records[location]; r != nil {
		return r
	}
	r := newRecord(keep(p, p.Archive.HistoryAt)(p.ctx, location))
	for _, d := range p.directories(location.Name) {
		if _, used := d.last(func(o observation) bool { return o.isCache() && r.uses(o) }); used {
			r.dirs = append(r.dirs, d)
		}
	}
	if implicit(r.State) {
		home := p.directory(backend.Location{Store: location.Store, Name: artifact.Unit(artifact.Workdir(location.Name, artifact.State))})
		if len(home.observed) > 0 && !slices.Contains(r.dirs, home) {
			r.dirs = append(r.dirs, home)
		}
	}
	p.records[location] = r
	p.held += len(r.Snapshots)
	return r
}

func (p *pass) dossier(r *record) *timeline.Dossier {
	return keep(p, timeline.New(p.Archive, nil).StoredDossier)(p.ctx, r.State)
}

func (p *pass) decode(stored []snapshot.Observation) []observation {
	list := make([]observation, len(stored))
	for i, o := range stored {
		// Those from a mirror can hold anything. What does not decode says nothing.
		facts, _ := artifact.Decode(o.Facts)
		o.Facts = nil
		list[i] = observation{o, facts}
	}
	return list
}

func (p *pass) directory(location backend.Location) *directory {
	if p.dirs[location] == nil {
		p.dirs[location] = &directory{location, p.decode(keep(p, p.Archive.ObservationsIn)(p.ctx, location))}
	}
	return p.dirs[location]
}

func (p *pass) directories(topic string) []*directory {
	dirs, known := p.topics[topic]
	if !known {
		seen := map[*directory]bool{}
		for _, o := range keep(p, p.Archive.ObservationsOn)(p.ctx, topic) {
			if d := p.directory(backend.Location{Store: o.Store, Name: o.Dir}); !seen[d] {
				seen[d], dirs = true, append(dirs, d)
			}
		}
		p.topics[topic] = dirs
	}
	return dirs
}

func (p *pass) plans(lineage string) (plans []*artifact.Plan) {
	for _, o := range p.decode(keep(p, p.Archive.ObservationsOn)(p.ctx, artifact.PlansOf(lineage))) {
		if o.Plan != nil {
			plans = append(plans, o.Plan)
		}
	}
	return plans
}

func (p *pass) recorded(cache observation) *record {
	for _, s := range keep(p, p.Archive.StatesNamed)(p.ctx, cache.Backend.Target) {
		if cache.Backend.Leads(s.Location, cache.Store) {
			return p.record(s.Location)
		}
	}
	return nil
}

func (p *pass) covered(cache observation) bool {
	return slices.ContainsFunc(p.sources, func(s snapshot.Source) bool {
		target := backend.Location{Store: s.Store, Name: cache.Backend.Target}
		return cache.Backend.Leads(target, cache.Store) && covers(s.Location, target)
	})
}
