package timeline_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type tester interface {
	Helper()
	Fatal(args ...any)
	Context() context.Context
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *snapshot.Archive {
	t.Helper()
	archive, err := snapshot.Open(t.Context(), snapshot.Options{Dir: t.TempDir(), Create: true, MinFree: 1})
	check(t, err)
	t.Cleanup(func() { check(t, archive.Close()) })
	return archive
}

func versionsOf(name string, files ...[]byte) []snapshot.Version {
	versions := make([]snapshot.Version, len(files))
	for i, file := range files {
		versions[i] = snapshot.Version{
			Location: backend.Location{Name: name}, Position: snapshot.Position{Written: time.Unix(int64(1000+i), 0)}, Listed: true, ID: fmt.Sprint(i),
			Document: tfstate.Parse(file, nil), SHA256: sha256.Sum256(file),
		}
	}
	return versions
}

// record adds the versions of one state, and returns its history.
func record(t tester, archive *snapshot.Archive, versions []snapshot.Version) *snapshot.History {
	check(t, archive.Write(t.Context(), func(tx *snapshot.Tx) (err error) {
		for i := 0; i < len(versions) && err == nil; i++ {
			_, _, err = tx.Add(versions[i])
		}
		return err
	}))
	h, err := archive.HistoryAt(t.Context(), versions[0].Location)
	check(t, err)
	return h
}

func storeDossier(t tester, archive *snapshot.Archive, keys *tfstate.Keyring, h *snapshot.History) {
	amendment, err := timeline.New(archive, keys).Amend(t.Context(), h)
	check(t, err)
	if amendment != nil {
		check(t, archive.Write(t.Context(), amendment.Store))
	}
}
