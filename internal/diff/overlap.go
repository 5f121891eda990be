package diff

import "github.com/tfblackbox/tfblackbox/internal/tfstate"

// Overlap counts the managed objects that two states have in common. A migration
// to an empty backend starts a new lineage at serial 1, so only content shows it.
type Overlap struct {
	Shared  int
	Missing []tfstate.Address // only in the source
	Extra   int               // only in the destination
}

// OverlapOf compares a state with one that may have been copied from it.
func OverlapOf(source, destination *tfstate.State) Overlap {
	var o Overlap
	for _, c := range Objects(source, destination) {
		// With nothing to identify it, another content may be another object.
		if c.Object().Address.Data || c.Action == Moved || c.Action == Changed && Key(c.After) != "" {
			continue
		}
		if c.Before != nil {
			o.Missing = append(o.Missing, c.Before.Address)
		}
		if c.After != nil {
			o.Extra++
		}
	}
	o.Shared = source.Managed - len(o.Missing)
	return o
}

// IsCopy reports whether each state consists mostly of the other's objects. A
// module that was split off into a state of its own is no copy.
func (o Overlap) IsCopy() bool {
	return o.Shared > 0 && o.Shared >= len(o.Missing) && o.Shared >= o.Extra
}
