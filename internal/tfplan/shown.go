package tfplan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// readShown reads the members of what `show -json PLAN` prints.
func readShown(members map[string]gjson.Result) (*Plan, error) {
	version := members["format_version"].Str
	if version == "" || !members["planned_values"].IsObject() && !members["resource_changes"].IsArray() {
		return nil, ErrNotPlan
	}
	var d decoder
	if major, _, _ := strings.Cut(version, "."); major != "0" && major != "1" {
		d.unknown("plan format version", strconv.Quote(version))
	}
	p := &Plan{
		Tool: members["terraform_version"].Str, Created: members["timestamp"].Time(), Errored: members["errored"].Bool(),
		Changes: d.shownChanges(members["resource_changes"]), Drift: d.shownChanges(members["resource_drift"]),
		Variables: map[string]gjson.Result{}, Configuration: members["configuration"],
	}
	for name, variable := range members["variables"].ForEach {
		p.Variables[name.Str] = variable.Get("value")
	}
	for name, output := range members["output_changes"].ForEach {
		if d.countChange(); d.err != nil {
			break
		}
		c := d.shownChange(output)
		p.Outputs = append(p.Outputs, Output{c.Values, name.Str, c.Action, len(c.BeforeSensitive)+len(c.AfterSensitive) > 0})
	}
	if prior := members["prior_state"]; prior.IsObject() {
		p.Prior = d.shownState(prior)
	}
	return p, d.err
}

func (d *decoder) shownChanges(list gjson.Result) (changes []Change) {
	if list.Type == gjson.Null {
		return nil
	}
	for _, entry := range list.ForEach {
		m := entry.Map()
		if d.err != nil || m["mode"].Str == "ephemeral" {
			continue
		}
		c := d.shownChange(m["change"])
		c.Previous, c.Provider, c.Reason = m["previous_address"].Str, provider(m), Reason(m["action_reason"].Str)
		changes = d.add(changes, m["address"].Str, m["deposed"].Str, c)
	}
	return changes
}

func provider(resource map[string]gjson.Result) string {
	return "provider[" + tfstate.Quote(resource["provider_name"].Str) + "]"
}

var knownActions = slices.Collect(maps.Values(actions))

func (d *decoder) shownChange(change gjson.Result) Change {
	m := change.Map()
	var steps []string
	for _, step := range m["actions"].Array() {
		steps = append(steps, step.String())
	}
	action := Action(strings.Join(steps, "-"))
	if !slices.Contains(knownActions, action) {
		d.unknown("action", strconv.Quote(string(action)))
	}
	return Change{
		Action: action, Importing: m["importing"].IsObject(), ImportID: m["importing"].Get("id").Str,
		BeforeIdentity: m["before_identity"], AfterIdentity: m["after_identity"],
		Values: Values{
			Before: m["before"], After: m["after"], Unknown: d.marked(nil, nil, m["after_unknown"]),
			BeforeSensitive: d.marked(nil, nil, m["before_sensitive"]), AfterSensitive: d.marked(nil, nil, m["after_sensitive"]),
		},
	}
}

// marked appends the paths at which marks, a mirror of a value, is true.
func (d *decoder) marked(paths []Path, at Path, marks gjson.Result) []Path {
	switch {
	case d.err != nil:
	case marks.Type == gjson.True:
		paths = append(paths, d.keep(at))
	case marks.Type == gjson.JSON:
		for step, below := range marks.ForEach {
			paths = d.marked(paths, append(at, step.String()), below)
		}
	}
	return paths
}

// The parts of state format 4 that `show -json` can fill.
type (
	stateResource struct {
		Module    string          `json:"module,omitempty"`
		Mode      string          `json:"mode"`
		Type      string          `json:"type"`
		Name      string          `json:"name"`
		Provider  string          `json:"provider"`
		Instances []stateInstance `json:"instances"`
	}
	stateInstance struct {
		Key        jsontext.Value `json:"index_key,omitempty"`
		Deposed    jsontext.Value `json:"deposed,omitempty"`
		Status     string         `json:"status,omitempty"`
		Attributes jsontext.Value `json:"attributes,omitempty"`
		Sensitive  jsontext.Value `json:"sensitive_attributes"`
		Identity   jsontext.Value `json:"identity,omitempty"`
	}
)

// shownState turns prior_state back into a state, with no lineage or serial.
func (d *decoder) shownState(prior gjson.Result) *tfstate.State {
	text, err := json.Marshal(struct {
		Version   int             `json:"version"`
		Outputs   jsontext.Value  `json:"outputs,omitempty"`
		Resources []stateResource `json:"resources"`
	}{4, raw(prior.Get("values.outputs")), d.shownModule(nil, prior.Get("values.root_module"))}, lenient)
	if err != nil {
		d.fail(damaged("its prior state does not decode"))
		return nil
	}
	state, err := tfstate.Parse(text, nil).State(nil)
	if err != nil {
		d.fail(fmt.Errorf("its prior state: %w", err))
	}
	return state
}

func (d *decoder) shownModule(resources []stateResource, module gjson.Result) []stateResource {
	members := module.Map()
	for _, entry := range members["resources"].Array() {
		m := entry.Map()
		r := stateResource{Module: members["address"].Str, Mode: m["mode"].Str, Type: m["type"].Str, Name: m["name"].Str, Provider: provider(m)}
		if r.Mode != "managed" && r.Mode != "data" {
			continue
		}
		instance := stateInstance{
			Key: raw(m["index"]), Deposed: raw(m["deposed_key"]), Attributes: raw(m["values"]), Identity: raw(m["identity"]),
			Sensitive: sensitiveAttributes(d.marked(nil, nil, m["sensitive_values"])),
		}
		if m["tainted"].Bool() {
			instance.Status = "tainted"
		}
		if n := len(resources); n == 0 || !resources[n-1].is(r) {
			resources = append(resources, r)
		}
		last := &resources[len(resources)-1]
		last.Instances = append(last.Instances, instance)
	}
	for _, child := range members["child_modules"].Array() {
		resources = d.shownModule(resources, child)
	}
	return resources
}

func (r stateResource) is(other stateResource) bool {
	return r.Module == other.Module && r.Mode == other.Mode && r.Type == other.Type && r.Name == other.Name
}

func raw(v gjson.Result) jsontext.Value {
	if !v.Exists() {
		return nil
	}
	return jsontext.Value(v.Raw)
}
