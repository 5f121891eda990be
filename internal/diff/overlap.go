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

// Doubled returns the addresses, in each state, of the objects that both manage.
// With within, the two are one state, and an object is not its own double.
func Doubled(ours, theirs *tfstate.State, within bool) (here, there []tfstate.Address) {
	byKey := map[string]*tfstate.Object{}
	for o := range theirs.Objects() {
		if key := Key(o); key != "" && o.Address.Deposed == "" && byKey[key] == nil {
			byKey[key] = o
		}
	}
	for o := range ours.Objects() {
		other := byKey[Key(o)]
		// A name that a person chose, such as a role's, recurs from one account to the next.
		if other != nil && o.Address.Deposed == "" && (!within || other.Address != o.Address) && mayBeSame(other, o) &&
			(within || arn(o) != "" || generatedID(o) || typeFamily(o) == "terraform_data") {
			here, there = append(here, o.Address), append(there, other.Address)
		}
	}
	return here, there
}

// Trace returns what to look for in other states to find copies of o: its Key
// or, if it has none, all that there is to it. It is "" for a data source.
func Trace(o *tfstate.Object) (trace string, identifies bool) {
	if key := Key(o); key != "" || o.Address.Data {
		return key, key != "" && o.Address.Deposed == ""
	}
	return o.Address.String() + canonical(o.Attributes, rules{}), false
}
