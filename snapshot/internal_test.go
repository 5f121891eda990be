package snapshot

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/migrations"
)

func TestConnectionsAreDurable(t *testing.T) {
	a, err := Open(t.Context(), Options{Dir: t.TempDir(), Create: true})
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	for _, db := range []*sql.DB{a.writer, a.reader} {
		for pragma, want := range map[string]string{
			"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "foreign_keys": "1", "secure_delete": "1",
			"busy_timeout": "60000", "temp_store": "2", "journal_size_limit": "4194304",
		} {
			var got string
			if err := db.QueryRow("PRAGMA " + pragma).Scan(&got); err != nil || got != want {
				t.Errorf("%s is %q, not %q (%v)", pragma, got, want, err)
			}
		}
	}
	if files, err := fs.Glob(migrations.Files, "*.sql"); err != nil || len(files) != migrations.Latest {
		t.Errorf("migrations.Latest does not count %v", files)
	}
}

var anyState = rapid.Custom(func(t *rapid.T) []byte {
	instance := rapid.Map(rapid.IntRange(0, 5), func(n int) string { return fmt.Sprintf(`{"attributes":{"id":"object-%d"}}`, n) })
	resource := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf(`{"type":"t%d","name":"n%d","instances":[%s]}`, rapid.IntRange(0, 2).Draw(t, "type"), rapid.IntRange(0, 3).Draw(t, "name"),
			strings.Join(rapid.SliceOfN(instance, 0, 4).Draw(t, "instances"), ","))
	})
	data := fmt.Appendf(nil, `{"version":4,"serial":%d,"resources":[%s]}`, rapid.IntRange(0, 20).Draw(t, "serial"),
		strings.Join(rapid.SliceOfN(resource, 0, 6).Draw(t, "resources"), ","))
	if rapid.IntRange(0, 9).Draw(t, "torn") == 0 {
		data = data[:rapid.IntRange(0, len(data)).Draw(t, "length")]
	}
	return data
})

// roundTrip encodes doc against base, and returns what that decodes to.
func roundTrip(t rapid.TB, c *codec, doc, base *tfstate.Document) (pieces []*tfstate.Piece) {
	for _, d := range plan(doc, base) {
		chunk, err := c.encode(d, base.Pieces())
		if err != nil {
			t.Fatal(err)
		}
		steps, err := c.decode(chunk, base.Pieces())
		if err != nil {
			t.Fatal(err)
		}
		pieces = apply(pieces, steps, base.Pieces())
	}
	return pieces
}

func TestDeltaRoundTrip(t *testing.T) {
	c := new(codec)
	rapid.Check(t, func(t *rapid.T) {
		base, data := tfstate.Parse(anyState.Draw(t, "base"), nil), anyState.Draw(t, "next")
		pieces := roundTrip(t, c, tfstate.Parse(data, nil), base)
		if !bytes.Equal(tfstate.Assemble(pieces).Bytes(), data) {
			t.Fatal("the bytes changed")
		}
	})
}

func FuzzChunk(f *testing.F) {
	const text = `{"version":4,"resources":[{"type":"a","instances":[{"id":1},{"id":2}]}]}`
	base := tfstate.Parse([]byte(text), nil)
	c := new(codec)
	seed, err := c.encode(plan(tfstate.Parse([]byte(strings.Replace(text, "2", "3", 1)), nil), base)[0], base.Pieces())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, chunk []byte) {
		steps, err := c.decode(chunk, base.Pieces())
		if err == nil && slices.ContainsFunc(apply(nil, steps, base.Pieces()), func(p *tfstate.Piece) bool { return p.Text() == "" }) {
			t.Error("an empty piece was decoded")
		}
	})
}
