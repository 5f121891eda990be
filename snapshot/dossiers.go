package snapshot

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"maps"
	"slices"
)

// Dossier is what an auditor has learnt from reading a state's versions, kept
// so that it need read only the new ones.
type Dossier struct {
	Body    []byte // nil if there is none
	Sieve   []byte // see Sift; may be nil
	edition int64
}

func dossierBinding(s State) message { return message{}.text("dossier", s.Store, s.Name) }

// Dossier returns a state's dossier.
func (a *Archive) Dossier(ctx context.Context, s State) (Dossier, error) {
	d, err := first(ctx, a.reader, func(d *Dossier) []any { return []any{&d.Body, &d.Sieve, &d.edition} }, `SELECT sealed, sieve, edition FROM dossiers WHERE state = ?`, s.id)
	if d == nil {
		return Dossier{}, err
	}
	// One that is damaged is as good as none: it can be made again.
	d.Body, _ = a.keys.openNote(d.Body, dossierBinding(s))
	d.Sieve = a.openSieve(d.Sieve, s)
	return *d, nil
}

func sieveBinding(s State) message { return message{}.text("sieve of grams", s.Store, s.Name) }

// openSieve returns nil for none, or a damaged one.
func (a *Archive) openSieve(sealed []byte, s State) []byte {
	sieve, _ := a.keys.content.Open(sealed[:0], nil, sealed, sieveBinding(s))
	return sieve
}

// Sift returns states without those whose dossier is up to date and has a sieve
// that fails a test.
func (a *Archive) Sift(ctx context.Context, states []State, passes func(sieve []byte) bool) ([]State, error) {
	byID := make(map[int64]State, len(states))
	for _, s := range states {
		byID[s.id] = s
	}
	err := each(ctx, a.reader, func(rows *sql.Rows) error {
		var id int64
		var sealed []byte
		err := rows.Scan(&id, &sealed)
		if s, wanted := byID[id]; wanted && err == nil && !passes(a.openSieve(sealed, s)) {
			delete(byID, id)
		}
		return err
	}, `SELECT state, sieve FROM dossiers WHERE sieve IS NOT NULL
		AND state NOT IN (SELECT id FROM due JOIN states USING (name, store) WHERE kind = 'state')`)
	return slices.DeleteFunc(slices.Clone(states), func(s State) bool {
		_, kept := byID[s.id]
		return !kept
	}), err
}

// ObjectKey stands for a real object, or a lineage, without naming it.
type ObjectKey int64

// ObjectKeys returns a function, for one goroutine, that makes ObjectKeys.
func (a *Archive) ObjectKeys() func(text string) ObjectKey {
	h, sum := hmac.New(sha256.New, a.keys.fingerprint), []byte(nil)
	return func(text string) ObjectKey {
		h.Reset()
		h.Write(message{}.text("object", text))
		sum = h.Sum(sum[:0])
		return ObjectKey(binary.BigEndian.Uint64(sum) >> 17) // SQLite keeps it in six bytes
	}
}

// Holdings is a change in what a state holds.
type Holdings struct {
	Anew    bool              // it starts from nothing
	Objects map[ObjectKey]int // how many more of each it has now
}

// PutDossier replaces the dossier that was read as d. If another process has
// done so meanwhile, it changes nothing and reports false.
func (tx *Tx) PutDossier(s State, d Dossier, change Holdings) (bool, error) {
	edition, err := first(tx.ctx, tx.sql, column[int64], `SELECT edition FROM dossiers WHERE state = ?`, s.id)
	if err != nil || deref(edition) != d.edition {
		return false, err
	}
	err = tx.replaceDossier(s, d)
	if err == nil && change.Anew {
		err = tx.exec(`DELETE FROM objects WHERE state = ?`, s.id)
	}
	if err != nil {
		return false, err
	}
	rows := make([][2]int64, 0, len(change.Objects))
	for _, key := range slices.Sorted(maps.Keys(change.Objects)) {
		rows = append(rows, [2]int64{int64(key), int64(change.Objects[key])})
	}
	return true, tx.exec(`
		INSERT INTO objects (state, key, held) SELECT ?, value ->> 0, value ->> 1 FROM json_each(?) WHERE true
		ON CONFLICT DO UPDATE SET held = held + excluded.held`, s.id, jsonColumn[[][2]int64]{&rows})
}

func (tx *Tx) replaceDossier(s State, d Dossier) error {
	var sieve []byte
	if len(d.Sieve) > 0 {
		sieve = tx.archive.keys.content.Seal(nil, nil, d.Sieve, sieveBinding(s))
	}
	return tx.exec(`REPLACE INTO dossiers (state, edition, sieve, sealed) VALUES (?, random(), ?, ?)`, s.id, sieve, tx.archive.keys.sealNote(d.Body, dossierBinding(s)))
}

// MaxHolders is how many states can have held one object before that is taken
// for a sign of nothing: some ids are the same in every account.
const MaxHolders = 32

// countHolders counts the states that have had a.key, up to one more than ?2.
const countHolders = `(SELECT count(*) FROM (SELECT 1 FROM objects WHERE key = a.key LIMIT ?2 + 1))`

// Relative is a state that has held some of the objects that another has.
type Relative struct {
	State

	Shared  int // at some time
	Doubled int // that both hold now
}

// Relatives returns the states that have shared an object or a lineage with s.
// It is among them itself if it holds an object twice.
func (a *Archive) Relatives(ctx context.Context, s State) ([]Relative, error) {
	return all(ctx, a.reader, func(r *Relative) []any { return append(r.fields(), &r.Shared, &r.Doubled) }, `
		SELECT id, store, name, tip, shared, doubled FROM states JOIN (
			SELECT b.state, count(*) AS shared, sum(a.held > 0 AND b.held > 0) AS doubled
			FROM objects a CROSS JOIN objects b USING (key)
			WHERE a.state = ?1 AND (b.state != ?1 OR a.held > 1)
				AND `+countHolders+` <= ?2
			GROUP BY b.state
		) ON id = state ORDER BY name, store`, s.id, MaxHolders)
}

// Kin returns the other states among the Relatives of s. It is quicker, as it
// counts nothing.
func (a *Archive) Kin(ctx context.Context, s State) ([]State, error) {
	return all(ctx, a.reader, (*State).fields, selectStates+`WHERE id IN (
		SELECT b.state FROM objects a CROSS JOIN objects b USING (key)
		WHERE a.state = ?1 AND b.state != ?1 AND EXISTS (SELECT 1 FROM dossiers WHERE state != ?1)
			AND `+countHolders+` BETWEEN 2 AND ?2
	) ORDER BY id`, s.id, MaxHolders)
}

// Holders returns the states that have had a key.
func (a *Archive) Holders(ctx context.Context, key ObjectKey) ([]State, error) {
	return all(ctx, a.reader, (*State).fields, selectStates+`WHERE id IN (SELECT state FROM objects WHERE key = ?) ORDER BY name, store`, key)
}

// StatesNamed returns the states with a name, in whatever store.
func (a *Archive) StatesNamed(ctx context.Context, name string) ([]State, error) {
	return all(ctx, a.reader, (*State).fields, selectStates+`WHERE name = ? ORDER BY store`, name)
}
