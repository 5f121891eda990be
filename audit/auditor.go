package audit

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	maxWorkers  = 2   // each has a state in memory
	batchSize   = 500 // subjects in one transaction
	maxResolved = 100 // passing findings kept for one subject
)

// Auditor keeps an archive's findings up to date. Any number of processes can
// have one. It is safe for concurrent use.
type Auditor struct {
	Archive   *snapshot.Archive
	Keys      *tfstate.Keyring
	StaleLock time.Duration // zero for DefaultStaleLock
	Ignores   Ignores
	// LookAround, if set, is called before a new alarm that a migration would
	// explain. It should record what the other sources hold now.
	LookAround func(context.Context)

	refreshing sync.Mutex
	triedKeys  bool
}

// Refresh derives again the findings that are out of date. It reports whether
// there were any.
func (a *Auditor) Refresh(ctx context.Context) (bool, error) {
	a.refreshing.Lock()
	defer a.refreshing.Unlock()
	if err := a.tryKeys(ctx); err != nil {
		return false, err
	}
	now, lookAround := time.Now(), a.LookAround
	// A change makes its neighbours due. Beyond those rounds, it is a busy recorder
	// that keeps us going, and the next Refresh will do.
	const rounds = 4
	for round := range rounds {
		due, err := a.Archive.Due(ctx, now)
		if err != nil || len(due) == 0 {
			return round > 0, err
		}
		p, err := a.newPass(ctx)
		if err != nil {
			return true, err
		}
		// All dossiers come first, as they are how states find each other.
		if err := inBatches(ctx, a.Archive, due, runtime.GOMAXPROCS(0), p.amend); err != nil {
			return true, err
		}
		p.cautious = lookAround != nil
		if err := inBatches(ctx, a.Archive, due, 1, p.conclude); err != nil {
			return true, err
		}
		if p.hesitated {
			lookAround(ctx)
			lookAround = nil
		}
	}
	return true, nil
}

// tryKeys makes due the states that another process could not decrypt, once.
func (a *Auditor) tryKeys(ctx context.Context) error {
	if a.triedKeys || !a.Keys.HasPassphrase() {
		return nil
	}
	a.triedKeys = true
	unscanned, err := a.Archive.Findings(ctx, snapshot.FindingFilter{OnlyOpen: true, Rules: []string{string(NotScanned)}, Brief: true})
	p, t := &pass{Auditor: a, ctx: ctx, err: err}, timeline.New(a.Archive, a.Keys)
	for _, f := range unscanned {
		for _, state := range keep(p, a.Archive.StatesNamed)(ctx, f.Name) {
			if d := keep(p, t.StoredDossier)(ctx, state); p.err == nil && t.CanRetry(d) {
				p.err = a.Archive.Write(ctx, func(tx *snapshot.Tx) error {
					return tx.MarkDue(snapshot.Subject{Kind: snapshot.StateSubject, Location: state.Location}, time.Time{})
				})
			}
		}
	}
	return p.err
}

// write is what came of one subject. It is nil if there is nothing to store.
type write func(*snapshot.Tx) error

// inBatches does the work outside of the transactions, which hold up recording.
func inBatches(ctx context.Context, archive *snapshot.Archive, due []snapshot.Due, workers int, work func(snapshot.Due) (write, error)) error {
	for batch := range slices.Chunk(due, batchSize) {
		writes := make([]write, len(batch))
		var group errgroup.Group
		group.SetLimit(min(workers, maxWorkers))
		for i, d := range batch {
			group.Go(func() (err error) {
				writes[i], err = work(d)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		writes = slices.DeleteFunc(writes, func(w write) bool { return w == nil })
		if len(writes) == 0 {
			continue
		}
		err := archive.Write(ctx, func(tx *snapshot.Tx) error {
			for _, w := range writes {
				if err := w(tx); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) amend(d snapshot.Due) (write, error) {
	if d.Kind != snapshot.StateSubject {
		return nil, nil //nolint:nilnil // Nothing to store.
	}
	h, err := p.Archive.HistoryAt(p.ctx, d.Location)
	if err != nil {
		return nil, err
	}
	amendment, err := timeline.New(p.Archive, p.Keys).Amend(p.ctx, h)
	if amendment == nil || err != nil {
		return nil, err
	}
	return amendment.Store, nil
}

// verdict is the outcome of the rules for one subject.
type verdict struct {
	findings   []Finding
	neighbours []snapshot.Subject // whose findings depend on it
	recheck    time.Time
}

func (p *pass) conclude(d snapshot.Due) (write, error) {
	v := p.judge(d.Subject)
	old := keep(p, p.stored)(p.ctx, snapshot.FindingFilter{Subject: d.Subject})
	spurious := p.withdrawSpurious(d, old, &v)
	if p.err != nil {
		return nil, p.err
	}
	known := map[string]bool{}
	for _, f := range old {
		known[f.ID] = true
	}
	if p.cautious && slices.ContainsFunc(v.findings, func(f Finding) bool { return f.mayBeMigration() && !known[f.ID] }) {
		p.hesitated = true
		return nil, nil //nolint:nilnil // It stays due.
	}
	rows, err := encode(append(v.findings, passed(old, v.findings, p.now)...))
	return func(tx *snapshot.Tx) error {
		err := tx.Conclude(d, append(rows, spurious...))
		if err == nil && !v.recheck.IsZero() {
			err = tx.MarkDue(d.Subject, v.recheck)
		}
		for i := 0; i < len(v.neighbours) && d.Changed && err == nil; i++ {
			err = tx.MarkAffected(v.neighbours[i], d)
		}
		return err
	}, err
}

func (f Finding) mayBeMigration() bool {
	return f.Fails(Medium) && slices.Contains([]Rule{StateEmptied, StateDeleted, ResourcesLost, StateAbandoned, MigrationIncomplete}, f.Rule)
}

// passed returns, as resolved, the old findings whose cause has gone away.
func passed(old, current []Finding, now time.Time) (resolved []Finding) {
	standing := map[string]bool{}
	for _, f := range current {
		standing[f.ID] = true
	}
	for _, f := range old {
		if d, _ := f.Rule.Describe(); d.passing && !standing[f.ID] {
			if f.Status == Open {
				f.resolveAt(now)
			}
			resolved = append(resolved, f)
		}
	}
	slices.SortFunc(resolved, func(a, b Finding) int { return b.ResolvedAt.Compare(a.ResolvedAt) })
	return resolved[:min(len(resolved), maxResolved)]
}

func encode(findings []Finding) ([]snapshot.Finding, error) {
	rows := make([]snapshot.Finding, len(findings))
	for i, f := range findings {
		body, err := json.Marshal(f) //nolint:gosec // Its Secret is a keyed fingerprint.
		if err != nil {
			return nil, err
		}
		rows[i] = snapshot.Finding{ID: f.ID, Rule: string(f.Rule), Severity: int(f.Severity), Open: f.Status == Open, Secret: f.Secret, Body: body}
	}
	return rows, nil
}
