package audit

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// An object that is yet to be created has no id. This file tells by its planned
// values whether it would be one that exists.

// trait is the hash of one fact about an object, such as a value and its place.
type trait uint64

var traitSeed = maphash.MakeSeed()

func (t trait) and(text string) trait {
	return trait(maphash.Comparable(traitSeed, struct {
		trait
		string
	}{t, text}))
}

// below steps into a value. The order of a set changes once all of it is known,
// so an index is no step.
func (t trait) below(step string) trait {
	if strings.Trim(step, "0123456789") == "" {
		return t
	}
	return t.and(step)
}

// traits describe an object as far as it is known. A planned object fits an
// existing one if that has all of its traits.
type traits struct {
	values []trait // what is set; sorted
	shape  []trait // what is not set, and how many members each collection has
	worded bool    // a value is a string, which says more than a number or a switch
	bare   bool    // nothing is set but an id

	unknown map[trait]bool // the places that are unknown, or have an unknown member
}

func traitsOf(resourceType string, attributes gjson.Result, unknown []tfplan.Path) *traits {
	t, root := &traits{bare: true, unknown: map[trait]bool{}}, trait(0).and(resourceType)
	for _, path := range unknown {
		parent, at := root, root
		for _, step := range path {
			parent, at = at, at.below(step)
		}
		t.unknown[parent], t.unknown[at] = true, true
	}
	for name, value := range attributes.ForEach {
		set := t.add(root.and(name.Str), value, 0)
		t.bare = t.bare && (!set || name.Str == "id")
	}
	slices.Sort(t.values)
	return t
}

// add reports whether anything in v is set. Many providers plan null for what
// they then store as "", false, 0 or empty, so all of those count as not set.
func (t *traits) add(at trait, v gjson.Result, depth int) (set bool) {
	v = secret.Unwrap(v)
	if inner, ok := secret.Embedded(v); ok && depth < tfstate.MaxDepth { // Services reformat policies.
		v = inner
	}
	members := 0
	switch {
	case v.Type == gjson.JSON:
		for step, member := range v.ForEach {
			if t.add(at.below(step.Str), member, depth+1) {
				members++
			}
		}
	case v.Type == gjson.Number && v.Num != 0:
		t.values, members = append(t.values, at.and("="+numberText(v))), 1
	case v.Type == gjson.True, v.Str != "":
		t.values, members = append(t.values, at.and("="+v.String())), 1
		t.worded = t.worded || v.Type == gjson.String
	}
	if !t.unknown[at] && (v.Type == gjson.JSON || members == 0) {
		t.shape = append(t.shape, at.and("#"+strconv.Itoa(members)))
	}
	return members > 0
}

// numberText keeps every digit of an integer, and spells any other number one way.
func numberText(v gjson.Result) string {
	if !strings.ContainsAny(v.Raw, ".eE") {
		return v.Raw
	}
	return strconv.FormatFloat(v.Num, 'f', -1, 64)
}

// hasAll reports whether a sorted list has each of the wanted traits.
func hasAll(sorted, wanted []trait) bool {
	return !slices.ContainsFunc(wanted, func(t trait) bool { _, found := slices.BinarySearch(sorted, t); return !found })
}

// objectName is an attribute that a person chose and that the service knows the
// object by, such as a bucket's name. No two objects in one place share it.
type objectName struct{ resourceType, attribute, value string }

// arnName finds the name in an ARN that has no parent object before it.
var arnName = regexp.MustCompile(`^arn:(?:[^:]*:){4}(?:[^:/]+[:/])?([^:/]+)$`)

// namesOf returns the attributes that an existing object's id or ARN repeats.
func namesOf(o *tfstate.Object) []objectName {
	id, inARN := diff.ID(o), ""
	if m := arnName.FindStringSubmatch(o.Attributes.Get("arn").Str); m != nil {
		inARN = m[1]
	}
	return slices.DeleteFunc(possibleNames(o.Address.Type, o.Attributes), func(n objectName) bool { return n.value != id && n.value != inARN })
}

func possibleNames(resourceType string, attributes gjson.Result) (names []objectName) {
	for attribute, value := range attributes.ForEach {
		if value.Str != "" && attribute.Str != "id" {
			names = append(names, objectName{resourceType, attribute.Str, value.Str})
		}
	}
	return names
}
