package workload

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

type mode string

const (
	managed mode = "managed"
	data    mode = "data"
)

// stack is the infrastructure that one state describes.
type stack struct {
	dice      *dice
	lineage   string
	serial    int
	outputs   map[string]output
	modules   []string    // "" is the root
	resources []*resource // managed, oldest first
	sources   []*resource // data sources, which never change
	named     int         // names handed out, to keep each unique
}

type resource struct {
	mode      mode
	kind      *kind
	module    string
	name      string
	dependsOn []*resource
	instances []instance
	rendered  []byte // nil after a change
}

type instance struct {
	key        any    // nil, a count index or a for_each key
	name       string // in the cloud, so a move leaves it alone
	attributes object
}

func (r *resource) address() string {
	return strings.TrimPrefix(r.module+"."+r.kind.name+"."+r.name, ".")
}

func newStack(d *dice, instances int) *stack {
	const instancesPerModule, instancesPerSource = 40, 50
	s := &stack{dice: d, lineage: d.uuid(), serial: 1, modules: []string{""}, outputs: map[string]output{
		"account_id":     {Value: d.account, Type: "string"},
		"vpc_id":         {Value: d.vpc, Type: "string"},
		"admin_password": {Value: d.password(), Type: "string", Sensitive: true},
	}}
	for range 1 + instances/instancesPerModule {
		s.modules = append(s.modules, "module."+s.newName())
	}
	for range 1 + instances/instancesPerSource {
		s.sources = append(s.sources, s.newResource(data, policyDocument, []any{nil}))
	}
	for instances > 0 {
		keys := s.newKeys()
		s.create(keys[:min(len(keys), instances)])
		instances -= len(keys)
	}
	return s
}

// apply moves the stack on by one serial.
func (s *stack) apply() {
	s.serial++
	switch roll := s.dice.IntN(100); {
	case roll < 15 || len(s.resources) == 0:
		for range s.dice.between(1, 3) {
			s.create(s.newKeys())
		}
	case roll < 85:
		s.change(s.dice.between(1, 5), s.update)
	case roll < 92:
		s.change(1, s.destroy)
	case roll < 98:
		s.change(1, s.move)
	default:
		s.change(1+len(s.resources)/10, s.retag)
	}
}

// change applies edit to n different resources.
func (s *stack) change(n int, edit func(*resource)) {
	for _, i := range s.dice.Perm(len(s.resources))[:min(n, len(s.resources))] {
		r := s.resources[i]
		r.rendered = nil
		edit(r)
	}
}

func (s *stack) create(keys []any) {
	kinds := plainKinds
	if s.dice.IntN(10) == 0 {
		kinds = secretKinds
	}
	r := s.newResource(managed, pick(s.dice, kinds...), keys)
	for _, in := range r.instances {
		in.attributes["tags"] = s.dice.tags(in.name)
		in.attributes["tags_all"] = in.attributes["tags"]
	}
	for range min(s.dice.IntN(4), len(s.resources)) {
		if other := pick(s.dice, s.resources...); !slices.Contains(r.dependsOn, other) {
			r.dependsOn = append(r.dependsOn, other)
		}
	}
	s.resources = append(s.resources, r)
}

// update gives one attribute a new value in every instance.
func (s *stack) update(r *resource) {
	attribute := pick(s.dice, r.kind.mutable...)
	for _, in := range r.instances {
		for old := in.attributes[attribute]; reflect.DeepEqual(old, in.attributes[attribute]); {
			in.attributes[attribute] = r.kind.make(s.dice, in.name)[attribute]
		}
	}
}

func (s *stack) destroy(r *resource) {
	s.touchDependents(r)
	isGone := func(other *resource) bool { return other == r }
	s.resources = slices.DeleteFunc(s.resources, isGone)
	for _, other := range s.resources {
		other.dependsOn = slices.DeleteFunc(other.dependsOn, isGone)
	}
}

func (s *stack) move(r *resource) {
	s.touchDependents(r)
	r.module, r.name = pick(s.dice, s.modules...), s.newName()
}

func (s *stack) retag(r *resource) {
	for _, in := range r.instances {
		tags, _ := in.attributes["tags"].(object) // The same map as tags_all.
		tags["Release"] = fmt.Sprint(s.lineage[:4], "-", s.serial)
	}
}

// touchDependents has every resource that mentions r's address rendered again.
func (s *stack) touchDependents(r *resource) {
	for _, other := range s.resources {
		if slices.Contains(other.dependsOn, r) {
			other.rendered = nil
		}
	}
}

func (s *stack) newResource(m mode, k *kind, keys []any) *resource {
	r := &resource{mode: m, kind: k, module: pick(s.dice, s.modules...), name: s.newName()}
	for _, key := range keys {
		name := strings.ReplaceAll(r.name, "_", "-") + "-" + s.dice.hex(8)
		r.instances = append(r.instances, instance{key: key, name: name, attributes: k.make(s.dice, name)})
	}
	return r
}

func (s *stack) newName() string {
	s.named++
	return fmt.Sprint(s.dice.service(), "_", s.named)
}

// newKeys returns the sorted instance keys of a new resource: most are
// single, and the rest use count or for_each.
func (s *stack) newKeys() []any {
	repetition := s.dice.IntN(6)
	if repetition > 1 {
		return []any{nil}
	}
	keys := make([]any, s.dice.between(2, 6))
	first := s.dice.IntN(len(services) - len(keys))
	for i := range keys {
		if repetition == 0 {
			keys[i] = i
		} else {
			keys[i] = services[first+i]
		}
	}
	return keys
}

// inFileOrder returns every resource in the order that Terraform writes them.
func (s *stack) inFileOrder() []*resource {
	all := slices.Concat(s.sources, s.resources)
	slices.SortFunc(all, func(a, b *resource) int {
		return cmp.Or(cmp.Compare(a.module, b.module), cmp.Compare(a.mode, b.mode),
			cmp.Compare(a.kind.name, b.kind.name), cmp.Compare(a.name, b.name))
	})
	return all
}
