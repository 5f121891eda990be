// Package tfplan reads saved plans and the output of `show -json`, with no help
// from Terraform or its providers.
package tfplan

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Errors from Read, besides those of tfstate.Keyring.Decrypt.
var (
	ErrNotPlan = errors.New("it is neither a plan saved with -out nor the output of `show -json PLAN`")
	ErrLegacy  = errors.New("it is a plan of Terraform 0.11 or earlier, a format that this release does not read")
)

// Limits, far above what a plan for 100,000 instances needs. Values nest at most
// tfstate.MaxDepth levels.
const (
	MaxSize    = 1 << 30 // bytes of a plan, and of its members once expanded
	MaxMembers = 100_000
	MaxChanges = 1_000_000
	maxSteps   = 20_000_000 // in all sensitive and unknown paths together
)

// Plan is what an apply would do. It holds secrets.
type Plan struct {
	Tool    string    // the version that made it
	Created time.Time // zero before Terraform 1.5
	Stored  time.Time // when its file was written; for the caller to fill in
	Errored bool      // planning failed, so changes may be missing

	// Prior is the state that the plan starts from, refreshed and with the plan's
	// moves applied. It is nil if unknown.
	Prior *tfstate.State

	Variables map[string]gjson.Result
	Changes   []Change // by address
	Drift     []Change // what the refresh found
	Outputs   []Output // by name

	// Only a saved plan has these. A first plan has no lineage and serial 0.
	Saved       bool
	Lineage     string
	Serial      int64
	Unrefreshed *tfstate.State // Prior before the refresh; nil before Terraform 0.15.4
	Backend     tfconfig.Backend
	Workspace   string
	Files       []File

	// Only the output of `show -json` has this.
	Configuration gjson.Result
}

// File is a copy of a configuration file, or tfconfig/modules.json.
type File struct {
	Name string // within the plan, such as tfconfig/m-db/main.tf
	Text []byte
}

const (
	legacyMagic = "tfplan"
	zipMagic    = "PK\x03\x04"
)

var (
	// A zip's first header ends with the name of its first member.
	zipStart = regexp.MustCompile(`^(tfplan|tfstate|tfconfig/)`)
	// Terraform writes the two versions first; `jq -S` sorts the members.
	jsonStart = sync.OnceValue(func() *regexp.Regexp { // too slow for every start
		return regexp.MustCompile(`^\s*\{\s*(` +
			`("(format|terraform)_version"\s*:\s*"[^"]*"\s*,\s*)+"(variables|configuration|errored|timestamp)"|` +
			`("((format|terraform)_version|timestamp|errored|complete)"\s*:[^,]*,\s*)*"(applyable|planned_values|prior_state|resource_(changes|drift)|output_changes)"|` +
			`"configuration"\s*:\s*\{\s*"(provider_config|root_module)"|"checks"\s*:\s*\[\s*\{\s*"address"|` +
			`"meta"\s*:\s*\{\s*"(key_provider\.|[^"]*"\s*:\s*"eyJ)|"encrypted_data")`)
	})
)

// MayBePlan reports whether a file that starts with head is worth reading. It
// needs tfstate.SniffSize bytes.
func MayBePlan(head []byte) bool {
	const zipHeaderSize = 30
	head = head[:min(len(head), tfstate.SniffSize)]
	if bytes.HasPrefix(head, []byte(zipMagic)) {
		return len(head) > zipHeaderSize && zipStart.Match(head[zipHeaderSize:])
	}
	return isLegacy(head) || jsonStart().Match(tfstate.UTF8(head))
}

// isLegacy looks for the format's version too, since a .gitignore may well start
// with the same word.
func isLegacy(data []byte) bool {
	rest, ok := bytes.CutPrefix(data, []byte(legacyMagic))
	return ok && len(rest) > 0 && (rest[0] == 1 || rest[0] == 2)
}

// Read decodes a plan. keys may be nil; it is needed only if the plan is
// encrypted. Errors quote no value from the plan.
func Read(data []byte, keys *tfstate.Keyring) (plan *Plan, err error) {
	switch {
	case len(data) > MaxSize:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	case isLegacy(data):
		return nil, ErrLegacy
	case bytes.HasPrefix(data, []byte(zipMagic)):
		plan, err = readSaved(data)
	default:
		plan, err = readText(data, keys)
	}
	if err != nil {
		return nil, err
	}
	plan.Drift = slices.DeleteFunc(plan.Drift, func(c Change) bool { return c.Action == NoOp }) // mere moves
	for _, changes := range [][]Change{plan.Changes, plan.Drift} {
		slices.SortStableFunc(changes, func(a, b Change) int { return a.Address.Compare(b.Address) })
	}
	slices.SortStableFunc(plan.Outputs, compareOutputs)
	return plan, nil
}

func readText(data []byte, keys *tfstate.Keyring) (*Plan, error) {
	text := tfstate.UTF8(data)
	switch s := tfstate.Parse(text, nil).Summary(); {
	case s.Format == tfstate.Corrupt && MayBePlan(text):
		return nil, damaged(s.Defect)
	case s.Format != tfstate.Unknown:
		return nil, ErrNotPlan
	}
	members := gjson.ParseBytes(text).Map()
	if !members["encrypted_data"].Exists() {
		return readShown(members)
	}
	plain, err := keys.Decrypt(text)
	if err != nil {
		return nil, err
	}
	return readSaved(plain)
}

func damaged(why string) error { return errors.New("it is a truncated or damaged plan: " + why) }

// decoder holds the first error in a plan, after which it decodes nothing more,
// and counts towards the limits.
type decoder struct {
	err            error
	changes, steps int
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) unknown(what string, value any) {
	d.fail(fmt.Errorf("it has %s %.40s, which this release does not know; try a newer tfblackbox", what, fmt.Sprint(value)))
}

func (d *decoder) countChange() {
	if d.changes++; d.changes > MaxChanges {
		d.fail(fmt.Errorf("it has more than the limit of %d changes", MaxChanges))
	}
}

// keep returns a copy of a path that is being walked.
func (d *decoder) keep(p Path) Path {
	if d.steps += len(p) + 1; d.steps > maxSteps {
		d.fail(fmt.Errorf("the paths of its sensitive and unknown values have more than the limit of %d steps", maxSteps))
		return nil
	}
	return append(Path{}, p...)
}
