package timeline

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Forget takes a secret out of every dossier. One can have it though no snapshot
// does, after a prune that could not sort its secrets.
func (t *Timeline) Forget(ctx context.Context, value string) error {
	mask := maskOf(value)
	mask.Recall(mask.Values()) // Of a large value, a dossier has only the ends.
	states, err := t.archive.States(ctx)
	for i := 0; i < len(states) && err == nil; i++ {
		err = t.editDossier(ctx, states[i], func(d *Dossier) (err error) {
			d.Hidden = slices.DeleteFunc(d.Hidden, mask.Knows)
			for j := 0; j < len(d.Vaults) && err == nil; j++ {
				d.Vaults[j], err = d.Vaults[j].without(t.keys, mask.Knows)
			}
			return err
		})
	}
	return err
}

// editDossier stores a change to a state's dossier, if there is one.
func (t *Timeline) editDossier(ctx context.Context, state snapshot.State, edit func(*Dossier) error) error {
	for done := false; !done; {
		stored, err := t.archive.Dossier(ctx, state)
		if err != nil {
			return err
		}
		d := decodeDossier(stored.Body)
		before, _ := json.Marshal(d) // It has been encoded before.
		if err := edit(d); err != nil {
			return err
		}
		if stored.Body, err = json.Marshal(d); err != nil || slices.Equal(stored.Body, before) {
			return err
		}
		err = t.archive.Write(ctx, func(tx *snapshot.Tx) (err error) {
			if done, err = tx.PutDossier(state, stored, snapshot.Holdings{}); err != nil {
				return err
			}
			// An Amendment that is under way will not be stored now.
			return tx.MarkAffected(snapshot.Subject{Kind: snapshot.StateSubject, Location: state.Location}, snapshot.Due{Removal: true})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
