package tfstate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/sjson"
)

// Renumber returns a clear state with another serial and lineage. Every other
// byte stays, so it is safe for formats and fields that we do not know.
func Renumber(state []byte, serial int64, lineage string) ([]byte, error) {
	state, err := sjson.SetBytes(state, "serial", serial)
	if err == nil && lineage != "" {
		state, err = sjson.SetBytes(state, "lineage", lineage)
	}
	return state, err
}

// Merge returns the file of s, with the objects of other that are wanted put in
// at their own addresses. All else stays as it is.
func (s *State) Merge(other *State, wanted func(Address) bool) ([]byte, error) {
	if s.Format != V4 || other.Format != V4 {
		return nil, errors.New("only states of format 4 can be merged")
	}
	resources := slices.Collect(s.Resources())
	position := make(map[ResourceAddress]int, len(resources))
	texts := make([]string, len(resources))
	for i, r := range resources {
		position[r.Header().ResourceAddress], texts[i] = i, r.text(r.Instances)
	}
	for r := range other.Resources() {
		objects := r.objects(wanted)
		if len(objects) == 0 {
			continue
		}
		i, exists := position[r.Header().ResourceAddress]
		if !exists {
			i, texts = len(texts), append(texts, "")
		} else if len(resources[i].Instances) > 0 {
			r = resources[i] // Its provider may have changed since.
			incoming := make(map[Address]bool, len(objects))
			for _, o := range objects {
				incoming[o.Address] = true
			}
			objects = append(objects, r.objects(func(a Address) bool { return !incoming[a] })...)
		}
		slices.SortFunc(objects, func(a, b *Object) int { return a.Address.Compare(b.Address) })
		pieces := make([]*Piece, len(objects))
		for n, o := range objects {
			pieces[n] = o.Piece
		}
		texts[i] = r.text(pieces)
	}
	merged, err := sjson.SetRawBytes(s.doc.Bytes(), "resources", []byte("["+joinElements(texts)+"]"))
	if err != nil {
		return nil, fmt.Errorf("merge: %w", err)
	}
	return merged, nil
}

func (r Resource) objects(wanted func(Address) bool) (objects []*Object) {
	for _, p := range r.Instances {
		if o := r.Object(p); wanted(o.Address) {
			objects = append(objects, o)
		}
	}
	return objects
}

// text returns r with these instances, and without the separator after it.
func (r Resource) text(instances []*Piece) string {
	if r.Closing == nil {
		return r.Opening.unseparated()
	}
	texts := make([]string, len(instances))
	for i, p := range instances {
		texts[i] = p.unseparated()
	}
	return r.Opening.text + joinElements(texts) + "]" + r.Closing.unseparated()
}

func (p *Piece) unseparated() string { return p.text[:len(p.text)-1] }

// joinElements joins the elements of a list. The one that was last has the space
// before the "]" at its end, and hands it on.
func joinElements(elements []string) string {
	var b strings.Builder
	var end string
	for i, element := range elements {
		trimmed := strings.TrimRight(element, jsonSpace)
		if i > 0 {
			b.WriteByte(',')
		}
		if b.WriteString(trimmed); len(trimmed) < len(element) {
			end = element[len(trimmed):]
		}
	}
	return b.String() + end
}
