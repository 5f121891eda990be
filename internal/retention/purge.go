package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// minSecretLength keeps a slip from matching every snapshot there is.
const minSecretLength = 6

// Chosen returns the plan that removes some snapshots.
func Chosen(ctx context.Context, archive *snapshot.Archive, snapshots []*snapshot.Snapshot) (Plan, error) {
	var states []snapshot.State
	chosen := map[snapshot.ID]bool{}
	for _, s := range snapshots {
		if !s.HasContent() {
			return nil, fmt.Errorf("snapshot %s records that %s was deleted, and has nothing to erase", s.ID, s.State)
		}
		chosen[s.ID], states = true, append(states, s.State)
	}
	slices.SortFunc(states, func(a, b snapshot.State) int { return strings.Compare(a.String(), b.String()) })
	states = slices.CompactFunc(states, func(a, b snapshot.State) bool { return a.Location == b.Location })
	return plan(ctx, archive, states, func(h *snapshot.History) ([]*snapshot.Snapshot, error) {
		return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool { return !chosen[s.ID] }), nil
	})
}

// Holding returns the plan that removes every snapshot that holds a secret. t
// then has those that could not be searched.
func Holding(ctx context.Context, archive *snapshot.Archive, t *timeline.Timeline, secret string) (Plan, error) {
	if len(strings.TrimSpace(secret)) < minSecretLength {
		return nil, errors.New("the secret is too short to be told from other text; purge its snapshots by their ids")
	}
	states, err := archive.States(ctx)
	if err != nil {
		return nil, err
	}
	return plan(ctx, archive, states, func(h *snapshot.History) ([]*snapshot.Snapshot, error) { return t.Holders(ctx, h, secret) })
}
