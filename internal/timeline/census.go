package timeline

import (
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// maxMoves is more than any refactor that is declared one block at a time.
const maxMoves = 2000

// Census enters versions into a Dossier. It looks only at what each has changed.
type Census struct {
	dossier     *Dossier
	fingerprint func(string) string
	key         func(string) snapshot.ObjectKey // nil to count only secrets

	open    map[string][]int // by place, the Holdings that have not ended
	sieve   sieve
	checked int // how many Holdings there were before
	objects map[snapshot.ObjectKey]int
	hidden  secret.Mask // of clear versions
	sealed  secret.Mask // of encrypted ones, which is stored only in a vault
}

// NewCensus carries on with d. key may be nil.
func NewCensus(d *Dossier, fingerprint func(string) string, key func(string) snapshot.ObjectKey) *Census {
	c := &Census{dossier: d, checked: len(d.Secrets), fingerprint: fingerprint, key: key, open: map[string][]int{}, objects: map[snapshot.ObjectKey]int{}}
	if d.Moves == nil {
		d.Moves = map[string]string{}
	}
	if d.Managed == nil {
		d.Managed = map[snapshot.ID]int{}
	}
	for i, h := range d.Secrets {
		if h.Until == 0 {
			c.open[h.Place] = append(c.open[h.Place], i)
		}
	}
	return c
}

// Close comes after the last Count. One resource's secret can be another's key,
// so only now can places be made safe to show.
func (c *Census) Close() {
	d := c.dossier
	knew := len(d.Hidden)
	values, all := c.hidden.Values()
	d.hide(values)
	d.Lacking = d.Lacking || !all
	unchecked := d.Secrets[c.checked:]
	if len(d.Hidden) > knew || len(d.Managed)+len(d.Vaults) > 0 {
		unchecked = d.Secrets
	}
	if len(unchecked) == 0 {
		return
	}
	for _, mask := range []*secret.Mask{d.Mask(), &c.sealed} {
		for i := range unchecked {
			if h := &unchecked[i]; mask.Knows(h.Where()) {
				h.Shown = mask.Redact(h.Where())
			}
		}
	}
}

// Count enters s, which changed the state from before to after.
func (c *Census) Count(s *snapshot.Snapshot, before, after *tfstate.State) {
	gone, come := tfstate.Unshared(before, after)
	left, arrived := c.secretsIn(gone), c.secretsIn(come)
	if before.Outputs().Raw != after.Outputs().Raw {
		for name, output := range after.Outputs().ForEach {
			c.sieve.add(diff.OutputPrefix + name.Str + " " + output.Raw)
		}
		left, arrived = c.enter(left, "", leak.InOutputs(before)), c.enter(arrived, "", leak.InOutputs(after))
	}
	c.countSecrets(s.ID, c.countUnscanned(left, -1), c.countUnscanned(arrived, +1))
	switch {
	case s.Format == tfstate.Encrypted:
		c.dossier.Managed[s.ID] = after.Managed
		c.sealed.AddState(after)
		c.sieve = nil // It would tell of the content without the passphrase.
	case before.Key != nil: // What the two share is in the clear for the first time.
		c.hidden.AddState(after)
	default:
		c.hidden.AddPart(after, slices.Values(come))
	}
	if c.key != nil {
		c.countObjects(gone, come)
	}
}

func (c *Census) secretsIn(resources []tfstate.Resource) (list []Holding) {
	for i := range resources {
		if leaks := leak.InResources(slices.Values(resources[i : i+1])); len(leaks) > 0 {
			list = c.enter(list, resources[i].Header().Type, leaks)
		}
	}
	return list
}

func (c *Census) enter(list []Holding, group string, leaks []leak.Leak) []Holding {
	for _, l := range leaks {
		if l.Unscanned() {
			list = append(list, Holding{Place: l.Place})
			continue
		}
		h := Holding{Secret: c.fingerprint(l.Value), Kind: l.Kind, Place: l.Place, Group: group, Unmarked: l.Class == leak.Unmarked}
		if group == "" {
			name, _, _ := strings.Cut(strings.TrimPrefix(l.Place, diff.OutputPrefix), ".")
			h.Group = diff.OutputPrefix + name
		}
		list = append(list, h)
	}
	return list
}

// countUnscanned takes out the places that could not be searched.
func (c *Census) countUnscanned(list []Holding, change int) []Holding {
	return slices.DeleteFunc(list, func(h Holding) bool {
		if h.Secret == "" {
			c.dossier.OverLimit += change
		}
		return h.Secret == ""
	})
}

func (c *Census) countSecrets(id snapshot.ID, left, arrived []Holding) {
	standing := map[string][]Holding{}
	for _, h := range arrived {
		standing[h.Place] = append(standing[h.Place], h)
	}
	same := func(i int) func(Holding) bool {
		old := c.dossier.Secrets[i]
		return func(h Holding) bool { return h.Secret == old.Secret && h.Unmarked == old.Unmarked }
	}
	for _, h := range left {
		c.open[h.Place] = slices.DeleteFunc(c.open[h.Place], func(i int) bool {
			ended := !slices.ContainsFunc(standing[h.Place], same(i))
			if old := &c.dossier.Secrets[i]; ended {
				old.Until = id
				old.Replaced = len(standing[h.Place]) > 0 && standing[h.Place][0].Secret != old.Secret
			}
			return ended
		})
	}
	for _, h := range arrived {
		if !slices.ContainsFunc(c.open[h.Place], func(i int) bool { return same(i)(h) }) {
			h.Since = id
			c.open[h.Place], c.dossier.Secrets = append(c.open[h.Place], len(c.dossier.Secrets)), append(c.dossier.Secrets, h)
		}
	}
}

func (c *Census) countObjects(gone, come []tfstate.Resource) {
	were := map[string]tfstate.Address{}
	c.eachObject(gone, -1, func(trace string, at tfstate.Address) { were[trace] = at })
	c.eachObject(come, +1, func(trace string, at tfstate.Address) {
		if from, known := were[trace]; known && from != at && len(c.dossier.Moves) < maxMoves {
			c.dossier.Moves[from.String()] = at.String()
		}
	})
}

func (c *Census) eachObject(resources []tfstate.Resource, change int, identified func(trace string, at tfstate.Address)) {
	for _, r := range resources {
		for _, p := range r.Instances {
			o := r.Object(p)
			if change > 0 && c.sieve != nil {
				c.sieve.add(o.Address.String())
				c.sieve.add(p.Text())
			}
			if trace, identifies := diff.Trace(o); identifies {
				c.objects[c.key(trace)] += change
				identified(trace, o.Address)
			} else if trace != "" && change > 0 {
				c.objects[c.key(trace)] += 0
			}
		}
	}
}
