package workload

import (
	"bytes"
	"encoding/json"
	"slices"
)

// The version 4 state format, with fields in the order that Terraform writes them.
type (
	stateJSON struct {
		Version          int               `json:"version"`
		TerraformVersion string            `json:"terraform_version"`
		Serial           int               `json:"serial"`
		Lineage          string            `json:"lineage"`
		Outputs          map[string]output `json:"outputs"`
		Resources        []string          `json:"resources"`
		CheckResults     any               `json:"check_results"`
	}
	output struct {
		Value     string `json:"value"`
		Type      string `json:"type"`
		Sensitive bool   `json:"sensitive,omitempty"`
	}
	resourceJSON struct {
		Module    string         `json:"module,omitempty"`
		Mode      mode           `json:"mode"`
		Type      string         `json:"type"`
		Name      string         `json:"name"`
		Provider  string         `json:"provider"`
		Instances []instanceJSON `json:"instances"`
	}
	instanceJSON struct {
		IndexKey              any        `json:"index_key,omitempty"`
		SchemaVersion         int        `json:"schema_version"`
		Attributes            object     `json:"attributes"`
		SensitiveAttributes   [][]object `json:"sensitive_attributes"`
		IdentitySchemaVersion *int       `json:"identity_schema_version,omitempty"`
		Private               []byte     `json:"private,omitempty"`
		Dependencies          []string   `json:"dependencies,omitempty"`
	}
)

// dialect is what differs between the files of Terraform and of OpenTofu.
type dialect struct {
	version               string
	registry              string
	indent                string // one level; empty for one-line JSON
	separator             string // between resources
	identitySchemaVersion *int
}

var (
	terraform = dialect{version: "1.15.5", registry: "registry.terraform.io", indent: "  ", separator: ",\n    ", identitySchemaVersion: new(0)}
	openTofu  = dialect{version: "1.11.5", registry: "registry.opentofu.org", separator: ","}
)

// What the plugin SDK keeps in "private", for a type with timeouts and for one without.
var (
	privateTimeouts = []byte(`{"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0":{"create":600000000000,"delete":1200000000000}}`)
	privateNothing  = []byte("null")
)

// render returns the stack's state file. Only resources that changed are
// encoded; the rest are spliced in from their last rendering.
func (s *stack) render(compact bool) []byte {
	const placeholder = "RESOURCES"
	d := terraform
	if compact {
		d = openTofu
	}
	head, tail, _ := bytes.Cut(d.encode(stateJSON{
		Version: 4, TerraformVersion: d.version, Serial: s.serial, Lineage: s.lineage,
		Outputs: s.outputs, Resources: []string{placeholder},
	}, ""), encode(placeholder))

	separator := []byte(d.separator)
	pieces := [][]byte{head}
	for i, r := range s.inFileOrder() {
		if r.rendered == nil {
			r.rendered = r.render(d)
		}
		if i > 0 {
			pieces = append(pieces, separator)
		}
		pieces = append(pieces, r.rendered)
	}
	return bytes.Join(append(pieces, tail, []byte("\n")), nil)
}

func (r *resource) render(d dialect) []byte {
	shared := instanceJSON{SensitiveAttributes: [][]object{}, IdentitySchemaVersion: d.identitySchemaVersion}
	if r.kind.sensitive != "" {
		shared.SensitiveAttributes = [][]object{{{"type": "get_attr", "value": r.kind.sensitive}}}
	}
	if _, ok := r.instances[0].attributes["timeouts"]; ok {
		shared.Private = privateTimeouts
	} else if r.mode == managed {
		shared.Private = privateNothing
	}
	for _, other := range r.dependsOn {
		shared.Dependencies = append(shared.Dependencies, other.address())
	}
	slices.Sort(shared.Dependencies)

	out := resourceJSON{
		Module: r.module, Mode: r.mode, Type: r.kind.name, Name: r.name,
		Provider: `provider["` + d.registry + `/hashicorp/aws"]`,
	}
	for _, in := range r.instances {
		shared.IndexKey, shared.Attributes = in.key, in.attributes
		out.Instances = append(out.Instances, shared)
	}
	return d.encode(out, d.indent+d.indent)
}

// encode formats a value whose lines after the first begin with margin.
func (d dialect) encode(value any, margin string) []byte {
	if d.indent == "" {
		return encode(value)
	}
	return must(json.MarshalIndent(value, margin, d.indent))
}

func encode(value any) []byte { return must(json.Marshal(value)) }

// must is safe here because this package builds only values that are valid.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
