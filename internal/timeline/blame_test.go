package timeline_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// thing is an object, and what a blame of it should say.
type thing struct {
	id, created, resized int
	moves                []int // serials, newest first
}

// drawHistory returns the versions of a state, and what the last one holds.
func drawHistory(t *rapid.T) (files [][]byte, things map[string]thing) {
	addresses := rapid.SampledFrom([]string{"t.a", "t.b", "t.c[0]", "t.c[1]", `module.m["[x"].t.a`, `module.n.t.d["k[0"]`})
	things = map[string]thing{}
	for serial := range rapid.IntRange(1, 25).Draw(t, "versions") {
		at, to := addresses.Draw(t, "at"), addresses.Draw(t, "to")
		_, taken := things[to]
		switch it, exists := things[at]; {
		case !exists:
			things[at] = thing{id: serial, created: serial, resized: serial}
		case !taken:
			it.moves = append([]int{serial}, it.moves...)
			things[to] = it
			delete(things, at)
		case at == to:
			delete(things, at)
		default:
			it.resized = serial
			things[at] = it
		}
		var objects []string
		for _, address := range slices.Sorted(maps.Keys(things)) {
			objects = append(objects, fmt.Sprintf(`%s={"id":"i-%d","size":%d}`, address, things[address].id, things[address].resized))
		}
		files = append(files, statetest.JSON("lineage", serial, objects...))
	}
	return files, things
}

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
	check(t, archive.Write(t.Context(), amendment.Store))
}

func TestASecretOfAStateThatWasDecryptedStaysMasked(t *testing.T) {
	archive, keys, old := open(t), tfstate.NewKeyring("fake-passphrase-for-tests"), rand.Text()
	state := func(serial int, password string) []byte {
		return statetest.JSON("l", serial, `t.db={"id":"d","password":"`+password+`"}`, `t.vm={"id":"v","note":"use `+old+`"}`)
	}
	envelope, err := os.ReadFile("../tfstate/testdata/encrypted.tfstate")
	check(t, err)
	encrypted, err := keys.EncryptLike(envelope, state(1, old))
	check(t, err)
	h := record(t, archive, versionsOf("state", encrypted, state(2, old), state(3, rand.Text())))
	storeDossier(t, archive, keys, h)

	blames, err := timeline.New(archive, nil).Blame(t.Context(), h, "t.vm", false)
	check(t, err)
	if note := blames[0].Attributes[1]; !note.Value.IsHidden() {
		t.Errorf("%s is shown", note.Path)
	}
}

// The order of arrival decides how the history is stored, and so where it is cut
// into stretches. A dossier decides whether moves are known beforehand.
func TestBlameFollowsMovesHoweverTheHistoryIsStored(t *testing.T) {
	archive, states := open(t), 0
	rapid.Check(t, func(t *rapid.T) {
		files, things := drawHistory(t)
		states++
		h := record(t, archive, rapid.Permutation(versionsOf(fmt.Sprint("state", states), files...)).Draw(t, "arrival"))
		if rapid.Bool().Draw(t, "dossier") {
			storeDossier(t, archive, nil, h)
		}
		for address, want := range things {
			blames, err := timeline.New(archive, nil).Blame(t.Context(), h, tfstate.Target(address), false)
			check(t, err)
			got := thing{id: want.id, created: int(blames[0].Attributes[0].Snapshot.Serial), resized: int(blames[0].Attributes[1].Snapshot.Serial)}
			for _, move := range blames[0].Moves {
				got.moves = append(got.moves, int(move.Snapshot.Serial))
			}
			if fmt.Sprint(got) != fmt.Sprint(want) || len(blames) != 1 {
				t.Errorf("%s has %d blames, the first %+v; want one, %+v", address, len(blames), got, want)
			}
		}
	})
}
