// Package timeline answers questions that span the versions of a state: what
// each run changed, who last changed an attribute, where a value ever stood.
//
// Versions share their unchanged pieces, so a walk through a history costs about
// as much as the changes in it. Only a Dossier is stored.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Timeline reads an archive for one question.
type Timeline struct {
	archive *snapshot.Archive
	keys    *tfstate.Keyring

	mu      sync.Mutex
	skipped []Skipped
	learnt  sync.Map // the states whose keychains have been read
}

// New returns a Timeline. keys may be nil, and so may archive if no snapshot is read.
func New(archive *snapshot.Archive, keys *tfstate.Keyring) *Timeline {
	return &Timeline{archive: archive, keys: keys}
}

// Skipped counts the snapshots of one state that an answer had to leave out.
type Skipped struct {
	State     string `json:"state"`
	Snapshots int    `json:"snapshots"`
	Reason    string `json:"reason"`  // of the first
	Damaged   bool   `json:"damaged"` // the fault is the archive's, not theirs

	first snapshot.Position
}

func (s Skipped) String() string {
	return fmt.Sprintf("%d of the snapshots of %s could not be read: %s", s.Snapshots, s.State, s.Reason)
}

// Skipped returns what the answers so far have left out.
func (t *Timeline) Skipped() []Skipped {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := append([]Skipped{}, t.skipped...)
	slices.SortFunc(list, func(a, b Skipped) int { return cmp.Or(cmp.Compare(a.State, b.State), a.first.Compare(b.first)) })
	return list
}

func (t *Timeline) skip(s *snapshot.Snapshot, reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	damaged := errors.Is(reason, snapshot.ErrDamaged)
	i := slices.IndexFunc(t.skipped, func(k Skipped) bool { return k.State == s.State.Name && k.Damaged == damaged })
	if i < 0 {
		i, t.skipped = len(t.skipped), append(t.skipped, Skipped{State: s.State.Name, Damaged: damaged})
	}
	k := &t.skipped[i]
	if k.Snapshots++; k.Snapshots == 1 || s.Compare(k.first) < 0 {
		k.Reason, k.first = reason.Error(), s.Position
	}
}

// Nothing returns the state that holds no objects.
func Nothing() *tfstate.State {
	state, _ := tfstate.Assemble(nil).State(nil) // An empty file is always readable.
	return state
}

// States returns what snapshots mean, each checked against its SHA-256. A nil
// snapshot and a deletion mean Nothing.
func (t *Timeline) States(ctx context.Context, snapshots ...*snapshot.Snapshot) ([]*tfstate.State, error) {
	states, failures := make([]*tfstate.State, len(snapshots)), make([]error, len(snapshots))
	order := make([]int, 0, len(snapshots))
	for i, s := range snapshots {
		if states[i] = Nothing(); s != nil && s.HasContent() {
			order = append(order, i)
		}
	}
	if len(order) == 0 {
		return states, nil
	}
	// From old to new, one read carries on from the last and shares its pieces.
	slices.SortFunc(order, func(i, j int) int { return snapshots[i].Compare(snapshots[j].Position) })
	reader := t.archive.NewReader()
	var checking sync.WaitGroup
	defer checking.Wait()
	for _, i := range order {
		s := snapshots[i]
		doc, err := reader.Skim(ctx, s)
		if err != nil {
			return nil, err
		}
		checking.Go(func() { failures[i] = s.Check(doc) })
		t.learnKeys(ctx, s)
		if states[i], err = doc.State(t.keys); err != nil {
			return nil, fmt.Errorf("cannot read snapshot %s of %s: %w", s.ID, s.State.Name, err)
		}
	}
	checking.Wait()
	return states, errors.Join(failures...)
}
