package tfplan

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Action is what a plan does to an object. Its text is the actions of
// `show -json`, joined by hyphens.
type Action string

// The actions. A move or an import that changes nothing else is a NoOp.
const (
	NoOp         Action = "no-op"
	Create       Action = "create"
	ReadData     Action = "read"
	Update       Action = "update"
	Delete       Action = "delete"
	DeleteCreate Action = "delete-create"
	CreateDelete Action = "create-delete"
	Forget       Action = "forget"
	CreateForget Action = "create-forget"
	ForgetCreate Action = "forget-create"
)

// actions are by their number in a saved plan.
var actions = map[uint64]Action{
	0: NoOp, 1: Create, 2: ReadData, 3: Update, 5: Delete, 6: DeleteCreate, 7: CreateDelete,
	8: Forget, 9: CreateForget, 10: ForgetCreate,
}

// Creates reports whether a makes a real object, be it as a replacement.
func (a Action) Creates() bool { return strings.Contains(string(a), string(Create)) }

// Deletes reports whether a destroys a real object, be it to replace it.
func (a Action) Deletes() bool { return strings.Contains(string(a), string(Delete)) }

// Forgets reports whether a drops an object from the state and lets it live.
func (a Action) Forgets() bool { return strings.Contains(string(a), string(Forget)) }

// Reason is why an action was chosen, in the words of `show -json`. It is often
// empty.
type Reason string

// The reasons for a Delete.
const (
	NoResourceConfig Reason = "delete_because_no_resource_config"
	WrongRepetition  Reason = "delete_because_wrong_repetition"
	CountIndex       Reason = "delete_because_count_index"
	EachKey          Reason = "delete_because_each_key"
	NoModule         Reason = "delete_because_no_module"
	NoMoveTarget     Reason = "delete_because_no_move_target"
)

// reasons are by their number in a saved plan. The tools disagree about later ones.
var reasons = map[uint64]Reason{
	1: "replace_because_tainted", 2: "replace_by_request", 3: "replace_because_cannot_update",
	4: NoResourceConfig, 5: WrongRepetition, 6: CountIndex, 7: EachKey, 8: NoModule, 9: "replace_by_triggers",
	10: "read_because_config_unknown", 11: "read_because_dependency_pending", 12: NoMoveTarget, 13: "read_because_check_nested",
}

// Path leads into a value by attribute names, map keys and decimal list indexes.
// An empty one means the whole value.
type Path []string

// Values are the two sides of a change. Dynamic types are not wrapped as they are
// in a state, and a saved plan gives numbers beyond 64 bits as strings.
type Values struct {
	Before, After gjson.Result // null on a side where there is nothing

	BeforeSensitive, AfterSensitive []Path
	// Unknown is what only the apply will tell. After leaves it out of an object,
	// and has null for it in a list.
	Unknown []Path
}

// Change is what a plan does to one object.
type Change struct {
	Values

	Address  tfstate.Address
	Previous string // the instance's address in the state, if the plan moves it
	Provider string // as a state spells it; `show -json` leaves out the alias
	Action   Action
	Reason   Reason

	Importing bool
	ImportID  string // empty for an import by identity

	BeforeIdentity, AfterIdentity gjson.Result
}

// Objects returns the two sides as a state would hold them, or nil for a side on
// which there is nothing.
func (c *Change) Objects() (before, after *tfstate.Object) {
	object := func(attributes, identity gjson.Result, sensitive []Path) *tfstate.Object {
		if !attributes.IsObject() {
			return nil
		}
		return &tfstate.Object{
			Address: c.Address, Provider: c.Provider, Piece: new(tfstate.Piece),
			Attributes: attributes, Identity: identity, Sensitive: gjson.ParseBytes(sensitiveAttributes(sensitive)),
		}
	}
	return object(c.Before, c.BeforeIdentity, c.BeforeSensitive), object(c.After, c.AfterIdentity, c.AfterSensitive)
}

// sensitiveAttributes spells paths as a state does.
func sensitiveAttributes(paths []Path) jsontext.Value {
	type step struct {
		Type  string `json:"type"`
		Value string `json:"value"`
	}
	list := make([][]step, len(paths))
	for i, path := range paths {
		for _, name := range path {
			list[i] = append(list[i], step{"get_attr", name})
		}
	}
	text, _ := json.Marshal(list, lenient) // Strings always encode.
	return text
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Output is what a plan does to an output of the root module.
type Output struct {
	Values

	Name      string
	Action    Action
	Sensitive bool
}

func compareOutputs(a, b Output) int { return strings.Compare(a.Name, b.Name) }

// add completes a change with its address. OpenTofu lists ephemeral resources,
// which have no values and are in no state, so they are left out.
func (d *decoder) add(changes []Change, address, deposed string, c Change) []Change {
	d.countChange()
	var ok bool
	if c.Address, ok = ParseAddress(address); !ok {
		d.fail(damaged("a change has no valid address"))
	}
	if c.Address.Deposed = deposed; isEphemeral(c.Address) {
		return changes
	}
	if c.Previous == address {
		c.Previous = ""
	}
	return append(changes, c)
}

func isEphemeral(a tfstate.Address) bool { return strings.HasPrefix(a.Type, "ephemeral.") }
