package snapshot

import (
	"context"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Subject is something that findings are derived for, all at once.
type Subject struct {
	Kind SubjectKind
	backend.Location
}

// SubjectKind is what a Subject's location names.
type SubjectKind string

// The kinds.
const (
	StateSubject  SubjectKind = "state"
	DirSubject    SubjectKind = "dir"
	SourceSubject SubjectKind = "source"
)

// Due is a subject whose findings are out of date. Triggers make it so, in the
// transaction that changes what they rest on.
type Due struct {
	Subject

	// Changed says that the subject itself did, so that others may be affected.
	Changed bool
	// Removal says that nothing has happened but that snapshots were removed.
	Removal bool
	marks   int64
}

// Due returns the subjects whose findings should be derived again by now.
func (a *Archive) Due(ctx context.Context, now time.Time) ([]Due, error) {
	return all(ctx, a.reader, func(d *Due) []any { return []any{&d.Kind, &d.Store, &d.Name, &d.Changed, &d.Removal, &d.marks} },
		`SELECT kind, store, name, changed, removal, marks FROM due WHERE at <= ? ORDER BY kind, name, store`, nanos{&now})
}

// MarkDue has a subject's findings derived again at a time; for zero, at once.
func (tx *Tx) MarkDue(s Subject, at time.Time) error {
	return tx.exec(`
		INSERT INTO due (kind, store, name, at, changed) VALUES (?, ?, ?, ?, 0)
		ON CONFLICT DO UPDATE SET at = min(at, excluded.at), removal = removal AND excluded.at != 0, marks = marks + 1`, s.Kind, s.Store, s.Name, nanos{&at})
}

// MarkAffected has a subject's findings derived again because of d.
func (tx *Tx) MarkAffected(s Subject, d Due) error {
	if d.Removal {
		return tx.markRemoval(s, false)
	}
	return tx.MarkDue(s, time.Time{})
}

func (tx *Tx) markRemoval(s Subject, changed bool) error {
	return tx.exec(`
		INSERT INTO due (kind, store, name, at, changed, removal) VALUES (?, ?, ?, 0, ?, 1)
		ON CONFLICT DO UPDATE SET at = 0, changed = changed OR excluded.changed, removal = removal OR at > ?, marks = marks + 1`,
		s.Kind, s.Store, s.Name, changed, time.Now().UnixNano())
}

// Forget drops all that was derived, so that it is made again.
func (tx *Tx) Forget() error {
	return tx.exec(`
		DELETE FROM dossiers; DELETE FROM objects;
		INSERT INTO changes SELECT 'state', store, name FROM states UNION SELECT 'source', store, name FROM sources
			UNION SELECT 'dir', store, dir FROM observations WHERE dir != ''`)
}

// Finding is a stored finding. Only what it is looked up by is in clear.
type Finding struct {
	Subject

	ID       string
	Rule     string
	Severity int
	Open     bool
	Secret   string // the fingerprint of the one that it is about, if any
	Spurious bool   // it is kept only so that it is not raised
	Body     []byte
}

// Conclude replaces a subject's findings. It stays due if it has been marked
// again since d was read.
func (tx *Tx) Conclude(d Due, findings []Finding) error {
	const ofSubject = ` WHERE kind = ? AND store = ? AND name = ?`
	if err := tx.exec(`DELETE FROM findings`+ofSubject, d.Kind, d.Store, d.Name); err != nil {
		return err
	}
	for _, f := range findings {
		err := tx.exec(`REPLACE INTO findings (id, kind, store, name, rule, severity, open, secret, spurious, sealed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			f.ID, d.Kind, d.Store, d.Name, f.Rule, f.Severity, f.Open, f.Secret, f.Spurious, tx.archive.keys.sealNote(f.Body, f.binding()))
		if err != nil {
			return err
		}
	}
	return tx.exec(`DELETE FROM due`+ofSubject+` AND marks = ?`, d.Kind, d.Store, d.Name, d.marks)
}

func (f *Finding) binding() message { return message{}.text("finding", f.ID) }

// FindingFilter chooses findings. The zero value chooses all.
type FindingFilter struct {
	ID          string
	Subject     Subject
	Rules       []string
	OnlyOpen    bool
	MinSeverity int
	Spurious    bool // those, in place of the others
	Brief       bool // leave out their bodies
}

// Findings returns the stored findings that pass a filter.
func (a *Archive) Findings(ctx context.Context, filter FindingFilter) ([]Finding, error) {
	query := `SELECT id, kind, store, name, rule, severity, open, secret, spurious, iif(?, NULL, sealed) FROM findings WHERE open >= ? AND severity >= ? AND spurious = ?`
	args := []any{filter.Brief, filter.OnlyOpen, filter.MinSeverity, filter.Spurious}
	if filter.ID != "" {
		query, args = query+` AND id = ?`, append(args, filter.ID)
	}
	if len(filter.Rules) > 0 {
		query, args = query+` AND rule IN (SELECT value FROM json_each(?))`, append(args, jsonColumn[[]string]{&filter.Rules})
	}
	if s := filter.Subject; s.Kind != "" {
		query, args = query+` AND kind = ? AND store = ? AND name = ?`, append(args, s.Kind, s.Store, s.Name)
	}
	list, err := all(ctx, a.reader, func(f *Finding) []any {
		return []any{&f.ID, &f.Kind, &f.Store, &f.Name, &f.Rule, &f.Severity, &f.Open, &f.Secret, &f.Spurious, &f.Body}
	}, query, args...)
	for i := 0; i < len(list) && err == nil && !filter.Brief; i++ {
		list[i].Body, err = a.keys.openNote(list[i].Body, list[i].binding())
	}
	return list, err
}
