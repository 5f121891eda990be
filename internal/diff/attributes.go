package diff

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Value is a JSON value that is safe to show, in its exact spelling. The empty
// Value is an absent one.
type Value string

// Hidden stands in for a secret.
const Hidden Value = `"` + secret.Redacted + `"`

// MarshalJSON keeps numbers exact.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte("null"), nil
	}
	return json.RawMessage(v), nil
}

// Text returns the content of a string, and whether v is one.
func (v Value) Text() (string, bool) {
	parsed := gjson.Parse(string(v))
	return parsed.Str, parsed.Type == gjson.String && v != Hidden
}

// Plain returns a string's content, and any other value as String does.
func (v Value) Plain() string {
	if text, ok := v.Text(); ok {
		return text
	}
	return v.String()
}

// IsHidden reports whether v stands in for a secret.
func (v Value) IsHidden() bool { return v == Hidden }

// String returns v on one line, as a plan would show it.
func (v Value) String() string {
	if v != Hidden && strings.HasPrefix(string(v), `"`) && !strings.ContainsFunc(string(v), func(r rune) bool { return r == '\\' || r > '~' }) {
		return string(v) // Quoting it again would change nothing.
	}
	if text, ok := v.Text(); ok {
		return strconv.Quote(text)
	}
	switch v {
	case "":
		return "null"
	case Hidden:
		return secret.Redacted
	default:
		return strings.Join(strings.Fields(string(v)), "") // an empty list may span lines
	}
}

// Attribute is one value that differs.
type Attribute struct {
	Path      string `json:"path"`
	Before    Value  `json:"before"`
	After     Value  `json:"after"`
	Sensitive bool   `json:"sensitive"`

	place string // the path unredacted, for Touched
}

// Viewer turns objects into what may be shown of them. It is not safe for
// concurrent use, but several can share a Mask.
type Viewer struct {
	mask *secret.Mask

	// States repeat the same names and values without end.
	hidden map[string]bool
	names  map[string]string
}

// NewViewer returns a Viewer that hides what mask knows, and whatever is secret
// in the objects themselves. With a nil mask it hides nothing.
func NewViewer(mask *secret.Mask) *Viewer {
	return &Viewer{mask: mask, hidden: map[string]bool{}, names: map[string]string{}}
}

// Redact returns text, such as an address, without any secret in it.
func (v *Viewer) Redact(text string) string {
	if v.mask == nil {
		return text
	}
	return v.mask.Redact(text)
}

// Attributes returns the differences between two records of an object. If one
// is nil, they are all the values of the other.
func (v *Viewer) Attributes(before, after *tfstate.Object) []Attribute {
	p := pair{path: make([]step, 0, 8)}
	var secrets [2]secret.Hits
	loose := false
	for i, side := range []struct {
		object *tfstate.Object
		value  *gjson.Result
	}{{before, &p.before}, {after, &p.after}} {
		if o := side.object; o != nil {
			*side.value, loose = o.Attributes, loose || o.Flat
			if v.mask != nil {
				secrets[i] = secret.InObject(o)
			}
		}
	}
	return v.compare(bookkeeping(before, after), p, loose && before != nil && after != nil, secrets)
}

// Output is Attributes for the entries of an output, either of which may be absent.
func (v *Viewer) Output(name string, before, after gjson.Result) []Attribute {
	var secrets [2]secret.Hits
	if v.mask != nil {
		secrets = [2]secret.Hits{secret.InOutput(name, before), secret.InOutput(name, after)}
	}
	attributes := v.compare(nil, pair{before: before.Get("value"), after: after.Get("value")}, false, secrets)
	for i := range attributes {
		if path := attributes[i].Path; path == "" || path[0] == '[' {
			attributes[i].Path = "value" + path
		} else {
			attributes[i].Path = "value." + path
		}
	}
	if b, a := before.Get("sensitive").Bool(), after.Get("sensitive").Bool(); before.Exists() && after.Exists() && b != a {
		attributes = append(attributes, Attribute{Path: "(marked sensitive)", Before: boolValue(b), After: boolValue(a)})
	}
	return attributes
}

// bookkeeping returns the differences in what Terraform notes about an object.
func bookkeeping(b, a *tfstate.Object) (list []Attribute) {
	add := func(path string, before, after Value) {
		list = append(list, Attribute{Path: path, Before: before, After: after, Sensitive: after == Hidden, place: path})
	}
	switch {
	case b == nil && a.Tainted:
		add("(tainted)", "", "true")
	case b == nil || a == nil:
	default:
		if b.Tainted != a.Tainted {
			add("(tainted)", boolValue(b.Tainted), boolValue(a.Tainted))
		}
		if b.SchemaVersion != a.SchemaVersion {
			add("(schema version)", Value(strconv.FormatInt(b.SchemaVersion, 10)), Value(strconv.FormatInt(a.SchemaVersion, 10)))
		}
		// Whether it is written at all varies between releases.
		if b.Private != a.Private && b.Private != "" && a.Private != "" {
			add(secret.PrivateStep, Hidden, Hidden)
		}
	}
	return list
}

