package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

func TestWhatWasReportedSurvivesKills(t *testing.T) {
	l := newLab(t)
	staging := l.aside()
	written := map[string]bool{}
	reported := map[string]string{} // digests by snapshot id
	for range 200 {
		w := l.watch()
		for range 1 + rand.N(4) { //nolint:gosec // Only a moment is chosen.
			state := backendtest.State(len(written) + 1)
			written[digest(state)] = true
			// Renamed, so that whatever is recorded must be one of these.
			staging.write("next", state)
			must(t, os.Rename(filepath.Join(staging.Dir, "next"), filepath.Join(l.Dir, "terraform.tfstate")))
			time.Sleep(rand.N(5 * time.Millisecond)) //nolint:gosec // Only a moment is chosen.
		}
		must(t, w.Kill())
		for _, e := range w.Events() {
			if e.Is("recorded") {
				reported[fmt.Sprint(e.Attrs["id"])] = fmt.Sprint(e.Attrs["sha256"])
			}
		}
	}
	t.Logf("%d of %d versions were reported", len(reported), len(written))
	if len(reported) == 0 {
		t.Fatal("nothing was recorded")
	}
	l.run(binary, "verify")
	for id, want := range reported {
		if got := digest(l.run(binary, "export", id)); got != want || !written[got] {
			t.Errorf("snapshot %s exports as %s, but was reported as %s", id, got, want)
		}
	}
	report[logReport](l, "log").wantRisingSerials(t)
}
