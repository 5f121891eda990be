package audit

import (
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
)

// maxDetours bounds the addresses that are tried for one object.
const maxDetours = 64

// route is a way from an object's address along moves, present and past.
type route struct {
	address string      // where it has got to
	missing []diff.Move // the blocks that it takes and the configuration lacks
	start   string      // the address before the last of those, if no block has followed it
	foreign bool        // some are from another configuration
}

// byHistory follows each object along the blocks that are left and those that
// there once were, to an address that the plan creates.
func (p *pairer) byHistory(current *tfplan.Moves, past []PastMove) {
	if len(past) == 0 {
		return
	}
	created, byFrom := map[string]*tfplan.Change{}, map[string][]PastMove{}
	for _, change := range p.come {
		if !change.Importing {
			created[change.Address.Instance()] = change
		}
	}
	for _, move := range past {
		byFrom[move.From] = append(byFrom[move.From], move)
	}
	var pairings []pairing
	for _, gone := range p.gone {
		routes := []route{{address: gone.Address.Instance()}}
		for i := 0; i < len(routes); i++ {
			r := routes[i]
			// Names recur among configurations, so another's move needs the values to agree.
			if come := created[r.address]; come != nil && len(r.missing) > 0 && (!r.foreign || p.fits(gone, come)) {
				pairings = append(pairings, pairing{[]*tfplan.Change{gone}, []*tfplan.Change{come}, true, r.missing})
				delete(created, r.address)
				break
			}
			for _, next := range r.onward(current, byFrom) {
				if len(routes) < maxDetours && !slices.ContainsFunc(routes, func(r route) bool { return r.address == next.address && (next.foreign || !r.foreign) }) {
					routes = append(routes, next)
				}
			}
		}
	}
	p.accept(pairings)
}

func (p *pairer) fits(gone, come *tfplan.Change) bool {
	return gone.Address.Type == come.Address.Type && hasAll(p.traitsOf(gone).values, p.traitsOf(come).values)
}

// onward returns the routes that are one move longer, those by wider blocks first.
func (r route) onward(current *tfplan.Moves, past map[string][]PastMove) (routes []route) {
	if _, next, ok := current.From(r.address); ok {
		return []route{{address: next, missing: r.missing, foreign: r.foreign}}
	}
	for _, reading := range slices.Backward(slices.Collect(tfplan.Readings(r.address))) {
		for _, move := range past[reading.Named] {
			block, ok := reading.Resolve(move.Moved)
			if !ok {
				continue
			}
			next := route{address: block.To + reading.Rest, start: r.address, foreign: r.foreign || !move.Own}
			next.missing = append(slices.Clip(r.missing), diff.Move{From: block.From, To: block.To})
			if r.start != "" { // One block does for both, and names no address that is not the plan's.
				next.start, next.missing = r.start, append(slices.Clone(r.missing[:len(r.missing)-1]), diff.Move{From: r.start, To: next.address})
			}
			routes = append(routes, next)
		}
	}
	return routes
}
