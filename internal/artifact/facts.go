// Package artifact reads the files that Terraform leaves beside a state: backend
// caches, saved plans, module lists and configuration. What it returns holds no
// secret, so it can be kept after the file is gone.
package artifact

import (
	"encoding/json"
	"reflect"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
)

// Facts is what is worth knowing about one file.
type Facts struct {
	Kind Kind `json:"kind,omitempty"`

	Backend   *Backend `json:"backend,omitempty"` // in force, for a Cache; as written, for a Config
	Plan      *Plan    `json:"plan,omitempty"`
	Moves     []Move   `json:"moves,omitempty"` // moved blocks
	Leaks     []Leak   `json:"leaks,omitempty"`
	Unscanned string   `json:"unscanned,omitempty"` // why Leaks may be incomplete
	Sealed    bool     `json:"sealed,omitempty"`    // it is encrypted, and no key at hand opens it
	Digest    string   `json:"digest,omitempty"`    // the fingerprint of a Terragrunt unit's configuration
	// Seat is its working directory's place in its checkout, which is the same in
	// every checkout of one repository.
	Seat string `json:"seat,omitempty"`

	Exposure

	// Mismatch is the SHA-256 of a state for which DynamoDB has a wrong digest.
	Mismatch string `json:"mismatch,omitempty"`
}

// Exposure says who else can get at a file.
type Exposure struct {
	Tracked  bool `json:"tracked,omitempty"`  // by git
	Readable bool `json:"readable,omitempty"` // by other users
	// Untold says why it is not known whether git tracks it.
	Untold string `json:"untold,omitempty"`
}

// Leak is a secret in a file, by its fingerprint.
type Leak struct {
	Class    leak.Class `json:"class"`
	Place    string     `json:"place"`
	Line     int        `json:"line,omitempty"`
	Kind     string     `json:"kind"`
	Secret   string     `json:"secret"`
	InConfig bool       `json:"in_config,omitempty"`
}

// Move is a change of address.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Plan is what a saved plan would do, without any value.
type Plan struct {
	Lineage string   `json:"lineage"`
	Serial  int64    `json:"serial"`
	Changes []Change `json:"changes"`
}

// Change is what a plan would do to one instance.
type Change struct {
	Address   string        `json:"address"`
	Previous  string        `json:"previous,omitempty"`
	Action    tfplan.Action `json:"action"`
	Importing bool          `json:"importing,omitempty"`
}

// Removals returns how many instances the plan takes out of the state.
func (p *Plan) Removals() (n int) {
	for _, c := range p.Changes {
		if c.Action == tfplan.Delete || c.Action == tfplan.Forget {
			n++
		}
	}
	return n
}

// Notable reports whether there is more to say than what kind of file it is.
func (f Facts) Notable() bool { return !reflect.DeepEqual(f, Facts{Kind: f.Kind}) }

// Topic returns what else, besides its name, the file is looked up by.
func (f Facts) Topic() string {
	switch {
	case f.Plan != nil:
		return PlansOf(f.Plan.Lineage)
	case f.Kind == Cache && f.Backend != nil:
		return f.Backend.Target
	default:
		return f.Digest
	}
}

// PlansOf returns the Topic of the plans that were made from a lineage.
func PlansOf(lineage string) string { return "plan " + lineage }

// Encode returns f as it is stored. Equal facts give equal bytes.
func (f Facts) Encode() []byte {
	data, _ := json.Marshal(f) // It has only strings and numbers.
	return data
}

// Decode is the inverse of Encode.
func Decode(data []byte) (f Facts, err error) {
	err = json.Unmarshal(data, &f)
	return f, err
}
