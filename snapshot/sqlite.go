package snapshot

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/mattn/go-sqlite3"
)

// ErrDamaged marks errors that mean the archive is not as it was written.
var ErrDamaged = errors.New("the archive is damaged")

// pragmas run on every connection. Unlike options in the data source name, a
// wrong one here fails the test that reads them back.
const pragmas = `
	PRAGMA synchronous = FULL;
	PRAGMA fullfsync = ON;
	PRAGMA foreign_keys = ON;
	PRAGMA secure_delete = ON;
	PRAGMA temp_store = MEMORY;
	PRAGMA journal_size_limit = 4194304;`

type connector struct{ dsn string }

func connect(path, txLock string) *sql.DB {
	// The driver reads the database before our pragmas run, and may have to wait even then.
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_busy_timeout=60000&_stmt_cache_size=64&_txlock=" + txLock}
	return sql.OpenDB(connector{dsn.String()})
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(c.dsn) }

func (connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(pragmas, nil)
		return err
	}}
}

var errBusy = errors.New("another process has been writing to the archive for over a minute; try again when it has finished")

// classify marks SQLite's own reports of damage, and of a wait that ran out.
func classify(err error) error {
	switch e, _ := errors.AsType[sqlite3.Error](err); {
	case errors.Is(err, ErrDamaged), errors.Is(err, errBusy):
	case e.Code == sqlite3.ErrCorrupt, e.Code == sqlite3.ErrNotADB:
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	case e.Code == sqlite3.ErrBusy:
		return fmt.Errorf("%w: %w", err, errBusy)
	}
	return err
}

// IsDiskFault reports whether err comes of a disk that is full or failing.
func IsDiskFault(err error) bool {
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && (e.Code == sqlite3.ErrFull || e.Code == sqlite3.ErrIoErr)
}

// querier is a connection pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each calls visit for every row of a query.
func each(ctx context.Context, q querier, visit func(*sql.Rows) error, query string, args ...any) error {
	// The driver starts a goroutine per row for a context that can end, which
	// costs more than the row.
	rows, err := q.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := errors.Join(ctx.Err(), visit(rows)); err != nil {
			return err
		}
	}
	return classify(rows.Err())
}

// all returns every row of a query. fields gives the destinations of its columns.
func all[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var list []T
	var row T
	destinations := fields(&row)
	err := each(ctx, q, func(rows *sql.Rows) error {
		err := rows.Scan(destinations...)
		list = append(list, row)
		return err
	}, query, args...)
	return list, err
}

// first returns the first row of a query, or nil.
func first[T any](ctx context.Context, q querier, fields func(*T) []any, query string, args ...any) (*T, error) {
	list, err := all(ctx, q, fields, query+" LIMIT 1", args...)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	return &list[0], nil
}

// column is the fields function of a query with one column.
func column[T any](v *T) []any { return []any{v} }

// nanos stores a time as Unix nanoseconds, and the zero time as zero.
type nanos struct{ *time.Time }

func (n nanos) Value() (driver.Value, error) { return unixNano(*n.Time), nil }

func (n nanos) Scan(src any) error {
	ns, ok := src.(int64)
	if !ok {
		return fmt.Errorf("%w: a time is not a number", ErrDamaged)
	}
	if *n.Time = (time.Time{}); ns != 0 {
		*n.Time = time.Unix(0, ns)
	}
	return nil
}

// unixNano saturates: a file or a lock can be dated outside the years 1678 to 2262.
func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return int64(t.Sub(time.Unix(0, 0)))
}
