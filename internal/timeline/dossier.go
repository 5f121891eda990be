package timeline

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Dossier is what only reading every version of a state can tell. It is kept in
// the archive and carried on from where it ends, so that a long history is read
// once. If a version arrives late, or is removed, it starts again.
type Dossier struct {
	// Hidden is the secret values of the clear versions, and Vaults those of the
	// encrypted ones. Both outlast a new start: see Bequest.
	Hidden   []string `json:"hidden"`
	Vaults   []vault  `json:"vaults"`
	Lacking  bool     `json:"lacking"`  // some were too large to keep whole
	Revision int      `json:"revision"` // of the rules that found them

	Read     int         `json:"read"` // how many snapshots, from the oldest
	Last     snapshot.ID `json:"last"`
	Base     snapshot.ID `json:"base"`               // the last that could be read
	Sealed   snapshot.ID `json:"sealed"`             // the last that was left out for want of a passphrase
	Tried    []string    `json:"tried"`              // fingerprints of the keyrings that do not open it
	Keychain []byte      `json:"keychain,omitempty"` // see tfstate.Keyring.Keychain

	Secrets []Holding           `json:"secrets"` // oldest first
	Moves   map[string]string   `json:"moves"`   // from one address to another
	Managed map[snapshot.ID]int `json:"managed"` // in each encrypted snapshot that could be opened

	Unreadable string `json:"unreadable"` // why some version could not be read
	OverLimit  int    `json:"over_limit"` // values in the last that are too large to search
}

// Gap says why the state is not known to hold no other secrets, or is "".
func (d *Dossier) Gap() string {
	if d.Unreadable == "" && d.OverLimit > 0 {
		return "it has " + english.Plural(d.OverLimit, "value", "") + " over a limit of the scan"
	}
	return d.Unreadable
}

// Mask returns one that knows the Hidden values.
func (d *Dossier) Mask() *secret.Mask { return maskOf(d.Hidden...) }

func (d *Dossier) hide(values []string) {
	d.Hidden = slices.Compact(slices.Sorted(slices.Values(append(d.Hidden, values...))))
}

// Where returns the place as it may be shown.
func (h Holding) Where() string { return cmp.Or(h.Shown, h.Place) }

