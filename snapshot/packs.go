package snapshot

import "context"

// Pack names a file in a mirror.
type Pack struct {
	Mirror string
	Name   string
}

func (p *Pack) fields() []any { return []any{&p.Mirror, &p.Name} }

// MarshalText makes a Pack a string in JSON.
func (p Pack) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p Pack) String() string { return p.Mirror + "/" + p.Name }

// PutPack notes that a pack holds some snapshots and, if whole is set, that the
// archive has all that is in it.
func (tx *Tx) PutPack(p Pack, whole bool, snapshots []ID) error {
	var id int64
	err := tx.sql.QueryRowContext(tx.ctx, `
		INSERT INTO packs (mirror, name, whole) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET whole = whole OR excluded.whole RETURNING id`,
		p.Mirror, p.Name, whole).Scan(&id)
	for i := 0; i < len(snapshots) && err == nil; i++ {
		err = tx.exec(`INSERT OR IGNORE INTO packed (snapshot, pack) VALUES (?, ?)`, snapshots[i], id)
	}
	return err
}

// WholePacks returns the names of a mirror's packs that need not be read again.
func (a *Archive) WholePacks(ctx context.Context, mirror string) ([]string, error) {
	return all(ctx, a.reader, column[string], `SELECT name FROM packs WHERE mirror = ? AND whole`, mirror)
}

// PacksHolding returns the packs that are known to hold any of the snapshots.
func (a *Archive) PacksHolding(ctx context.Context, snapshots []*Snapshot) ([]Pack, error) {
	var ids []int64
	for _, s := range snapshots {
		for _, account := range s.Accounts() {
			ids = append(ids, int64(account.ID))
		}
	}
	return a.packsHolding(ctx, ids)
}

// PacksOfSecret returns the packs that are known to hold a snapshot that was
// purged for the secret with this fingerprint.
func (a *Archive) PacksOfSecret(ctx context.Context, fingerprint string) ([]Pack, error) {
	purges, err := a.PurgesOf(ctx, fingerprint)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, e := range purges {
		for _, id := range e.Snapshots {
			ids = append(ids, int64(id))
		}
	}
	return a.packsHolding(ctx, ids)
}

func (a *Archive) packsHolding(ctx context.Context, ids []int64) ([]Pack, error) {
	return all(ctx, a.reader, (*Pack).fields, `
		SELECT mirror, name FROM packs WHERE id IN (SELECT pack FROM packed WHERE snapshot IN (SELECT value FROM json_each(?)))
		ORDER BY mirror, name`, jsonColumn[[]int64]{&ids})
}

// PacksOfRemoved returns the packs that are known to hold a pruned or purged snapshot.
func (a *Archive) PacksOfRemoved(ctx context.Context) ([]Pack, error) {
	return all(ctx, a.reader, (*Pack).fields, `
		SELECT mirror, name FROM packs WHERE id IN (SELECT pack FROM packed WHERE snapshot IN (SELECT id FROM snapshots WHERE removed != ''))
		ORDER BY mirror, name`)
}

// Pruned is what the archive read itself and has pruned, so that no push can send it.
type Pruned struct {
	Snapshots int    `json:"snapshots"`
	Packs     []Pack `json:"packs"` // that were known to hold any of them
}

// Pruned goes by the packs of one mirror.
func (a *Archive) Pruned(ctx context.Context, mirror string) (Pruned, error) {
	const pruned = `FROM snapshots WHERE origin = '' AND removed = ?`
	n, err := first(ctx, a.reader, column[int], `SELECT count(*) `+pruned, Prune)
	if err != nil {
		return Pruned{}, err
	}
	packs, err := all(ctx, a.reader, (*Pack).fields, `
		SELECT mirror, name FROM packs WHERE mirror = ? AND id IN (SELECT pack FROM packed WHERE snapshot IN (SELECT id `+pruned+`))
		ORDER BY name`, mirror, Prune)
	return Pruned{*n, append([]Pack{}, packs...)}, err
}
