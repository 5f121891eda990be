// Package statetest writes state files for tests from a short notation.
package statetest

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

type resource struct {
	Module    string           `json:"module,omitempty"`
	Mode      string           `json:"mode"`
	Type      string           `json:"type"`
	Name      string           `json:"name"`
	Provider  string           `json:"provider"`
	Instances []map[string]any `json:"instances"`
}

var objectSyntax = regexp.MustCompile(`^(?:(module\..*?)\.)??(data\.)?(\w+)\.(\w+)(?:\[([^\]]*)\])?=(.*)$`)

// JSON returns a state as Terraform writes it. Each object reads ADDRESS=ID, or
// ADDRESS={...} with its attributes, or with a whole instance if that has an
// "attributes" member. An output reads output.NAME={...}.
func JSON(lineage string, serial int, objects ...string) []byte {
	resources, outputs := []*resource{}, map[string]json.RawMessage{}
	for _, object := range objects {
		m := objectSyntax.FindStringSubmatch(object)
		if m == nil {
			panic("statetest: cannot read " + object)
		}
		module, data, resourceType, name, key, value := m[1], m[2] != "", m[3], m[4], m[5], m[6]
		if resourceType == "output" {
			outputs[name] = json.RawMessage(value)
			continue
		}
		r := &resource{Module: module, Mode: "managed", Type: resourceType, Name: name, Provider: `provider["example.com/test/test"]`}
		if data {
			r.Mode = "data"
		}
		if n := len(resources); n > 0 && resources[n-1].Module == module && resources[n-1].Mode == r.Mode && resources[n-1].Type == r.Type && resources[n-1].Name == name {
			r = resources[n-1]
		} else {
			resources = append(resources, r)
		}
		r.Instances = append(r.Instances, instance(key, value))
	}
	text, err := json.MarshalIndent(struct {
		Version   int                        `json:"version"`
		Tool      string                     `json:"terraform_version"`
		Serial    int                        `json:"serial"`
		Lineage   string                     `json:"lineage"`
		Outputs   map[string]json.RawMessage `json:"outputs"`
		Resources []*resource                `json:"resources"`
	}{4, "1.15.5", serial, lineage, outputs, resources}, "", "  ")
	if err != nil {
		panic(err)
	}
	return append(text, '\n')
}

func instance(key, value string) map[string]any {
	members := map[string]any{"schema_version": 0, "attributes": map[string]string{"id": value}}
	if strings.HasPrefix(value, "{") {
		var whole map[string]json.RawMessage
		if members["attributes"] = json.RawMessage(value); json.Unmarshal([]byte(value), &whole) == nil && whole["attributes"] != nil {
			for name, member := range whole {
				members[name] = member
			}
		}
	}
	if key != "" {
		members["index_key"] = json.RawMessage(key)
	}
	return members
}

// State returns what JSON's state means.
func State(objects ...string) *tfstate.State { return Read(JSON("lineage", 1, objects...)) }

// Read returns what a readable state file means.
func Read(data []byte) *tfstate.State {
	state, err := tfstate.Parse(data, nil).State(nil)
	if err != nil {
		panic(err)
	}
	return state
}