// Holding is a stretch of a history in which one place held one secret.
type Holding struct {
	Secret   string `json:"secret"` // its fingerprint
	Kind     string `json:"kind"`
	Place    string `json:"place"`
	Shown    string `json:"shown,omitempty"` // the place, if a secret had to be taken out
	Group    string `json:"group"`           // the resource's type, or the output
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

// leadsInto reports whether h is what d has read, and perhaps more.
func (d *Dossier) leadsInto(h *snapshot.History) bool {
	return d.Revision == secret.Revision && d.Read > 0 && d.Read <= len(h.Snapshots) && h.Snapshots[d.Read-1].ID == d.Last
}

// CanRetry reports whether d lacks encrypted versions that our passphrases have
// not been tried on.
func (t *Timeline) CanRetry(d *Dossier) bool {
	return d.Sealed != 0 && t.keys.HasPassphrase() && !slices.Contains(d.Tried, t.keys.Fingerprint(t.archive.Fingerprint))
}

// Amend reads the versions that a state's dossier lacks. It returns nil if there are none.
func (t *Timeline) Amend(ctx context.Context, h *snapshot.History) (*Amendment, error) {
	stored, err := t.archive.Dossier(ctx, h.State)
	if err != nil || len(h.Snapshots) == 0 {
		return nil, err
	}
	d := decodeDossier(stored.Body)
	if d.leadsInto(h) && d.Read == len(h.Snapshots) && !t.CanRetry(d) {
		return nil, nil //nolint:nilnil // Nothing to amend.
	}
	a := &Amendment{state: h.State, stored: stored}
	previous, resumed := t.resume(ctx, h, d)
	if !resumed {
		d, previous, a.holdings.Anew = &Dossier{Hidden: d.Hidden, Vaults: d.Vaults, Revision: secret.Revision}, Nothing(), true
	}
	c, unread := NewCensus(d, t.archive.Fingerprint, t.archive.ObjectKeys()), h.Snapshots[d.Read:]
	own := New(t.archive, t.keys) // to learn what it skips
	if c.sieve = stored.Sieve; !resumed {
		c.sieve = newSieve(slices.MaxFunc(unread, func(a, b *snapshot.Snapshot) int { return cmp.Compare(a.Size, b.Size) }).Size)
	}
	var keys []*tfstate.DerivedKey
	for v := range own.forward(ctx, unread) {
		c.Count(v.Snapshot, previous, v.state)
		previous, d.Base = v.state, v.ID
		if v.state.Key != nil {
			keys = append(keys, v.state.Key)
		}
	}
	if len(keys) > 0 {
		d.Keychain = t.keys.Keychain(d.Keychain, keys)
		d.Vaults = t.unlock(&c.sealed, d.Vaults)
		values, _ := c.sealed.Values()
		d.Vaults = append(d.Vaults, newVault(keys[len(keys)-1], values))
	}
	if err := t.declassify(ctx, d, unread); err != nil {
		return nil, err
	}
	// A search must reach a version that cannot be read, so as to say so.
	if a.stored.Sieve = c.sieve.useful(); len(own.skipped) > 0 {
		a.stored.Sieve = nil
	}
	for _, s := range unread {
		if _, opened := d.Managed[s.ID]; s.Format == tfstate.Encrypted && !opened {
			d.Sealed, d.Tried = s.ID, nil
		}
		if s.Lineage != "" {
			c.objects[c.key(LineageTrace(s.Lineage))] += 0
		}
	}
	if t.CanRetry(d) {
		d.Tried = append(d.Tried, t.keys.Fingerprint(t.archive.Fingerprint))
	}
	c.Close()
	d.Read, d.Last = len(h.Snapshots), h.Snapshots[len(h.Snapshots)-1].ID
	switch {
	case d.Base == d.Last && d.Sealed == 0:
		d.Unreadable = ""
	case len(own.skipped) > 0:
		d.Unreadable = own.skipped[0].Reason
	}
	a.holdings.Objects = c.objects
	a.stored.Body, err = json.Marshal(d)
	return a, cmp.Or(ctx.Err(), err)
}

// resume returns the state at which d left off, or false if it must start again.
func (t *Timeline) resume(ctx context.Context, h *snapshot.History, d *Dossier) (*tfstate.State, bool) {
	firstReadable := func(snapshots ...*snapshot.Snapshot) *tfstate.State {
		for v := range New(t.archive, t.keys).forward(ctx, slices.DeleteFunc(snapshots, func(s *snapshot.Snapshot) bool { return s == nil })) {
			return v.state
		}
		return nil
	}
	if !d.leadsInto(h) || t.CanRetry(d) && firstReadable(h.ByID(d.Sealed)) != nil {
		return nil, false
	}
	if base := h.ByID(d.Base); base != nil {
		if previous, err := t.read(ctx, t.archive.NewReader(), base, false); err == nil {
			return previous, true
		}
		// A process without the passphrase must not undo the work of one that had it.
		return nil, firstReadable(slices.Clone(h.Snapshots[d.Read:])...) == nil
	}
	return Nothing(), true
}

// OfLineage returns the histories of the states that have had a lineage, up to
// snapshot.MaxHolders of them.
func (t *Timeline) OfLineage(ctx context.Context, lineage string) ([]*snapshot.History, error) {
	states, err := t.archive.Holders(ctx, t.archive.ObjectKeys()(LineageTrace(lineage)))
	histories := make([]*snapshot.History, min(len(states), snapshot.MaxHolders))
	for i := 0; i < len(histories) && err == nil; i++ {
		histories[i], err = t.archive.History(ctx, states[i])
	}
	return histories, err
}

// originsOf returns the addresses from which a dossier knows of moves that lead
// to a target. It is only a hint: a dossier does not have every move.
func originsOf(target tfstate.Target, stored snapshot.Dossier) (origins []tfstate.Address) {
	into := map[string][]string{}
	var leads []string
	for from, to := range gjson.GetBytes(stored.Body, "moves").ForEach {
		if into[to.Str] = append(into[to.Str], from.Str); target.Covers(to.Str) {
			leads = append(leads, from.Str)
		}
	}
	for i := 0; i < len(leads); i++ {
		leads = append(leads, into[leads[i]]...)
		delete(into, leads[i])
		if address, ok := tfplan.ParseAddress(leads[i]); ok {
			origins = append(origins, address)
		}
	}
	return origins
}

// LineageTrace is what the archive's index of objects knows a lineage by.
func LineageTrace(lineage string) string { return "lineage " + lineage }
