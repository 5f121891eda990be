// Package capturetest records into a temporary archive, and describes what
// arrived there in words that a test can compare.
package capturetest

import (
	"bytes"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// MaxSize is the size limit of a Rig's states.
const MaxSize = 1 << 20

// Rig is a Recorder and its archive.
type Rig struct {
	*capture.Recorder
	Archive *snapshot.Archive
	Log     *slog.Logger

	t testing.TB
}

// New returns a Rig with an empty archive.
func New(t testing.TB) *Rig { return Open(t, filepath.Join(t.TempDir(), "archive"), 1) }

// Open returns a Rig for the archive in dir, as a new process would have.
func Open(t testing.TB, dir string, minFree uint64) *Rig {
	archive, err := snapshot.Open(t.Context(), snapshot.Options{Dir: dir, Create: true, MinFree: minFree})
	bt.Must(t, err)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	r := &Rig{capture.NewRecorder(t.Context(), archive, capture.Options{MaxSize: MaxSize, Log: log}), archive, log, t}
	t.Cleanup(func() {
		r.Close()
		bt.Must(t, archive.Close())
	})
	return r
}

// Attach returns a new Source, which knows only what the archive does.
func (r *Rig) Attach(b backend.Backend) *capture.Source {
	source, err := r.Source(r.t.Context(), b)
	bt.Must(r.t, err)
	return source
}

// Once records a backend as the snapshot command does.
func (r *Rig) Once(b backend.Backend) {
	r.t.Helper()
	bt.Must(r.t, r.Attach(b).Once(r.t.Context()))
}

// Histories returns what is recorded of each state that has the name.
func (r *Rig) Histories(name string) (histories []*snapshot.History) {
	states, err := r.Archive.States(r.t.Context())
	bt.Must(r.t, err)
	for _, state := range states {
		if state.Name == name {
			h, err := r.Archive.History(r.t.Context(), state)
			bt.Must(r.t, err)
			histories = append(histories, h)
		}
	}
	return histories
}

// Story returns a state's snapshots, oldest first, as in "1 2/ann deleted". A
// number stands for exactly backendtest.State of it, and a word for any other
// content's format. After a slash comes who held the lock.
func (r *Rig) Story(name string) string {
	var words []string
	for _, h := range r.Histories(name) {
		for _, s := range h.Snapshots {
			word := string(s.Format)
			if s.HasContent() && bytes.Equal(r.Content(s), bt.State(int(s.Serial))) {
				word = fmt.Sprint(s.Serial)
			}
			if s.Lock != nil {
				word += "/" + s.Lock.Who
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// Content reads a snapshot back.
func (r *Rig) Content(s *snapshot.Snapshot) []byte {
	doc, err := r.Archive.NewReader().Read(r.t.Context(), s)
	bt.Must(r.t, err)
	return doc.Bytes()
}

// WantStory checks a state's Story.
func (r *Rig) WantStory(name, want string) {
	r.t.Helper()
	if got := r.Story(name); got != want {
		r.t.Errorf("%s has history %q, want %q", name, got, want)
	}
}

// AwaitStory waits for a state to have a Story.
func (r *Rig) AwaitStory(name, want string) {
	r.t.Helper()
	defer r.WantStory(name, want) // to say what it was, if the wait fails
	bt.Eventually(r.t, "a history", func() bool { return r.Story(name) == want })
}

// Problems returns what the status command would show, sorted, each as
// "kind subject: message".
func (r *Rig) Problems() (problems []string) {
	sources, err := r.Archive.Sources(r.t.Context())
	bt.Must(r.t, err)
	for _, source := range sources {
		for _, p := range source.Problems {
			problems = append(problems, fmt.Sprintf("%s %s: %s", p.Kind, p.With(), p.Message))
		}
	}
	slices.Sort(problems)
	return problems
}

// WantProblems checks that there is one problem for each text, and contains it.
func (r *Rig) WantProblems(texts ...string) {
	r.t.Helper()
	if got := r.Problems(); !slices.EqualFunc(got, texts, strings.Contains) {
		r.t.Errorf("got problems %q, want %q", got, texts)
	}
}

// AwaitProblems waits until WantProblems would pass.
func (r *Rig) AwaitProblems(texts ...string) {
	r.t.Helper()
	bt.Eventually(r.t, fmt.Sprintf("problems %q", texts), func() bool { return slices.EqualFunc(r.Problems(), texts, strings.Contains) })
}
