package restore

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Preview is what a restore would do, with secrets masked.
type Preview struct {
	// Changes is nil if one side cannot be read, and NoChanges then says why.
	Changes   *diff.Report
	NoChanges error
	// Against is set if Changes start from this snapshot, the last whole one,
	// because the current state is gone or broken.
	Against *snapshot.Snapshot
	// Fork is what the destination has been through since an errored.tfstate was
	// written, if anything. The restore undoes it.
	Fork *diff.Report

	Encryption EncryptionChange

	Forgotten []Forgotten // they will go on existing, unknown to Terraform
	// Foreign says that those came with another lineage, and so may well be
	// managed by the state that it was copied from.
	Foreign   bool
	Returning []string // they may have been destroyed
}

// Forgotten is an object that the restored state does not have.
type Forgotten struct {
	Address string `json:"address"`
	Import  string `json:"import_block,omitempty"` // empty if it has no id to import by
}

// learnSecrets reads both histories: a password that has been changed may live on
// in a script or a tag of the versions that we show.
func (p *Plan) learnSecrets(ctx context.Context) (err error) {
	if p.mask, err = timeline.New(p.restorer.Archive, p.restorer.Keys).Mask(ctx, p.History, p.past); err != nil {
		return err
	}
	for _, c := range []*content{p.old, p.base} {
		if c != nil && c.state != nil {
			p.mask.AddState(c.state)
		}
	}
	return nil
}

func (p *Plan) preview(ctx context.Context) error {
	before, after := timeline.Nothing(), p.old
	if len(p.Targets) > 0 {
		after = p.restorer.open(tfstate.Parse(p.plain, p.base.doc))
	}
	if p.base != nil {
		before, p.NoChanges = p.base.state, p.base.err
	}
	if after.err != nil {
		p.NoChanges = after.err
	}
	if p.NoChanges != nil {
		return nil //nolint:nilerr // The person decides whether to go on without it.
	}
	opts := diff.Options{Known: p.mask}
	p.Changes = diff.Compare(before, after.state, opts)

	viewer := diff.NewViewer(p.mask)
	p.Foreign = before.Lineage != p.Lineage
	for _, c := range diff.Objects(before, after.state) {
		if c.Object().Address.Data || c.Action == diff.Changed || c.Action == diff.Moved {
			continue
		}
		if c.Before != nil {
			p.Forgotten = append(p.Forgotten, forgotten(c.Before, viewer))
		}
		// A version that Terraform could not save holds what it had just created.
		if c.After != nil && p.base != nil && !p.From.State.Errored() {
			p.Returning = append(p.Returning, viewer.Redact(c.After.Address.String()))
		}
	}
	return p.findFork(ctx, opts)
}

func forgotten(o *tfstate.Object, viewer *diff.Viewer) Forgotten {
	f := Forgotten{Address: viewer.Redact(o.Address.String())}
	if id := diff.ID(o); id != "" && viewer.Redact(id) == id && tfstate.IsAddress(f.Address) {
		f.Import = fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", f.Address, tfstate.Quote(id))
	}
	return f
}

func (p *Plan) findFork(ctx context.Context, opts diff.Options) error {
	if !p.From.State.Errored() || p.base == nil {
		return nil
	}
	earlier := slices.DeleteFunc(slices.Clone(p.past.Snapshots), func(s *snapshot.Snapshot) bool { return s.Written.After(p.From.Written) })
	then := p.old // Without the version that both started from, all we have is the difference.
	if last := lastWhole(earlier); last != nil {
		var err error
		if then, err = p.restorer.load(ctx, last); err != nil {
			return err
		}
	} else if !p.seen.Written.After(p.From.Written) {
		return nil
	}
	if then.state != nil {
		if fork := diff.Compare(then.state, p.base.state, opts); !fork.Empty() {
			p.Fork = fork
		}
	}
	return nil
}
