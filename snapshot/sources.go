package snapshot

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// ProblemKind says how a problem limits what is recorded.
type ProblemKind string

// The kinds. The first three are failures; the rest are limits of the source.
const (
	Unreachable ProblemKind = "unreachable" // the source as a whole
	Unreadable  ProblemKind = "unreadable"  // one file, object or version
	Unrecorded  ProblemKind = "unrecorded"  // read, but the archive would not take it

	Unversioned       ProblemKind = "unversioned"
	VersionsDenied    ProblemKind = "versions-denied"
	IncompleteListing ProblemKind = "incomplete-listing"
	NoEvents          ProblemKind = "no-events"
)

// OfPack starts the kinds of problem that a pull has with a mirror's pack.
const OfPack = "pack-"

// Failure reports whether something that exists could not be recorded.
func (k ProblemKind) Failure() bool { return k == Unreachable || k == Unreadable || k == Unrecorded }

// Problem is a reason why a source's history may have holes.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Subject string      `json:"subject"`
	Version string      `json:"version_id,omitempty"` // if it is an old one; "*" for all
	Message string      `json:"message"`
	Since   time.Time   `json:"since"`
	// Configuration is the file that listed the source when the problem was last
	// met under one.
	Configuration string `json:"configuration,omitempty"`
}

// With names what the problem is with.
func (p Problem) With() string {
	if p.Version == "" {
		return p.Subject
	}
	return p.Subject + "?versionId=" + p.Version
}

// Source is how reading a source last went.
type Source struct {
	backend.Location

	Attempted time.Time
	Succeeded time.Time // zero if it has never been read
	Problems  []Problem
}

func (s *Source) fields() []any {
	return []any{&s.Store, &s.Name, nanos{&s.Attempted}, nanos{&s.Succeeded}, jsonColumn[[]Problem]{&s.Problems}}
}

const selectSources = `SELECT store, name, attempted, succeeded, problems FROM sources ORDER BY name, store`

// Sources returns every source that was read into the archive, by name.
func (a *Archive) Sources(ctx context.Context) ([]Source, error) {
	return all(ctx, a.reader, (*Source).fields, selectSources)
}

// Sources is Archive.Sources, for one who goes on to change them.
func (tx *Tx) Sources() ([]Source, error) {
	return all(tx.ctx, tx.sql, (*Source).fields, selectSources)
}

// PutSource replaces what is known of a source.
func (tx *Tx) PutSource(s Source) error {
	// One that never worked and is no longer tried was a typing mistake.
	if err := tx.exec(`DELETE FROM sources WHERE succeeded = 0 AND attempted < ?`, s.Attempted.Add(-24*time.Hour).UnixNano()); err != nil {
		return err
	}
	return tx.exec(`
		INSERT INTO sources (store, name, attempted, succeeded, problems) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET attempted = excluded.attempted, succeeded = excluded.succeeded, problems = excluded.problems`, s.fields()...)
}

// Known is what the archive remembers of a name from earlier reads.
type Known struct {
	Stamp   string // the backend's stamp when it was last read
	IsState bool
	Exists  bool // its newest snapshot was read from it, and is no deletion
	Locked  bool // it has a lock that we have not seen released

	Observed bool // there is an observation of it that still holds
}

// Known returns what is remembered of the names in a store.
func (a *Archive) Known(ctx context.Context, store string) (map[string]Known, error) {
	known := map[string]Known{}
	err := each(ctx, a.reader, func(rows *sql.Rows) error {
		var name string
		var k Known
		err := rows.Scan(&name, &k.Stamp, &k.IsState, &k.Exists, &k.Locked, &k.Observed)
		was := known[name]
		known[name] = Known{was.Stamp + k.Stamp, was.IsState || k.IsState, was.Exists || k.Exists, was.Locked || k.Locked, was.Observed || k.Observed}
		return err
	}, `
		SELECT name, '', 1,
			coalesce((SELECT format != 'deleted' AND via NOT IN ('import', 'backup') FROM snapshots s WHERE state = t.id AND origin = ''`+newestFirst+` LIMIT 1), 0),
			EXISTS (SELECT 1 FROM locks WHERE state = t.id AND origin = '' AND status != 'released' AND kind != 'dynamodb'), 0
		FROM states t WHERE store = ?1 AND (
			EXISTS (SELECT 1 FROM snapshots WHERE state = t.id AND origin = '') OR EXISTS (SELECT 1 FROM locks WHERE state = t.id AND origin = ''))
		UNION ALL SELECT name, stamp, 0, 0, 0, 0 FROM stamps WHERE store = ?1
		UNION ALL SELECT name, '', 0, 0, 0, 1 FROM observations WHERE store = ?1 AND until = 0 AND origin = ''`, // A FULL JOIN would be quadratic.
		store)
	return known, err
}

// PutStamp remembers the stamp that a name had when it was read. An empty one
// forgets the name.
func (tx *Tx) PutStamp(location backend.Location, stamp string) error {
	if stamp == "" {
		return tx.exec(`DELETE FROM stamps WHERE store = ? AND name = ?`, location.Store, location.Name)
	}
	return tx.exec(`REPLACE INTO stamps (store, name, stamp) VALUES (?, ?, ?)`, location.Store, location.Name, stamp)
}

// jsonColumn stores a value as JSON text.
type jsonColumn[T any] struct{ value *T }

func (c jsonColumn[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(c.value)
	return string(text), err
}

func (c jsonColumn[T]) Scan(src any) error {
	text, _ := src.(string)
	*c.value = *new(T) // or it would share memory with the row before
	return json.Unmarshal([]byte(text), c.value)
}
