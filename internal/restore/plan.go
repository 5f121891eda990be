package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Plan is a restore that has been worked out and can be shown.
type Plan struct {
	Request
	Preview

	To      *Destination
	Current tfstate.Summary // its Format is snapshot.Deleted if there is no state
	Serial  int64           // to be written, unless a higher one comes to light
	Lineage string
	// Resumed says that a restore of the same Revision broke off, and that From is
	// now what the Revision meant then.
	Resumed bool

	restorer *Restorer
	seen     snapshot.Version  // what the destination held
	past     *snapshot.History // of the destination
	broken   *snapshot.Event   // the restore to there that broke off, if any
	old      *content          // the snapshot
	// base is what the restore changes: the current state or, if that is gone or
	// broken, the last one that was whole. It is nil if there never was one.
	base *content

	mask       *secret.Mask
	plain      []byte   // what is written, before its serial and encryption
	sealedLike *content // whose key it is encrypted with, if any
}

// content is a state file, and its meaning if we can get at that.
type content struct {
	doc   *tfstate.Document
	state *tfstate.State
	err   error // why state is nil
}

func (c *content) format() tfstate.Format { return c.doc.Summary().Format }

func (r *Restorer) open(doc *tfstate.Document) *content {
	state, err := doc.State(r.Keys)
	return &content{doc, state, err}
}

func (r *Restorer) load(ctx context.Context, s *snapshot.Snapshot) (*content, error) {
	doc, err := r.Archive.NewReader().Read(ctx, s)
	if err != nil {
		return nil, err
	}
	return r.open(doc), nil
}

// Plan works out a restore. It writes nothing.
func (r *Restorer) Plan(ctx context.Context, request Request) (*Plan, error) {
	p := &Plan{Request: request, restorer: r}
	for _, step := range []func(context.Context) error{
		p.findDestination, p.resume, p.loadSnapshot, p.findBase, p.chooseLineage, p.learnSecrets, p.compose, p.chooseKey, p.preview,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	p.Serial = p.nextSerial()
	return p, nil
}

func (p *Plan) findDestination(ctx context.Context) (err error) {
	if p.To, err = p.connect(ctx); err != nil {
		return err
	}
	p.past, err = p.restorer.Archive.HistoryAt(ctx, p.To.Location)
	return err
}

func (p *Plan) connect(ctx context.Context) (*Destination, error) {
	if p.Place != "" {
		return p.restorer.ConnectTo(ctx, p.Place, p.Access)
	}
	home, err := p.restorer.home(ctx, p.From)
	if err != nil {
		return nil, err
	}
	return p.restorer.Connect(ctx, home, p.Access)
}

func (p *Plan) loadSnapshot(ctx context.Context) (err error) {
	if s := p.From; !s.Restorable() {
		return refuse("snapshot %s of %s is %s, and no state that Terraform could use; `tfblackbox log` lists the others", s.ID, s.State.Name, s.Format)
	}
	p.old, err = p.restorer.load(ctx, p.From)
	return err
}

func (p *Plan) findBase(ctx context.Context) (err error) {
	if p.seen, err = p.restorer.Recorder.Read(ctx, p.To.Location, p.To.Writer.Read); errors.Is(err, backend.ErrChanged) {
		return p.unwritten(refuse("it is being written now; try again when that has finished"))
	} else if err != nil {
		return fmt.Errorf("read %s: %w; nothing was written, and --to restores elsewhere", p.To.Name, err)
	}
	if p.Current = (tfstate.Summary{Format: snapshot.Deleted}); p.seen.Document != nil {
		p.Current = p.seen.Document.Summary()
	}
	if (&snapshot.Snapshot{Summary: p.Current}).Restorable() {
		p.base = p.restorer.open(p.seen.Document)
	} else if p.Against = lastWhole(p.past.Snapshots); p.Against != nil {
		p.base, err = p.restorer.load(ctx, p.Against)
	}
	return err
}

func (p *Plan) chooseLineage(ctx context.Context) error {
	p.Lineage = p.From.Lineage
	related := p.past.State.Location == p.From.State.Location
	if p.base == nil {
		related = related || p.Current.Format == snapshot.Deleted || p.Current.Format == tfstate.Empty
	} else if current := p.base.doc.Summary().Lineage; current == p.Lineage {
		related = true
	} else if p.base.state != nil && p.old.state != nil {
		copied, descends, err := p.kinship(ctx, current)
		if err != nil {
			return err
		}
		// A merge changes the current state, and is in no way the old one.
		if descends && !p.Exact && !p.undoes(current) || len(p.Targets) > 0 {
			p.Lineage = current
		}
		related = related || copied || p.base.state.Instances == 0 && len(p.base.state.Outputs().Map()) == 0
	}
	// It has held this lineage, so the snapshot is at home there.
	related = related || slices.ContainsFunc(p.past.Snapshots, func(s *snapshot.Snapshot) bool { return s.Lineage == p.From.Lineage && s.Lineage != "" })
	if !related && !p.Force {
		return refuse("nothing recorded relates what %s holds to snapshot %s; `tfblackbox snapshot` records its history, and --force overwrites it", p.To.Name, p.From.ID)
	}
	return nil
}

// undoes reports whether the destination has its lineage from the very restore
// that replaced the snapshot, and so not from a migration.
func (p *Plan) undoes(lineage string) bool {
	last := lastWhole(p.past.Snapshots)
	return last != nil && last.Lineage == lineage && last.Restore != nil && slices.Contains(last.Restore.Snapshots[1:], p.From.ID)
}

// kinship says whether the snapshot's lineage and the destination's are joined
// by a migration, and whether it was the destination's that came of it.
func (p *Plan) kinship(ctx context.Context, lineage string) (copied, descends bool, err error) {
	of := func(h *snapshot.History, lineage string) []*snapshot.Snapshot {
		return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool { return s.Lineage != lineage || !s.Format.Whole() })
	}
	ours, theirs := of(p.History, p.From.Lineage), of(p.past, lineage)
	descends = len(theirs) == 0 || !theirs[0].Written.Before(ours[0].Written)

	// Either may have changed a lot since, so compare them where they met as well.
	sources, copies := []*content{p.old}, []*content{p.base}
	meeting := [2]*snapshot.Snapshot{ours[len(ours)-1]}
	if len(theirs) > 0 {
		if meeting[1] = theirs[0]; !descends {
			meeting = [2]*snapshot.Snapshot{ours[0], theirs[len(theirs)-1]}
		}
	}
	for i, list := range []*[]*content{&sources, &copies} {
		if s := meeting[i]; s != nil && s != p.From {
			c, err := p.restorer.load(ctx, s)
			if err != nil {
				return false, false, err
			}
			*list = append(*list, c)
		}
	}
	for _, source := range sources {
		for _, other := range copies {
			if source.state != nil && other.state != nil && diff.OverlapOf(source.state, other.state).IsCopy() {
				return true, descends, nil
			}
		}
	}
	return false, false, nil
}

// nextSerial is above every serial that the destination has had, so that no
// saved plan can apply to what we write.
func (p *Plan) nextSerial() int64 {
	if p.Exact {
		return p.From.Serial
	}
	highest := p.Current.Serial
	for _, s := range p.past.Entries {
		highest = max(highest, s.Serial)
	}
	if p.base == nil {
		highest = max(highest, p.From.Serial)
	}
	return highest + 1
}
