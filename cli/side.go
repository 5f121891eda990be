package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// side is a state to show or compare: a file, a snapshot, or the nothing that
// came before a history.
type side struct {
	name     string
	history  *snapshot.History // nil for a file
	snapshot *snapshot.Snapshot
	state    *tfstate.State // set by load
}

func recordedSide(h *snapshot.History, s *snapshot.Snapshot) *side {
	return &side{name: h.State.Name, history: h, snapshot: s}
}

func isFile(text string) bool {
	info, err := os.Stat(text)
	return text == capture.Stdin || err == nil && !info.IsDir()
}

// side resolves a file or a REV. One that names no state is of sibling's, if given.
func (a *app) side(ctx context.Context, text string, sibling *snapshot.History) (*side, error) {
	if isFile(text) {
		return &side{name: text}, nil
	}
	h, s, err := a.revisionBeside(ctx, text, sibling)
	if err != nil {
		if !strings.Contains(text, "@") && strings.Contains(text, ".") {
			err = fmt.Errorf("there is no file %s, and %w", text, err)
		}
		return nil, err
	}
	return recordedSide(h, s), nil
}

// load reads the sides' states.
func (a *app) load(ctx context.Context, sides ...*side) error {
	t, err := a.timeline()
	if err != nil {
		return err
	}
	var snapshots []*snapshot.Snapshot
	for _, s := range sides {
		snapshots = append(snapshots, s.snapshot)
	}
	states, err := t.States(ctx, snapshots...)
	if err != nil {
		return err
	}
	var previous *tfstate.Document
	for i, s := range sides {
		if s.state = states[i]; s.history != nil {
			continue
		}
		data, err := capture.ReadFile(s.name, a.stdin, a.config.MaxStateSize)
		if err == nil {
			previous = tfstate.Parse(data, previous)
			s.state, err = previous.State(a.keys)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", s.name, backend.Cause(err))
		}
	}
	return nil
}

// mask returns one that knows every secret that the sides' states have ever had.
// A file counts as a version of the recorded states that have had its lineage.
func (a *app) mask(ctx context.Context, sides ...*side) (*secret.Mask, error) {
	if a.open(ctx) != nil {
		return new(secret.Mask), nil //nolint:nilerr // The sides are files then, which need no archive.
	}
	t := timeline.New(a.archive, a.keys)
	var histories []*snapshot.History
	for _, s := range sides {
		if s.history != nil {
			histories = append(histories, s.history)
		} else if same, err := t.OfLineage(ctx, s.state.Lineage); err == nil {
			histories = append(histories, same...)
		} else {
			return nil, err
		}
	}
	if len(histories) > 0 { // Their kin are known only once they are audited.
		if _, err := a.auditor(ctx); err != nil {
			return nil, err
		}
	}
	histories = slices.CompactFunc(histories, func(g, h *snapshot.History) bool { return g.State == h.State })
	mask, err := t.Mask(ctx, histories...)
	for _, s := range sides {
		if s.history != nil && err == nil {
			mask.HasRecalled(s.state)
		}
	}
	return mask, err
}

func (s *side) String() string {
	switch {
	case s.snapshot != nil:
		return fmt.Sprintf("%s (%s)", s.name, moment(s.snapshot))
	case s.history != nil:
		return "nothing (the history starts here)"
	default:
		return fmt.Sprintf("%s (%s)", s.name, (&snapshot.Snapshot{Summary: s.state.Summary}).Describe())
	}
}

type sideJSON struct {
	Name     string      `json:"name"`
	Snapshot *momentJSON `json:"snapshot,omitempty"`
	Serial   int64       `json:"serial"`
	Lineage  string      `json:"lineage"`
	Tool     string      `json:"terraform_version"`
}

func (s *side) json() sideJSON {
	return sideJSON{s.name, newMomentJSON(s.snapshot), s.state.Serial, s.state.Lineage, s.state.Tool}
}
