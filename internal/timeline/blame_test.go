package timeline_test

import (
	"database/sql"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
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

func TestDamageIsToldFromACorruptState(t *testing.T) {
	archive := open(t)
	h := record(t, archive, versionsOf("state", statetest.JSON("l", 1, "t.a=1"), []byte(`{"version":4,`), statetest.JSON("l", 2, "t.a=2")))
	db, err := sql.Open("sqlite3", filepath.Join(archive.Dir(), "archive.db"))
	check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `UPDATE chunks SET sealed = zeroblob(64) WHERE id = 3`)
	check(t, err)

	asked := timeline.New(archive, nil)
	_, err = asked.Blame(t.Context(), h, "t.a", false)
	check(t, err)
	if skipped := asked.Skipped(); len(skipped) != 2 || skipped[0].Damaged || !skipped[1].Damaged {
		t.Errorf("skipped %+v; want a corrupt state, and then damage", skipped)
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
