package timeline

import (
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
// to show that they are secret, and that must stay masked. The state's kin are
// given those that live on in theirs.
//
// What our passphrases do not open cannot be sorted so. A prune then keeps all
// that is known, and a purge none of it.
func (t *Timeline) Bequest(ctx context.Context, h *snapshot.History, kept []*snapshot.Snapshot, action snapshot.Action) ([]byte, error) {
	all, err := t.Mask(ctx, h)
	if err != nil {
		return nil, err
	}
	values, _ := all.Values()
	if err := t.endowKin(ctx, h.State, values); err != nil {
		return nil, err
	}
	var d Dossier
	own := New(t.archive, t.keys) // to learn what it skips
	if err := own.inherit(ctx, &d, values, kept); err != nil {
		return nil, err
	}
	if action == snapshot.Prune {
		old, err := t.StoredDossier(ctx, h.State)
		if err != nil {
			return nil, err
		}
		if d.Vaults = append(d.Vaults, t.unlock(new(secret.Mask), old.Vaults)...); len(own.skipped) > 0 {
			d.hide(old.Hidden)
		}
	}
	return json.Marshal(d)
}

func (t *Timeline) endowKin(ctx context.Context, state snapshot.State, values []string) error {
	kin, err := t.archive.Kin(ctx, state)
	for i := 0; i < len(kin) && err == nil; i++ {
		err = t.editDossier(ctx, kin[i], func(d *Dossier) error {
			h, err := t.archive.History(ctx, kin[i])
			if err != nil {
				return err
			}
			known := d.Mask()
			t.unlock(known, d.Vaults)
			return t.inherit(ctx, d, unknownTo(known, values), h.Snapshots)
		})
	}
	return err
}

// inherit enters the values that live on in some snapshots. Those that only
// encrypted ones have go into a vault.
func (t *Timeline) inherit(ctx context.Context, d *Dossier, values []string, snapshots []*snapshot.Snapshot) error {
	inClear, err := t.livingOn(ctx, values, only(snapshots, tfstate.Format.Clear))
	if d.hide(inClear); err != nil {
		return err
	}
	encrypted := only(snapshots, func(f tfstate.Format) bool { return f == tfstate.Encrypted })
	if values, err = t.livingOn(ctx, values, encrypted); len(values) > 0 {
		var newest *tfstate.DerivedKey
		for v := range t.forward(ctx, encrypted) {
			newest = v.state.Key
		}
		if newest != nil {
			d.Vaults = append(d.Vaults, newVault(newest, values))
		}
	}
	return err
}

// declassify enters the values in d's vaults that new clear versions give away,
// so that masking them there needs no passphrase.
func (t *Timeline) declassify(ctx context.Context, d *Dossier, snapshots []*snapshot.Snapshot) error {
	if snapshots = only(snapshots, tfstate.Format.Clear); len(snapshots) == 0 {
		return nil
	}
	var sealed secret.Mask
	t.unlock(&sealed, d.Vaults)
	values, _ := sealed.Values()
	values, err := t.livingOn(ctx, values, snapshots)
	d.hide(values)
	return err
}

// livingOn returns the traces of the values that some snapshots hold, and do not
// show to be secret.
func (t *Timeline) livingOn(ctx context.Context, values []string, snapshots []*snapshot.Snapshot) (traces []string, err error) {
	if len(values) == 0 {
		return nil, nil
	}
	evident, err := t.Mask(ctx, &snapshot.History{Snapshots: snapshots}) // of no state, so without a dossier
	if values = unknownTo(evident, values); err != nil || len(values) == 0 {
		return nil, err
	}
	texts := map[string]bool{}
	for _, found := range t.matching(ctx, snapshots, maskOf(values...).Knows) {
		for _, text := range found {
			texts[text] = true
		}
	}
	held := strings.Join(slices.Collect(maps.Keys(texts)), "\n")
	for _, value := range values {
		traces = append(traces, secret.Traces(value, held)...)
	}
	return traces, ctx.Err()
}

func unknownTo(mask *secret.Mask, values []string) []string {
	known, _ := mask.Values()
	slices.Sort(known)
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		_, found := slices.BinarySearch(known, value)
		return found
	})
}

func only(snapshots []*snapshot.Snapshot, wanted func(tfstate.Format) bool) []*snapshot.Snapshot {
	return slices.DeleteFunc(slices.Clone(snapshots), func(s *snapshot.Snapshot) bool { return !wanted(s.Format) })
}
