package snapshot

import (
	"errors"
	"testing"
	"time"
)

func openTwice(t *testing.T) (archives [2]*Archive) {
	dir := t.TempDir()
	for i := range archives {
		a, err := Open(t.Context(), Options{Dir: dir, Create: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = a.Close() })
		archives[i] = a
	}
	return archives
}

func TestAWaitThatRunsOutIsExplained(t *testing.T) {
	archives := openTwice(t)
	if _, err := archives[1].writer.Exec(`PRAGMA busy_timeout = 0`); err != nil {
		t.Fatal(err)
	}
	write := func(*Tx) error { return archives[1].Write(t.Context(), func(*Tx) error { return nil }) }
	if err := archives[0].Write(t.Context(), write); !errors.Is(err, errBusy) {
		t.Errorf("got %v", err)
	}
	if err := write(nil); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}

func TestAFullDiskLosesOnlyItsTransaction(t *testing.T) {
	a := openTwice(t)[0]
	if _, err := a.writer.Exec(`CREATE TABLE filler (data); PRAGMA max_page_count = 200`); err != nil {
		t.Fatal(err)
	}
	fill := func(size int) error {
		return a.Write(t.Context(), func(tx *Tx) error {
			return errors.Join(tx.exec(`INSERT INTO filler VALUES (1)`), tx.exec(`INSERT INTO filler VALUES (zeroblob(?))`, size))
		})
	}
	if tooMuch, little := fill(1<<20), fill(1); tooMuch == nil || little != nil {
		t.Fatalf("got %v, and then %v", tooMuch, little)
	}
	var rows int
	if err := a.reader.QueryRow(`SELECT count(*) FROM filler`).Scan(&rows); err != nil || rows != 2 {
		t.Errorf("%d rows (%v)", rows, err)
	}
}

func TestFarTimesKeepTheirOrder(t *testing.T) {
	in := func(year int) int64 { return unixNano(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)) }
	if in(1601) >= in(1980) || in(2100) >= in(2300) {
		t.Error("they wrapped round")
	}
}
