package snapshot

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Tx is a write to the archive. Everything done in it becomes durable together.
type Tx struct {
	sql     *sql.Tx
	ctx     context.Context //nolint:containedctx // A transaction lives within one call.
	archive *Archive
	head    Head
	intact  bool // the seal vouched for the head that we started from

	room, spent int64 // disk space; see spend
}

// Write runs f in a transaction. When it returns nil, what f did survives a
// crash or a power cut. Once begun, it is not interrupted by ctx.
func (a *Archive) Write(ctx context.Context, f func(*Tx) error) (err error) {
	ctx = context.WithoutCancel(ctx)
	tx := &Tx{ctx: ctx, archive: a}
	if tx.sql, err = a.writer.BeginTx(ctx, nil); err != nil {
		return fmt.Errorf("write to the archive in %s: %w", a.dir, classify(err))
	}
	defer tx.sql.Rollback() //nolint:errcheck // It fails only once committed or rolled back.

	if tx.head, tx.intact, err = a.head(ctx, tx.sql); err != nil {
		return err
	}
	start := tx.head
	if err := f(tx); err != nil {
		return classify(err)
	}
	if tx.head != start {
		err = tx.exec(`UPDATE archive SET seal = ?`, a.keys.seal(tx.head))
	}
	if err == nil {
		err = tx.sql.Commit()
	}
	if err != nil {
		return fmt.Errorf("write to the archive in %s: %w", a.dir, classify(err))
	}
	return nil
}

func (tx *Tx) exec(query string, args ...any) error {
	_, err := tx.sql.ExecContext(tx.ctx, query, args...)
	return err
}

// state returns the row for a location, adding it if it is new.
func (tx *Tx) state(location backend.Location) (State, error) {
	state, err := findState(tx.ctx, tx.sql, location)
	if state != nil || err != nil {
		return deref(state), err
	}
	state = &State{Location: location}
	err = tx.sql.QueryRowContext(tx.ctx, `INSERT INTO states (store, name) VALUES (?, ?) RETURNING id`, location.Store, location.Name).Scan(&state.id)
	return *state, err
}

func findState(ctx context.Context, q querier, location backend.Location) (*State, error) {
	return first(ctx, q, (*State).fields, selectStates+`WHERE name = ? AND store = ?`, location.Name, location.Store)
}

// view runs f on one consistent view of the archive.
func (a *Archive) view(ctx context.Context, f func(querier) error) error {
	tx, err := a.reader.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return classify(err)
	}
	return errors.Join(f(tx), tx.Rollback())
}

func deref[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
