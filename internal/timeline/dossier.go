package timeline

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Dossier is what only reading every version of a state can tell. It is kept in
// the archive and carried on from where it ends, so that a long history is read
// once. If a version arrives late, or is removed, it starts again.
type Dossier struct {
	// Hidden is the secret values of the clear versions. Those of encrypted ones
	// stay under their own key. It outlasts a new start: see Bequest.
	Hidden []string `json:"hidden"`

	Read   int         `json:"read"` // how many snapshots, from the oldest
	Last   snapshot.ID `json:"last"`
	Base   snapshot.ID `json:"base"`   // the last that could be read
	Sealed bool        `json:"sealed"` // some were left out for want of a passphrase

	Secrets   []Holding           `json:"secrets"` // oldest first
	Moves     map[string]string   `json:"moves"`   // from one address to another
	Managed   map[snapshot.ID]int `json:"managed"` // in each encrypted snapshot that could be opened
	Unscanned string              `json:"unscanned"`
}

// Holding is a stretch of a history in which one place held one secret.
type Holding struct {
	Secret   string `json:"secret"` // its fingerprint
	Kind     string `json:"kind"`
	Place    string `json:"place"`
	Group    string `json:"group"` // the resource's type, or the output
	Unmarked bool   `json:"unmarked,omitempty"`

	Since    snapshot.ID `json:"since"`
	Until    snapshot.ID `json:"until,omitzero"` // the first snapshot without it
	Replaced bool        `json:"replaced,omitempty"`
}

// Amendment is a Dossier that has been brought up to date, and is yet to be stored.
type Amendment struct {
	state    snapshot.State
	stored   snapshot.Dossier
	holdings snapshot.Holdings
}

// Store does nothing if another process has been quicker.
func (a *Amendment) Store(tx *snapshot.Tx) error {
	_, err := tx.PutDossier(a.state, a.stored, a.holdings)
	return err
}

// StoredDossier returns a state's dossier as it was last stored.
func (t *Timeline) StoredDossier(ctx context.Context, state snapshot.State) (*Dossier, error) {
	stored, err := t.archive.Dossier(ctx, state)
	return decodeDossier(stored.Body), err
}

func decodeDossier(body []byte) *Dossier {
	var d Dossier
	if json.Unmarshal(body, &d) != nil {
		return new(Dossier)
	}
	return &d
}

func continues(h *snapshot.History, read int, last snapshot.ID) bool {
	return read > 0 && read <= len(h.Snapshots) && h.Snapshots[read-1].ID == last
}

// Amend reads the versions that a state's dossier lacks. It returns nil if there are none.
func (t *Timeline) Amend(ctx context.Context, h *snapshot.History) (*Amendment, error) {
	stored, err := t.archive.Dossier(ctx, h.State)
	if err != nil || len(h.Snapshots) == 0 {
		return nil, err
	}
	d, a := decodeDossier(stored.Body), &Amendment{state: h.State, stored: stored}
	if a.holdings.Anew = !continues(h, d.Read, d.Last) || d.Sealed && t.keys.HasPassphrase(); a.holdings.Anew {
		d = &Dossier{Hidden: d.Hidden}
	} else if d.Read == len(h.Snapshots) {
		return nil, nil //nolint:nilnil // Nothing to amend.
	}
	previous := Nothing()
	if base := h.ByID(d.Base); base != nil {
		reader := t.archive.NewReader()
		if previous, err = t.read(ctx, reader, base, false); err != nil { // as when the passphrase is not at hand
			d, previous, a.holdings.Anew = &Dossier{Hidden: d.Hidden}, Nothing(), true
		}
	}
	c, unread := NewCensus(d, t.archive.Fingerprint, t.archive.ObjectKeys()), h.Snapshots[d.Read:]
	own := New(t.archive, t.keys)
	for v := range own.forward(ctx, unread) {
		c.Count(v.Snapshot, previous, v.state)
		previous, d.Base = v.state, v.ID
	}
	for _, s := range unread {
		if d.Sealed = d.Sealed || s.Format == tfstate.Encrypted && !t.keys.HasPassphrase(); s.Lineage != "" {
			c.objects[c.key(LineageTrace(s.Lineage))] += 0
		}
	}
	last := h.Snapshots[len(h.Snapshots)-1]
	if d.Read, d.Last, d.Unscanned = len(h.Snapshots), last.ID, cmp.Or(c.unscanned, d.Unscanned); d.Base != last.ID && len(own.skipped) > 0 {
		d.Unscanned = own.skipped[0].Reason
	} else if c.unscanned == "" && !d.Sealed {
		d.Unscanned = ""
	}
	d.Hidden = slices.Compact(slices.Sorted(slices.Values(append(d.Hidden, c.hidden.Values()...))))
	a.holdings.Objects = maps.Clone(c.objects)
	a.stored.Body, err = json.Marshal(d)
	return a, cmp.Or(ctx.Err(), err)
}

// LineageTrace is what the archive's index of objects knows a lineage by.
func LineageTrace(lineage string) string { return "lineage " + lineage }

// Mask returns a Mask that knows the secrets of all of the histories' clear
// versions: a password that has been changed may live on in a script or a tag.
func (t *Timeline) Mask(ctx context.Context, histories ...*snapshot.History) (*secret.Mask, error) {
	mask := new(secret.Mask)
	for _, h := range histories {
		if err := t.learn(ctx, mask, h); err != nil {
			return nil, err
		}
	}
	return mask, nil
}

func (t *Timeline) learn(ctx context.Context, mask *secret.Mask, h *snapshot.History) error {
	if h == nil {
		return nil
	}
	stored, err := t.archive.Dossier(ctx, h.State)
	if err != nil {
		return err
	}
	// A diff waits for this, and needs only the start of the dossier.
	fields, unread := gjson.GetManyBytes(stored.Body, "hidden", "read", "last"), h.Snapshots
	for _, value := range fields[0].ForEach {
		mask.Add(secret.Hits{{Value: value.Str}})
	}
	var last snapshot.ID
	if last.UnmarshalText([]byte(fields[2].Str)) == nil && continues(h, int(fields[1].Int()), last) {
		unread = unread[fields[1].Int():]
	}
	previous := Nothing()
	for v := range New(t.archive, nil).forward(ctx, slices.DeleteFunc(slices.Clone(unread), func(s *snapshot.Snapshot) bool { return !s.Format.Clear() })) {
		_, come := tfstate.Unshared(previous, v.state)
		mask.AddPart(v.state, slices.Values(come))
		previous = v.state
	}
	return ctx.Err()
}
