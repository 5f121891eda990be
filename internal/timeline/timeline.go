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
	"iter"
	"slices"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// window bounds the memory of the versions that a backward walk holds at once.
const window = 24 << 20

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
	Reason    string `json:"reason"` // of the first
}

func (s Skipped) String() string {
	return fmt.Sprintf("%d of the snapshots of %s could not be read: %s", s.Snapshots, s.State, s.Reason)
}

// Skipped returns what the answers so far have left out.
func (t *Timeline) Skipped() []Skipped {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := append([]Skipped{}, t.skipped...)
	slices.SortFunc(list, func(a, b Skipped) int { return cmp.Compare(a.State, b.State) })
	return list
}

func (t *Timeline) skip(s *snapshot.Snapshot, reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.skipped, func(k Skipped) bool { return k.State == s.State.Name }); i >= 0 {
		t.skipped[i].Snapshots++
	} else {
		t.skipped = append(t.skipped, Skipped{s.State.Name, 1, reason.Error()})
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

// version is a snapshot and what it means.
type version struct {
	*snapshot.Snapshot

	state *tfstate.State
}

// forward yields the readable ones among snapshots, which are oldest first. It
// stops early if ctx ends.
func (t *Timeline) forward(ctx context.Context, snapshots []*snapshot.Snapshot) iter.Seq[version] {
	return func(yield func(version) bool) {
		ctx, stop := context.WithCancel(ctx)
		decoded := make(chan version, readAhead(snapshots))
		go t.decode(ctx, snapshots, decoded)
		for v := range decoded {
			if ctx.Err() == nil && !yield(v) {
				stop()
			}
		}
		stop()
	}
}

// readAhead returns how many versions may be decoded before they are needed.
func readAhead(snapshots []*snapshot.Snapshot) int {
	var total int64
	for _, s := range snapshots {
		total += s.Weight()
	}
	return min(len(snapshots), int(int64(len(snapshots))*window/4/(total+1)))
}

func (t *Timeline) decode(ctx context.Context, snapshots []*snapshot.Snapshot, decoded chan<- version) {
	defer close(decoded)
	reader := t.archive.NewReader()
	for i, s := range snapshots {
		// Each chunk is authenticated, and the last version rests on most of them.
		switch state, err := t.read(ctx, reader, s, i == len(snapshots)-1); {
		case ctx.Err() != nil:
			return
		case err != nil:
			t.skip(s, err)
		default:
			decoded <- version{s, state}
		}
	}
}

func (t *Timeline) read(ctx context.Context, reader *snapshot.Reader, s *snapshot.Snapshot, hash bool) (*tfstate.State, error) {
	if !s.HasContent() {
		return Nothing(), nil
	}
	if s.Format == tfstate.Encrypted && !t.keys.HasPassphrase() {
		return nil, tfstate.ErrNoPassphrase
	}
	doc, err := reader.Skim(ctx, s)
	if err == nil && hash {
		err = s.Check(doc)
	}
	if err != nil {
		return nil, err
	}
	t.learnKeys(ctx, s)
	return doc.StateAs(s.Summary, t.keys)
}

// learnKeys saves time before s is decrypted. Nothing else depends on it.
func (t *Timeline) learnKeys(ctx context.Context, s *snapshot.Snapshot) {
	if s.Format != tfstate.Encrypted || !t.keys.HasPassphrase() {
		return
	}
	if _, done := t.learnt.LoadOrStore(s.State.Location, true); !done {
		d, _ := t.StoredDossier(ctx, s.State)
		t.keys.Learn(d.Keychain)
	}
}

// backward is forward from new to old. Deltas only apply forwards, so it decodes
// a stretch of the history at a time.
func (t *Timeline) backward(ctx context.Context, snapshots []*snapshot.Snapshot) iter.Seq[version] {
	return func(yield func(version) bool) {
		for len(snapshots) > 0 {
			start := len(snapshots) - 1
			for held := int64(0); start > 0 && held < window; start-- {
				held += snapshots[start].Weight()
			}
			for _, v := range slices.Backward(slices.Collect(t.forward(ctx, snapshots[start:]))) {
				if !yield(v) {
					return
				}
			}
			snapshots = snapshots[:start]
		}
	}
}
