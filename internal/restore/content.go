package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

// compose decides what is written, apart from its serial and its encryption.
func (p *Plan) compose(context.Context) (err error) {
	switch {
	case p.Exact:
	case p.old.sealed() && p.old.err != nil:
		err = refuse("snapshot %s cannot be given a new serial: %w; or write its old bytes with --exact", p.From.ID, p.old.err)
	case len(p.Targets) > 0:
		err = p.merge()
	case p.old.sealed():
		p.plain, err = p.restorer.Keys.Decrypt(p.old.doc.Bytes())
	default:
		p.plain = tfstate.UTF8(p.old.doc.Bytes())
	}
	return err
}

func (p *Plan) targeted(a tfstate.Address) bool {
	return slices.ContainsFunc(p.Targets, func(t tfstate.Target) bool { return t.Contains(a) })
}

func (p *Plan) merge() error {
	for _, target := range p.Targets {
		if strings.HasPrefix(string(target), diff.OutputPrefix) {
			return refuse("%s is an output, which Terraform computes afresh; restore the resources that it comes from, and run `terraform apply -refresh-only`", target)
		}
	}
	if p.old.err != nil {
		return refuse("snapshot %s cannot be taken apart: %w", p.From.ID, p.old.err)
	}
	// If it was our own write that broke off, what that started from still stands.
	if p.base == nil || p.Against != nil && p.broken == nil {
		return refuse("%s is %s, so there is nothing to merge into; restore a whole version first", p.To.Name, p.Current.Format)
	}
	if p.base.err != nil {
		return refuse("cannot merge into %s: %w", p.To.Name, p.base.err)
	}
	for _, target := range p.Targets {
		if !p.old.state.Holds(target) {
			return timeline.NoSuchAddress(target, "snapshot "+p.From.ID.String(), p.old.state, p.mask)
		}
	}
	if from, at, ok := p.doubled(); ok {
		return refuse("%s is now at %s, and would be in the state twice; `terraform state mv` moves it back", p.mask.Redact(from.String()), p.mask.Redact(at.String()))
	}
	var err error
	if p.plain, err = p.base.state.Merge(p.old.state, p.targeted); err != nil {
		return refuse("%w; restore the whole version", err)
	}
	return nil
}

// doubled finds an object that the merge would bring back while it also stands
// at an address that the merge leaves alone.
func (p *Plan) doubled() (from, at tfstate.Address, found bool) {
	incoming, keys, were := map[tfstate.Address]bool{}, map[string]tfstate.Address{}, map[tfstate.Address]string{}
	for o := range p.old.state.Objects() {
		key := diff.Key(o)
		if were[o.Address] = key; p.targeted(o.Address) {
			incoming[o.Address], keys[key] = true, o.Address
		}
	}
	for _, c := range diff.Objects(p.old.state, p.base.state) {
		if c.After == nil || c.After.Address.Data || incoming[c.After.Address] {
			continue
		}
		if c.Action == diff.Moved && incoming[c.Before.Address] {
			return c.Before.Address, c.After.Address, true
		}
		// Too ambiguous to be called a move, but we would be the ones to double it.
		if key := diff.Key(c.After); key != "" && key != were[c.After.Address] {
			if from, ok := keys[key]; ok {
				return from, c.After.Address, true
			}
		}
	}
	return from, at, false
}

// render returns the bytes to write, and checks that they read as intended.
func (p *Plan) render() ([]byte, error) {
	if p.Exact {
		return p.old.doc.Bytes(), nil
	}
	data, err := tfstate.Renumber(p.plain, p.Serial, p.Lineage)
	if err == nil && p.sealedLike != nil {
		data, err = p.restorer.Keys.EncryptLike(p.sealedLike.doc.Bytes(), data)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the new state: %w", err)
	}
	if s := tfstate.Parse(data, p.old.doc).Summary(); s.Serial != p.Serial || s.Lineage != p.Lineage || s.Format == tfstate.Corrupt {
		return nil, errors.New("prepare the new state: it does not read back with the intended serial and lineage")
	}
	return data, nil
}
