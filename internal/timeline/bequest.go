package timeline

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Bequest returns the dossier for a history that is about to lose all snapshots
// but kept. It has only the secrets that live on in those without anything there
// to show that they are secret, and that must stay masked. A vault that our
// passphrases do not open cannot be sorted so: a prune leaves it, and a purge does not.
func (t *Timeline) Bequest(ctx context.Context, h *snapshot.History, kept []*snapshot.Snapshot, action snapshot.Action) ([]byte, error) {
	all, err := t.Mask(ctx, h)
	if err != nil {
		return nil, err
	}
	values, _ := all.Values()
	plain := slices.DeleteFunc(slices.Clone(kept), func(s *snapshot.Snapshot) bool { return !s.Format.Clear() })
	encrypted := slices.DeleteFunc(slices.Clone(kept), func(s *snapshot.Snapshot) bool { return s.Format != tfstate.Encrypted })
	var d Dossier
	if d.Hidden, err = t.livingOn(ctx, values, plain); err != nil {
		return nil, err
	}
	if action == snapshot.Prune && len(encrypted) > 0 {
		old, err := t.StoredDossier(ctx, h.State)
		if err != nil {
			return nil, err
		}
		d.Vaults = t.unlock(new(secret.Mask), old.Vaults)
	}
	if values, err = t.livingOn(ctx, values, encrypted); len(values) > 0 {
		var newest *tfstate.DerivedKey
		for v := range t.forward(ctx, encrypted) {
			newest = v.state.Key
		}
		if newest != nil {
			d.Vaults = append(d.Vaults, newVault(newest, values))
		}
	}
	body, encodeErr := json.Marshal(d)
	return body, cmp.Or(err, ctx.Err(), encodeErr)
}

// livingOn returns the values that some snapshots hold, and do not show to be secret.
func (t *Timeline) livingOn(ctx context.Context, values []string, snapshots []*snapshot.Snapshot) ([]string, error) {
	own, err := t.Mask(ctx, &snapshot.History{Snapshots: snapshots}) // of no state, so without a dossier
	if err != nil {
		return nil, err
	}
	evident, _ := own.Values()
	slices.Sort(evident)
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		_, found := slices.BinarySearch(evident, value)
		return found
	})
	if len(values) == 0 {
		return nil, nil
	}
	texts := map[string]bool{}
	for _, found := range t.matching(ctx, snapshots, maskOf(values...).Knows) {
		for _, text := range found {
			texts[text] = true
		}
	}
	held := strings.Join(slices.Collect(maps.Keys(texts)), "\n")
	return slices.DeleteFunc(values, func(value string) bool { return !maskOf(value).Knows(held) }), ctx.Err()
}
