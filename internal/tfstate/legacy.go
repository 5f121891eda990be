package tfstate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

type upgradedResource struct {
	Module    string             `json:"module"`
	Mode      string             `json:"mode"`
	Type      string             `json:"type"`
	Name      string             `json:"name"`
	Provider  string             `json:"provider"`
	Instances []upgradedInstance `json:"instances"`
}

type upgradedInstance struct {
	Key        *int              `json:"index_key,omitempty"`
	Status     string            `json:"status,omitempty"`
	Deposed    string            `json:"deposed,omitempty"`
	Schema     int64             `json:"schema_version"`
	Attributes map[string]string `json:"attributes_flat"`
}

// upgrade rewrites the modules of formats 1 to 3 as the outputs and resources
// of format 4, so that nothing else has to know the old formats.
func upgrade(modules gjson.Result) []byte {
	var state struct {
		Outputs   map[string]jsontext.Value `json:"outputs"`
		Resources []upgradedResource        `json:"resources"`
	}
	state.Outputs = map[string]jsontext.Value{}
	for _, module := range modules.Array() {
		var path []string
		for i, name := range module.Get("path").Array() {
			if i > 0 { // the first is "root"
				path = append(path, "module."+name.Str)
			}
		}
		for name, output := range module.Get("outputs").ForEach {
			if len(path) > 0 {
				break
			}
			if !output.IsObject() { // format 1 has bare strings
				output.Raw = `{"value":` + output.Raw + `}`
			}
			state.Outputs[name.Str] = jsontext.Value(output.Raw)
		}
		for key, resource := range module.Get("resources").ForEach {
			state.Resources = append(state.Resources, upgradeResource(strings.Join(path, "."), key.Str, resource))
		}
	}
	return marshal(state)
}

// upgradeResource converts one entry, whose key reads [data.]type.name[.index].
func upgradeResource(module, key string, old gjson.Result) upgradedResource {
	r := upgradedResource{Module: module, Mode: "managed", Provider: old.Get("provider").Str}
	if rest, ok := strings.CutPrefix(key, "data."); ok {
		key, r.Mode = rest, "data"
	}
	r.Type, key, _ = strings.Cut(key, ".")
	r.Name, key, _ = strings.Cut(key, ".")
	var index *int
	if n, err := strconv.Atoi(key); err == nil {
		index = &n
	}
	add := func(object gjson.Result, deposed string) {
		if !object.IsObject() {
			return
		}
		instance := upgradedInstance{
			Key: index, Deposed: deposed, Schema: object.Get("meta.schema_version").Int(),
			Attributes: map[string]string{"id": object.Get("id").Str},
		}
		for name, value := range object.Get("attributes").ForEach {
			instance.Attributes[name.Str] = value.String()
		}
		if object.Get("tainted").Bool() {
			instance.Status = "tainted"
		}
		r.Instances = append(r.Instances, instance)
	}
	add(old.Get("primary"), "")
	for i, object := range old.Get("deposed").Array() {
		add(object, strconv.Itoa(i+1))
	}
	return r
}

// flatNode is a value being rebuilt from keys such as tags.% and ingress.0.port.
type flatNode struct {
	value    string
	children map[string]*flatNode
}

// unflatten turns flat attributes into nested ones. Leaves stay strings.
func unflatten(flat gjson.Result) gjson.Result {
	values := flat.Map()
	root := &flatNode{children: map[string]*flatNode{}}
	// Each key of a real state makes its leaf, and now and then a list's element.
	// Beyond that, dots are part of a name.
	room := 32 + 4*len(values)
	for name, value := range flat.ForEach {
		node, key := root, name.Str
		for depth, start := 1, 0; start <= len(key); depth++ {
			step := key[start:]
			// A map's keys may hold dots, and its values are never nested.
			if _, inMap := values[key[:start]+"%"]; (!inMap || start == 0) && room > 0 && depth < MaxDepth {
				step, _, _ = strings.Cut(step, ".")
			}
			start += len(step) + 1
			if node.children == nil {
				node.children = map[string]*flatNode{}
			}
			if node.children[step] == nil {
				node.children[step] = new(flatNode)
				room--
			}
			node = node.children[step]
		}
		node.value = value.String()
	}
	return gjson.ParseBytes(marshal(root.nested()))
}

func (n *flatNode) nested() any {
	if n.children == nil {
		return n.value
	}
	_, isList := n.children["#"]
	delete(n.children, "#")
	delete(n.children, "%")
	// Format 1 counts the members of maps with "#" too.
	keys := slices.SortedFunc(maps.Keys(n.children), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
	if isList && !slices.ContainsFunc(keys, func(key string) bool { return strings.Trim(key, "0123456789") != "" }) {
		list := make([]any, len(keys))
		for i, key := range keys {
			list[i] = n.children[key].nested()
		}
		return list
	}
	object := make(map[string]any, len(keys))
	for key, child := range n.children {
		object[key] = child.nested()
	}
	return object
}

// marshal encodes strings, numbers and JSON that was validated before, none of
// which can fail.
func marshal(v any) []byte {
	data, err := json.Marshal(v, json.Deterministic(true), json.JoinOptions(lenient...))
	if err != nil {
		panic(err)
	}
	return data
}
