package capture_test

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const key = "app/terraform.tfstate"

// Some tools give the cache a serial and a lineage of its own.
var backendCache = []byte(`{"version": 3, "serial": 1, "lineage": "0c9d", "backend": {"type": "s3", "config": {}},
		"modules": [{"path": ["root"], "outputs": {}, "resources": {}}]}`)

func TestMain(m *testing.M) { bt.Main(m) }

// inEachStore runs a test on a directory and on a versioned bucket.
func inEachStore(t *testing.T, test func(*testing.T, bt.Store, *capturetest.Rig)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(t, bt.NewDir(t), capturetest.New(t)) })
	t.Run("s3", func(t *testing.T) { test(t, bt.NewVersionedBucket(t), capturetest.New(t)) })
}

func TestStatesAreRecognisedByContent(t *testing.T) {
	inEachStore(t, func(t *testing.T, store bt.Store, rig *capturetest.Rig) {
		states := []string{key, "prod/network", "env:/é +/k", "terraform.tfstate.d/blue/terraform.tfstate", ".terragrunt-cache/a/b/terraform.tfstate"}
		for _, key := range states {
			store.Put(key, bt.State(1))
		}
		others := map[string][]byte{
			".terraform/terraform.tfstate": backendCache, "data-dir/terraform.tfstate": backendCache,
			"package.json": []byte(`{"version": 4}`), "empty": nil, "video": bytes.Repeat([]byte{1}, 2*capturetest.MaxSize),
		}
		for key, content := range others {
			store.Put(key, content)
		}
		rig.Once(store.Backend(""))
		for _, key := range states {
			rig.WantStory(store.Name(key), "1")
		}
		for key := range others {
			bt.Equal(t, "histories of "+key, len(rig.Histories(store.Name(key))), 0)
		}
		rig.WantProblems()
	})
}

func TestWhateverReplacesAStateIsKept(t *testing.T) {
	inEachStore(t, func(t *testing.T, store bt.Store, rig *capturetest.Rig) {
		const key = "prod/network"
		contents := [][]byte{
			bt.State(1), []byte(`{"version": 5, "new": true}`), bytes.Repeat([]byte("["), 100_000), {}, bt.State(1),
		}
		for _, content := range contents {
			store.Put(key, content)
			rig.Once(store.Backend(""))
		}
		store.Delete(key)
		rig.Once(store.Backend(""))
		rig.Once(store.Backend(""))
		rig.WantStory(store.Name(key), "1 unknown corrupt empty 1 deleted")
		for i, want := range contents {
			bt.Equal(t, "content", rig.Content(rig.Histories(store.Name(key))[0].Snapshots[i]), want)
		}
	})
}

func TestHugeStateIsNamedAndStopsNothingElse(t *testing.T) {
	inEachStore(t, func(_ *testing.T, store bt.Store, rig *capturetest.Rig) {
		store.Put("huge", append(bt.State(1), bytes.Repeat([]byte(" "), capturetest.MaxSize)...))
		store.Put(key, bt.State(1))
		rig.Once(store.Backend(""))
		rig.WantStory(store.Name(key), "1")
		rig.WantProblems("unreadable " + store.Name("huge") + ": it is larger than max_state_size")
	})
}

func TestRecordingStopsAtTheReserveAndResumes(t *testing.T) {
	inEachStore(t, func(t *testing.T, store bt.Store, rig *capturetest.Rig) {
		store.Put(key, bt.State(1))
		rig.Once(store.Backend(""))
		store.Put(key, bt.State(2))

		full := capturetest.Open(t, rig.Archive.Dir(), math.MaxInt64)
		if err := full.Attach(store.Backend("")).Once(t.Context()); err != nil && !errors.Is(err, snapshot.ErrLowSpace) {
			t.Fatal(err)
		}
		rig.WantStory(store.Name(key), "1")
		if got, want := strings.Join(rig.Problems(), "\n"), "unrecorded "+store.Name(key)+": "+snapshot.ErrLowSpace.Error(); !strings.Contains(got, want) {
			t.Errorf("got problems %q, want %q", got, want)
		}
		rig.Once(store.Backend(""))
		rig.WantStory(store.Name(key), "1 2")
		rig.WantProblems()
	})
}

func TestImportGoesOnPastBadInput(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put("a", bt.State(2))
	dir.Put("b", bt.State(1))
	prod := backend.Location{Name: "prod"}
	err := rig.Import(t.Context(), prod, []string{dir.Name("a"), dir.Name("missing"), capture.Stdin, dir.Name("b")}, strings.NewReader(""))
	if err == nil || !strings.Contains(err.Error(), "missing") || !strings.Contains(err.Error(), "nothing on standard input") {
		t.Errorf("got %v, want both bad inputs named", err)
	}
	bt.Must(t, rig.Import(t.Context(), prod, []string{capture.Stdin}, bytes.NewReader(bt.State(3))))
	rig.WantStory(prod.Name, "2 1 3")
}
