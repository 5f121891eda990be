package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	instancesPerPage = 100
	maxModules       = 100 // in the index; the filter finds the others
	rootModule       = "root"
)

type resourcesPage struct {
	Snapshot       *snapshot.Snapshot
	Filter, Module string
	Modules        []*module // all that the filter leaves
	MoreModules    int
	Shown          []*module // with the instances of this page
	Pager          pager
}

type module struct {
	Name      string
	Count     int
	Instances []instanceRow
}

type instanceRow struct{ Address, Local, ID string }

// instance is one that has not been parsed yet: a state can have 50,000.
type instance struct {
	module   string
	resource *tfstate.Resource
	piece    *tfstate.Piece
}

func (s *server) resources(r *http.Request) (view, error) {
	h, at, err := s.revision(r.Context(), r.FormValue("rev"), nil)
	if err != nil {
		return view{}, err
	}
	states, err := s.timeline().States(r.Context(), at)
	if err != nil {
		return view{}, unanswerable(err)
	}
	known, err := s.timeline().Mask(r.Context(), h)
	if err != nil {
		return view{}, err
	}
	known.HasRecalled(states[0])
	viewer := diff.NewViewer(diff.Options{Known: known}.Mask(states[0]))
	p := resourcesPage{Snapshot: at, Filter: strings.TrimSpace(r.FormValue("q")), Module: r.FormValue("module")}
	var instances []instance
	instances, p.Pager = paged(r, p.choose(states[0], viewer), instancesPerPage)
	for _, in := range instances {
		if n := len(p.Shown); n == 0 || p.Shown[n-1].Name != in.module {
			p.Shown = append(p.Shown, &module{Name: in.module})
		}
		entry := viewer.Entry(diff.Change{Action: diff.Added, After: in.resource.Object(in.piece)}, false)
		row := instanceRow{Address: entry.Address, Local: strings.TrimPrefix(entry.Address, in.module+".")}
		if i := slices.IndexFunc(entry.Attributes, func(a diff.Attribute) bool { return a.Path == "id" }); i >= 0 {
			row.ID = entry.Attributes[i].After.Plain()
		}
		last := p.Shown[len(p.Shown)-1]
		last.Instances = append(last.Instances, row)
	}
	return view{Template: "resources.html", Section: "states", Title: "Resources of " + h.State.Name, Data: p}, nil
}

// choose fills in the index of modules, and returns the instances asked for. It
// goes by names as they are shown, or a filter could spell out a secret key.
func (p *resourcesPage) choose(state *tfstate.State, viewer *diff.Viewer) (chosen []instance) {
	modules, instances := map[string]*module{}, map[string][]instance{}
	for resource := range state.Resources() {
		header := resource.Header()
		if p.Filter != "" && !strings.Contains(viewer.Redact(header.String()), p.Filter) {
			continue
		}
		m := modules[header.Module]
		if m == nil {
			m = &module{Name: cmp.Or(viewer.Redact(header.Module), rootModule)}
			modules[header.Module], p.Modules = m, append(p.Modules, m)
		}
		if m.Count += len(resource.Instances); p.Module == "" || p.Module == m.Name {
			for _, piece := range resource.Instances {
				instances[m.Name] = append(instances[m.Name], instance{m.Name, &resource, piece})
			}
		}
	}
	slices.SortFunc(p.Modules, func(a, b *module) int {
		return strings.Compare(strings.TrimPrefix(a.Name, rootModule), strings.TrimPrefix(b.Name, rootModule))
	})
	for _, m := range p.Modules {
		chosen = append(chosen, instances[m.Name]...)
		delete(instances, m.Name) // Two can look alike once their keys are masked.
	}
	p.Modules, p.MoreModules = p.Modules[:min(len(p.Modules), maxModules)], max(len(p.Modules)-maxModules, 0)
	return chosen
}
