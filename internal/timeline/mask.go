package timeline

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Mask returns a Mask that knows the secrets of all of the histories' versions,
// and of the states that have had the same objects: a password that has been
// changed may live on in a script or a tag, and move on with it.
func (t *Timeline) Mask(ctx context.Context, histories ...*snapshot.History) (*secret.Mask, error) {
	mask := new(secret.Mask)
	return mask, t.learn(ctx, mask, histories...)
}

func (t *Timeline) learn(ctx context.Context, mask *secret.Mask, histories ...*snapshot.History) error {
	known := map[backend.Location]bool{}
	for _, h := range histories {
		if h == nil {
			continue
		}
		_, unread, err := t.recall(ctx, mask, h, known)
		if err != nil {
			return err
		}
		previous := Nothing()
		for v := range New(t.archive, t.keys).forward(ctx, unread) {
			learnStep(mask, previous, v.state)
			previous = v.state
		}
	}
	return ctx.Err()
}

func learnStep(mask *secret.Mask, before, after *tfstate.State) {
	_, come := tfstate.Unshared(before, after)
	mask.AddPart(after, slices.Values(come))
}

// recall adds the secrets in the dossiers of h and of its kin, but for the kin
// that are known already. It returns h's dossier, and the snapshots that it lacks.
func (t *Timeline) recall(
	ctx context.Context, mask *secret.Mask, h *snapshot.History, known map[backend.Location]bool,
) (stored snapshot.Dossier, unread []*snapshot.Snapshot, err error) {
	kin, err := t.archive.Kin(ctx, h.State)
	if err != nil {
		return stored, nil, err
	}
	var d *Dossier
	for _, state := range append(slices.DeleteFunc(kin, func(s snapshot.State) bool { return known[s.Location] }), h.State) {
		if stored, err = t.archive.Dossier(ctx, state); err != nil {
			return stored, nil, err
		}
		d, known[state.Location] = decodeHead(stored.Body), true
		mask.Recall(d.Hidden, !d.Lacking)
		t.unlock(mask, d.Vaults)
	}
	if d.leadsInto(h) && !t.CanRetry(d) {
		return stored, h.Snapshots[d.Read:], nil
	}
	return stored, h.Snapshots, nil
}

// decodeHead reads the fields of a dossier that come before its Keychain. A diff
// waits for this, and the rest is far longer.
func decodeHead(body []byte) *Dossier {
	for name := range gjson.ParseBytes(body).ForEach {
		if name.Str == "keychain" || name.Str == "secrets" {
			return decodeDossier(append(slices.Clone(body[:name.Index-len(",")]), '}'))
		}
	}
	return decodeDossier(body)
}

func maskOf(values ...string) *secret.Mask {
	mask := new(secret.Mask)
	mask.Recall(values, true)
	return mask
}
