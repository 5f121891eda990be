package timeline

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Blame says where each attribute of an object got its value.
type Blame struct {
	Address    string
	Attributes []BlamedAttribute
	Moves      []Event // newest first

	// Left is set if the address no longer holds the object. The attributes are
	// then those it last had.
	Left *Event
	// Now is where a removed object stands at present. Identified says whether
	// it has an identity to look for, so that an empty list means nowhere.
	Now        []Place
	Identified bool
}

// BlamedAttribute is a value and the snapshot that last changed it.
type BlamedAttribute struct {
	Path      string
	Value     diff.Value
	Sensitive bool
	Snapshot  *snapshot.Snapshot
}

// Place is an address in a state.
type Place struct {
	State   string `json:"state"`
	Address string `json:"address"`
}

// lifeline is one object's changes, newest first.
type lifeline struct {
	object *tfstate.Object
	left   *link
	links  []link
}

type link struct {
	diff.Change

	snapshot *snapshot.Snapshot
}

// Blame returns the blame of each object within target. If the state has none
// now, it is that of the last ones it had.
func (t *Timeline) Blame(ctx context.Context, h *snapshot.History, target tfstate.Target, reveal bool) ([]Blame, error) {
	tr := t.newTrail(target)
	steps, err := tr.steps(ctx, h)
	if err != nil {
		return nil, err
	}
	lifelines := tr.lifelines(steps)
	if len(lifelines) == 0 {
		return nil, tr.notFound(h)
	}
	places, err := t.whereabouts(ctx, tr, lifelines)
	viewer := diff.NewViewer(&tr.mask)
	if reveal {
		viewer = diff.NewViewer(nil)
	}
	blames := make([]Blame, len(lifelines))
	for i, l := range lifelines {
		blames[i] = l.blame(viewer)
		if key := diff.Key(l.object); l.removed() && key != "" {
			blames[i].Identified = true
			for _, place := range places[key] {
				blames[i].Now = append(blames[i].Now, Place{place.State, viewer.Redact(place.Address)})
			}
		}
	}
	return blames, err
}

func (tr *trail) lifelines(steps []step) (all []*lifeline) {
	var open map[tfstate.Address]*lifeline // by the address at this point of the walk
	for _, s := range steps {
		arriving := map[tfstate.Address]*lifeline{}
		if open == nil {
			open = map[tfstate.Address]*lifeline{}
			for o := range tr.newest.Within(tr.target) {
				open[o.Address] = &lifeline{object: o}
				all = append(all, open[o.Address])
			}
			for _, c := range s.changes {
				if len(open) == 0 && c.Before != nil {
					arriving[c.Before.Address] = &lifeline{object: c.Before, left: &link{c, s.snapshot}}
					all = append(all, arriving[c.Before.Address])
				}
			}
		}
		for _, c := range s.changes {
			if c.After == nil || open[c.After.Address] == nil {
				continue
			}
			l := open[c.After.Address]
			delete(open, c.After.Address)
			if l.links = append(l.links, link{c, s.snapshot}); c.Before != nil {
				arriving[c.Before.Address] = l
			}
		}
		maps.Copy(open, arriving)
	}
	return all
}

func (l *lifeline) removed() bool { return l.left != nil && l.left.Action == diff.Removed }

func (l *lifeline) blame(viewer *diff.Viewer) Blame {
	b := Blame{Address: viewer.Redact(l.object.Address.String())}
	if l.left != nil {
		b.Left = &Event{viewer.Entry(l.left.Change, true), l.left.snapshot}
	}
	attributes := viewer.Attributes(nil, l.object)
	b.Attributes = make([]BlamedAttribute, len(attributes))
	for _, k := range l.links {
		if k.Action == diff.Moved {
			b.Moves = append(b.Moves, Event{viewer.Entry(k.Change, true), k.snapshot})
		}
		touched := func(diff.Attribute) bool { return true }
		if k.Before != nil {
			touched = diff.Touched(k.Before, k.After)
		}
		for i, a := range attributes {
			if b.Attributes[i].Snapshot == nil && touched(a) {
				b.Attributes[i] = BlamedAttribute{a.Path, a.After, a.Sensitive, k.snapshot}
			}
		}
	}
	b.Attributes = slices.DeleteFunc(b.Attributes, func(a BlamedAttribute) bool { return a.Snapshot == nil })
	return b
}

// whereabouts looks for the removed objects in the latest version of every state.
func (t *Timeline) whereabouts(ctx context.Context, tr *trail, lifelines []*lifeline) (map[string][]Place, error) {
	places, types := map[string][]Place{}, map[string]bool{}
	for _, l := range lifelines {
		if key := diff.Key(l.object); l.removed() && key != "" {
			places[key], types[l.object.Address.Type] = nil, true
		}
	}
	if len(places) == 0 {
		return places, nil
	}
	overviews, err := t.archive.Overviews(ctx)
	for _, overview := range slices.DeleteFunc(overviews, func(o snapshot.Overview) bool { return o.Deleted }) {
		for v := range t.forward(ctx, []*snapshot.Snapshot{&overview.Latest}) {
			for o := range v.state.ObjectsOf(func(h tfstate.Header) bool { return types[h.Type] }) {
				if found, wanted := places[diff.Key(o)]; wanted {
					tr.mask.AddState(v.state)
					places[diff.Key(o)] = append(found, Place{v.State.Name, o.Address.String()})
				}
			}
		}
	}
	return places, cmp.Or(err, ctx.Err())
}
