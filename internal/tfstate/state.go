package tfstate

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// State is the meaning of a readable Document, in the terms of format 4. It
// parses only the parts that are asked for.
type State struct {
	Summary

	Key *DerivedKey // that opened it, if it was encrypted

	doc *Document // split, clear, format 4
}

// State returns what d means. An empty file means a state with nothing in it.
// keys may be nil; it is needed only if d is encrypted.
func (d *Document) State(keys *Keyring) (*State, error) { return d.StateAs(d.Summary(), keys) }

// StateAs is State for a caller that already has d's summary.
func (d *Document) StateAs(s Summary, keys *Keyring) (*State, error) {
	switch s.Format {
	case Empty:
		return &State{Summary: s, doc: d}, nil
	case Encrypted:
		_, key, plain, err := keys.open(d.Bytes())
		if err != nil {
			return nil, err
		}
		state, err := Parse(plain, nil).State(nil)
		if err == nil {
			state.Key = key
		}
		return state, err
	case Corrupt, Unknown:
		return nil, fmt.Errorf("%s state: %s", s.Format, s.Defect)
	case BackendCache:
		return nil, errors.New("this is a working directory's backend cache, not a state")
	default:
		if d.opaque() {
			d = Parse(UTF8(d.Bytes()), nil)
		}
		return d.clearState(s), nil
	}
}

func (d *Document) clearState(s Summary) *State {
	if s.Format.legacy() {
		pieces, _ := split(upgrade(d.fields()["modules"]), Assemble(nil), new(unlimited)) // The summary has checked the original.
		d = Assemble(pieces)
	}
	return &State{Summary: s, doc: d}
}

// fields returns the top-level members. "resources" has no usable value here.
func (d *Document) fields() map[string]gjson.Result {
	fields := map[string]gjson.Result{}
	for _, p := range d.pieces {
		if p.role == Field {
			name, value := p.Member()
			fields[name] = value
		}
	}
	return fields
}

// Outputs returns the root module's outputs: an object whose members each have
// a "value" and perhaps "sensitive".
func (s *State) Outputs() gjson.Result {
	for _, p := range s.doc.pieces {
		if p.role != Field {
			continue
		}
		if name, value := p.Member(); name == "outputs" {
			return value
		}
	}
	return gjson.Result{}
}

// Holds reports whether the state has an object within target, or an output of
// that name.
func (s *State) Holds(target Target) bool {
	if name, ok := strings.CutPrefix(string(target), "output."); ok && s.Outputs().Get(gjson.Escape(name)).Exists() {
		return true
	}
	for range s.Within(target) {
		return true
	}
	return false
}

// Within yields the objects that a target contains.
func (s *State) Within(target Target) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for o := range s.ObjectsOf(func(h Header) bool { return target.Touches(h.ResourceAddress) }) {
			if target.Contains(o.Address) && !yield(o) {
				return
			}
		}
	}
}

// Program returns the command that probably wrote the state: terraform or tofu.
func (s *State) Program() string {
	for r := range s.Resources() {
		if strings.Contains(r.Header().Provider, "registry.opentofu.org") {
			return "tofu"
		}
	}
	return "terraform"
}

// Resources yields the resources in file order.
func (s *State) Resources() iter.Seq[Resource] {
	return func(yield func(Resource) bool) {
		for r, rest := nextResource(s.doc.pieces); r.Opening != nil && yield(r); {
			r, rest = nextResource(rest)
		}
	}
}

// nextResource returns the first resource in pieces, if any, and what follows it.
func nextResource(pieces []*Piece) (r Resource, rest []*Piece) {
	for len(pieces) > 0 && pieces[0].role != Opening {
		pieces = pieces[1:]
	}
	if len(pieces) == 0 {
		return r, nil
	}
	end := 1
	for pieces[end].role == Instance { // A file ends with Syntax.
		end++
	}
	r, rest = Resource{Opening: pieces[0], Instances: pieces[1:end]}, pieces[end:]
	if len(rest) > 1 && rest[0].role == Syntax && rest[1].role == Closing { // the "]" of an empty list
		rest = rest[1:]
	}
	if rest[0].role == Closing {
		r.Closing, rest = rest[0], rest[1:]
	}
	return r, rest
}

// Objects yields every instance object, parsed, in file order.
func (s *State) Objects() iter.Seq[*Object] { return s.ObjectsOf(func(Header) bool { return true }) }

// ObjectsOf is Objects for the wanted resources only.
func (s *State) ObjectsOf(wanted func(Header) bool) iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for r := range s.Resources() {
			if !wanted(r.Header()) {
				continue
			}
			for _, p := range r.Instances {
				if !yield(r.Object(p)) {
					return
				}
			}
		}
	}
}

// Header is what a resource says about all of its instances.
type Header struct {
	ResourceAddress

	Provider string
}

// Resource is one element of a state's resources, not yet parsed.
type Resource struct {
	Opening   *Piece
	Instances []*Piece
	Closing   *Piece // nil if the resource has no list of instances
}

// Header returns the resource's address and provider.
func (r Resource) Header() Header {
	h := *r.Opening.Header()
	if r.Closing != nil {
		rest := r.Closing.Header()
		h.Module, h.Data = cmp.Or(h.Module, rest.Module), h.Data || rest.Data
		h.Type, h.Name = cmp.Or(h.Type, rest.Type), cmp.Or(h.Name, rest.Name)
		h.Provider = cmp.Or(h.Provider, rest.Provider)
	}
	return h
}

// Object is the record of one real object: the current or a deposed object of
// a resource instance.
type Object struct {
	Address  Address
	Provider string
	Piece    *Piece

	Attributes gjson.Result
	Flat       bool         // attributes come from a format in which every value is a string
	Sensitive  gjson.Result // sensitive_attributes: a list of paths
	Identity   gjson.Result
	Private    string // the provider's own data, in base64
	Tainted    bool

	SchemaVersion int64
	Dependencies  gjson.Result
}

// Object parses one of the resource's instances.
func (r Resource) Object(p *Piece) *Object { return parseObject(r.Header(), p) }

// Copy returns o, which may be nil, in memory of its own. Pieces share what they
// were decoded into, so keeping one can keep a megabyte alive.
func (o *Object) Copy() *Object {
	if o == nil {
		return nil
	}
	a := o.Address
	h := Header{ResourceAddress{strings.Clone(a.Module), a.Data, strings.Clone(a.Type), strings.Clone(a.Name)}, strings.Clone(o.Provider)}
	return parseObject(h, NewPiece(Instance, strings.Clone(o.Piece.text), o.Piece.Mark()))
}

func parseObject(h Header, p *Piece) *Object {
	o := &Object{Address: Address{ResourceAddress: h.ResourceAddress}, Provider: h.Provider, Piece: p}
	gjson.Parse(p.body()).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "index_key":
			o.Address.Key = KeyOf(value)
		case "deposed":
			o.Address.Deposed = value.Str
		case "status":
			o.Tainted = value.Str == "tainted"
		case "attributes":
			o.Attributes = value
		case "attributes_flat":
			o.Attributes, o.Flat = unflatten(value), true
		case "sensitive_attributes":
			o.Sensitive = value
		case "identity":
			o.Identity = value
		case "private":
			o.Private = value.Str
		case "schema_version":
			o.SchemaVersion = value.Int()
		case "dependencies":
			o.Dependencies = value
		}
		return true
	})
	return o
}
