package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Locate returns what this archive calls a place that another one names. A path
// belongs to the machine that it was seen on.
func (a *Archive) Locate(from Origin, l backend.Location) backend.Location {
	if l.Store == "" && path.IsAbs(l.Name) && from.Host() != a.origin.Host() {
		l.Store = from.Host()
	}
	return l
}

// Receipt is what became of a pulled snapshot.
type Receipt struct {
	ID  ID
	New bool // the archive had no account of it
	// Contradicts is a snapshot of the same backend version with other content.
	// If this archive read that itself, the pulled one was left out.
	Contradicts *Snapshot
}

// Receive takes in a version as another archive gave it, with its Rank.
func (tx *Tx) Receive(from Origin, v Version, rank int64) (Receipt, error) {
	state, err := tx.state(tx.archive.Locate(from, v.Location))
	if err != nil {
		return Receipt{}, err
	}
	s := v.snapshot(state)
	identity := s.identity(v.Store)
	s.ID, s.Origin, s.Tie = newID(identity), from, rank

	var receipt Receipt
	known, err := tx.accountsOf(s)
	if err == nil && len(known) > 0 && known[0].SHA256 != s.SHA256 {
		if receipt.Contradicts = &known[0]; known[0].Origin == "" {
			receipt.ID = s.ID
			return receipt, nil
		}
		// Nothing says which of the two is true, so both are kept.
		s.ID = newID(identity.text(string(s.SHA256[:])))
		known, err = tx.accountsOf(s)
	}
	receipt.ID = s.ID
	if err != nil || slices.ContainsFunc(known, func(k Snapshot) bool { return !s.outranks(&k) }) {
		return receipt, err
	}
	if removed, err := tx.removedCopy(s); removed != nil || err != nil {
		receipt.ID = deref(removed).ID
		return receipt, err
	}
	receipt.New = len(known) == 0
	return receipt, tx.insert(s, v.Document)
}

// accountsOf returns the rows with the state and ID of s, this archive's own first.
func (tx *Tx) accountsOf(s *Snapshot) ([]Snapshot, error) {
	return all(tx.ctx, tx.sql, (*Snapshot).fields, selectSnapshots+`WHERE s.id = ? AND +s.state = ? ORDER BY s.origin != '', s.seq`, s.ID, s.State.id)
}

// ReceiveLock takes in a lock that another archive saw.
func (tx *Tx) ReceiveLock(from Origin, l StateLock) error {
	l.Origin = from
	return tx.PutLock(tx.archive.Locate(from, l.State), l.Lock)
}

// ReceiveEvent takes in an entry of another archive's journal.
func (tx *Tx) ReceiveEvent(from Origin, e Event) error {
	e.Origin, e.State = from, tx.archive.Locate(from, backend.Location{Name: e.State}).String()
	known, err := events(tx.ctx, tx.sql, `AND event ->> 'state' IS nullif(?, '') AND event ->> 'action' = ? AND at = ?`, e.State, e.Action, nanos{&e.At})
	if err != nil || slices.ContainsFunc(known, func(k Event) bool {
		return cmp.Or(k.Origin, tx.archive.origin) == from && slices.Equal(k.Snapshots, e.Snapshots)
	}) {
		return err
	}
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := tx.spend(len(text) + 512); err != nil {
		return err
	}
	if _, err := tx.nextSeq(); err != nil {
		return err
	}
	return tx.journal(e.At, string(text), nil)
}

// ReceiveObservation takes in an observation of another archive's, or its end.
func (tx *Tx) ReceiveObservation(from Origin, o Observation) error {
	o.Location = tx.archive.Locate(from, o.Location)
	known, err := tx.archive.observations(tx.ctx, tx.sql, `WHERE name = ? AND store = ? AND aspect = ? AND since = ? AND iif(origin = '', ?, origin) = ?`,
		o.Name, o.Store, o.Aspect, nanos{&o.Since}, tx.archive.origin, from)
	if err != nil {
		return err
	}
	switch i := slices.IndexFunc(known, func(k Observation) bool { return string(k.Facts) == string(o.Facts) }); {
	case i < 0:
		return tx.insertObservation(o, from)
	case known[i].origin != "" && o.Until.After(known[i].Until):
		return tx.exec(`UPDATE observations SET until = ? WHERE id = ?`, nanos{&o.Until}, known[i].id)
	default:
		return nil
	}
}

func originBinding(from Origin) message { return message{}.text("origin", string(from)) }

// ReceiveFingerprintKey keeps the key of the fingerprints in an archive's observations.
func (tx *Tx) ReceiveFingerprintKey(from Origin, key []byte) error {
	return tx.exec(`INSERT OR IGNORE INTO origins (name, sealed) VALUES (?, ?)`, from, tx.archive.keys.sealNote(key, originBinding(from)))
}

// Fingerprints returns every name that a secret can have here: its Fingerprint,
// and then those that it would have in pulled observations.
func (a *Archive) Fingerprints(ctx context.Context, secret string) ([]string, error) {
	type row struct {
		from   Origin
		sealed []byte
	}
	rows, err := all(ctx, a.reader, func(r *row) []any { return []any{&r.from, &r.sealed} }, `SELECT name, sealed FROM origins ORDER BY name`)
	names := []string{a.Fingerprint(secret)}
	for i := 0; i < len(rows) && err == nil; i++ {
		var key []byte
		key, err = a.keys.openNote(rows[i].sealed, originBinding(rows[i].from))
		names = append(names, Fingerprint(key, secret))
	}
	return names, err
}
