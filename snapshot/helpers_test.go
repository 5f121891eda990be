package snapshot_test

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var (
	prod  = backend.Location{Name: "/srv/prod/terraform.tfstate"}
	epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)
)

// lab is an archive under test.
type lab struct {
	*snapshot.Archive

	t testing.TB
}

func newLab(t testing.TB) lab { return openLab(t, snapshot.Options{Dir: t.TempDir(), Create: true}) }

func openLab(t testing.TB, opts snapshot.Options) lab {
	t.Helper()
	a := must(snapshot.Open(t.Context(), opts))
	t.Cleanup(func() { _ = a.Close() })
	return lab{a, t}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// state returns a state with one resource for each id.
func state(serial int, ids ...string) []byte {
	resources := make([]string, len(ids))
	for i, id := range ids {
		resources[i] = fmt.Sprintf(`{"mode":"managed","type":"thing","name":%q,"instances":[{"attributes":{"id":%[1]q}}]}`, id)
	}
	return fmt.Appendf(nil, `{"version":4,"serial":%d,"lineage":"one","resources":[%s]}`, serial, strings.Join(resources, ","))
}

// version describes data as read from prod, written that many seconds after epoch.
func (l lab) version(data []byte, second int) snapshot.Version {
	return snapshot.Version{
		Location: prod, Position: snapshot.Position{Written: epoch.Add(time.Duration(second) * time.Second)}, Seen: time.Now(),
		Document: l.Parse(l.t.Context(), prod, data), SHA256: sha256.Sum256(data),
	}
}

func (l lab) add(versions ...snapshot.Version) {
	l.t.Helper()
	l.write(func(tx *snapshot.Tx) error {
		for _, v := range versions {
			if _, _, err := tx.Add(v); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l lab) write(f func(*snapshot.Tx) error) {
	l.t.Helper()
	if err := l.Write(l.t.Context(), f); err != nil {
		l.t.Fatal(err)
	}
}

func (l lab) history() *snapshot.History {
	return must(l.History(l.t.Context(), must(snapshot.Match(must(l.States(l.t.Context())), prod.Name))))
}

func (l lab) serials() (serials []int64) {
	for _, s := range l.history().Snapshots {
		serials = append(serials, s.Serial)
	}
	return serials
}

func (l lab) wantContent(reader *snapshot.Reader, s *snapshot.Snapshot, want []byte) {
	l.t.Helper()
	if doc, err := reader.Read(l.t.Context(), s); err != nil || !bytes.Equal(doc.Bytes(), want) {
		l.t.Fatalf("snapshot %s came back wrong: %v", s, err)
	}
}

func (l lab) damage(opts snapshot.VerifyOptions) string {
	return strings.Join(must(l.Verify(l.t.Context(), opts)).Damage, "\n")
}

// sql opens the database behind the archive's back.
func (l lab) sql() *sql.DB {
	db := must(sql.Open("sqlite3", filepath.Join(l.Dir(), "archive.db")))
	l.t.Cleanup(func() { _ = db.Close() })
	return db
}