func boolValue(b bool) Value { return Value(strconv.FormatBool(b)) }

// maxPathLength bounds what each attribute repeats of the names above it. The
// value at a longer path is one attribute, and is masked.
const maxPathLength = 2 << 10

// compare appends the differences within root.
func (v *Viewer) compare(list []Attribute, root pair, loose bool, secrets [2]secret.Hits) []Attribute {
	add := func(p pair, sensitive bool) {
		value := func(side gjson.Result) Value {
			switch {
			case side.Type == gjson.Null:
				return ""
			case sensitive:
				return Hidden
			default:
				return Value(side.Raw)
			}
		}
		if len(list) == cap(list) {
			list = slices.Grow(list, len(list)+4) // append would copy a long one five times over
		}
		list = append(list, Attribute{Path: v.path(p.path), Before: value(p.before), After: value(p.after), Sensitive: sensitive, place: place(p.path)})
	}
	walker{
		loose: loose,
		// Secret on either side is secret on both, and so are the keys within it.
		enters: func(p pair) bool {
			if p.pathLength() > maxPathLength {
				if p.rules.loose = loose; !p.equal() {
					add(p, v.mask != nil)
				}
				return false
			}
			covered := v.isSecretJSON(p.rules.unwrap(p.before)) || v.isSecretJSON(p.rules.unwrap(p.after))
			if !covered && len(secrets[0])+len(secrets[1]) > 0 {
				before, after := p.sides()
				covered = secrets[0].Covers(before) || secrets[1].Covers(after)
			}
			if p.rules.loose = loose; covered && !p.equal() {
				add(p, true)
			}
			return !covered
		},
		differs: func(p pair) { add(p, v.hides(p.before) || v.hides(p.after)) },
	}.walk(root)
	return list
}

// isSecretJSON reports whether a string that may be walked into is a known secret.
func (v *Viewer) isSecretJSON(text gjson.Result) bool {
	start := strings.TrimSpace(text.Str)
	return v.mask != nil && start != "" && (start[0] == '{' || start[0] == '[') && v.mask.Is(start)
}

func (v *Viewer) hides(leaf gjson.Result) bool {
	if v.mask == nil || leaf.Type != gjson.String && leaf.Type != gjson.Number {
		return false
	}
	hidden, known := v.hidden[leaf.Raw]
	if !known {
		text := leaf.Raw
		if leaf.Type == gjson.String {
			text = leaf.Str
		}
		hidden = v.mask.Hides(text)
		v.hidden[leaf.Raw] = hidden
	}
	return hidden
}

// path spells steps as an expression would: tags.Name, ports[0], labels["a.b"].
func (v *Viewer) path(steps []step) string {
	path := make([]byte, 0, 128)
	for _, s := range steps {
		if s.index {
			path = append(append(append(path, '['), s.after...), ']')
			continue
		}
		name, known := v.names[s.after]
		if !known {
			if name = v.Redact(s.after); isIdentifier(name) {
				name = "." + name
			} else {
				name = "[" + tfstate.Quote(name) + "]"
			}
			v.names[s.after] = name
		}
		path = append(path, name...)
	}
	return strings.TrimPrefix(string(path), ".")
}

func isIdentifier(name string) bool {
	return name != "" && name[0] > '9' && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

func place(steps []step) string {
	text := make([]byte, 0, 128)
	for _, s := range steps {
		text = append(append(text, placeSeparator...), s.after...)
	}
	return string(text)
}

const placeSeparator = "\x00"

// Touched returns a test for whether the value at an attribute's path differs
// between two records of an object. Unlike Attributes it goes by position, so
// an element that shifted within its list counts.
func Touched(before, after *tfstate.Object) func(Attribute) bool {
	plain := NewViewer(nil)
	values := func(o *tfstate.Object) map[string]string {
		byPlace := map[string]string{}
		for _, a := range plain.Attributes(nil, o) {
			byPlace[a.place] = canonical(gjson.Parse(string(a.After)), rules{loose: before.Flat || after.Flat})
		}
		return byPlace
	}
	old, next, touched := values(before), values(after), map[string]bool{}
	for _, side := range []map[string]string{old, next} {
		for at := range side {
			// A secret object is shown as one attribute, so its ancestors count too.
			for differs := cmp.Or(old[at], "null") != cmp.Or(next[at], "null"); differs && !touched[at]; {
				touched[at] = true
				at = at[:max(0, strings.LastIndex(at, placeSeparator))]
			}
		}
	}
	return func(a Attribute) bool { return touched[a.place] }
}
