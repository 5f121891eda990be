// Package workload generates histories of AWS-like Terraform states for
// benchmarks and tests. The same seed always gives the same bytes, and every
// id and password in them is made up.
package workload

import (
	"fmt"
	"iter"
)

// Spec describes the history of one state.
type Spec struct {
	Name      string
	Instances int  // managed instances in the first state; later ones grow slowly
	Serials   int  // states in the history, numbered from 1
	Compact   bool // one line, as OpenTofu writes, rather than indented, as Terraform does
	Shape     Shape
}

// The standard histories.
var (
	Small  = Spec{Name: "small", Instances: 50, Serials: 200}
	Medium = Spec{Name: "medium", Instances: 2000, Serials: 200}
	Long   = Spec{Name: "long", Instances: 500, Serials: 1000}
	Large  = Spec{Name: "large", Instances: 20000, Serials: 20}
)

// Unusual is histories that the design was not made for.
var Unusual = []Spec{
	{Name: "one-line", Instances: 2000, Serials: 200, Compact: true},
	{Name: "encrypted", Instances: 500, Serials: 20, Compact: true, Shape: Encrypted},
	{Name: "wide", Instances: 50000, Serials: 5, Shape: OneResource},
	{Name: "huge", Instances: 92000, Serials: 5},
	{Name: "string", Instances: 50, Serials: 5, Shape: BigString},
	{Name: "churn", Instances: 2000, Serials: 20, Shape: Churn},
}

// FleetSize is the number of states in the standard fleet.
const FleetSize = 5000

// History yields the state file of each serial, oldest first. Each differs
// from the one before by one apply, and is the caller's to keep.
func (s Spec) History(seed uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		st, next := s.stack(newDice(seed, 0))
		for range s.Serials {
			state := st.render(s.Compact)
			if s.Shape == Encrypted {
				state = st.encrypt(state)
			}
			if !yield(state) {
				return
			}
			next()
		}
	}
}

// Fleet yields n unrelated states, each like the first of a history, with a
// slash-separated relative path for each.
func (s Spec) Fleet(seed uint64, n int) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		const stacksPerTeam = 50
		for i := range n {
			path := fmt.Sprintf("team-%03d/stack-%04d/terraform.tfstate", i/stacksPerTeam, i)
			if !yield(path, newStack(newDice(seed, uint64(i)+1), s.Instances).render(s.Compact)) {
				return
			}
		}
	}
}
