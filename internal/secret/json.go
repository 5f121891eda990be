package secret

import (
	"iter"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Unwrap returns the value in a dynamic {"value","type"} wrapper, or v if it is
// not one.
func Unwrap(v gjson.Result) gjson.Result {
	if !v.IsObject() || !startsAsWrapper(skipPunctuation(v.Raw[1:])) {
		return v
	}
	var value, valueType gjson.Result
	for name, member := range v.ForEach {
		switch {
		case name.Str == "value" && !value.Exists():
			value = member
		case name.Str == "type" && !valueType.Exists():
			valueType = member
		default:
			return v
		}
	}
	if value.Exists() && (isPrimitiveType(valueType.Str) || valueType.IsArray() && isCollectionType(valueType.Get("0").Str)) {
		return value
	}
	return v
}

// startsAsWrapper spares decoding a first member, which may be large.
func startsAsWrapper(members string) bool {
	if members == "" {
		return false
	}
	name, _, _ := cutScalar(members)
	return name == "value" || name == "type"
}

func isPrimitiveType(name string) bool {
	return name == "string" || name == "number" || name == "bool" || name == "dynamic"
}

func isCollectionType(name string) bool {
	return name == "object" || name == "map" || name == "list" || name == "set" || name == "tuple"
}

// Embedded returns the JSON object or list that a string holds, provided that
// it is valid and within tfstate.MaxDepth and tfstate.MaxValues.
func Embedded(v gjson.Result) (gjson.Result, bool) {
	if v.Type != gjson.String || !holdsJSON(v.Str) {
		return gjson.Result{}, false
	}
	return gjson.Parse(strings.TrimSpace(v.Str)), true
}

func holdsJSON(text string) bool {
	if start := skipPunctuation(text); start == "" || start[0] != '{' && start[0] != '[' {
		return false
	}
	// Validation recurses, so depth comes first.
	if strings.Count(text, "{")+strings.Count(text, "[") > tfstate.MaxDepth || len(text) > 2*tfstate.MaxValues {
		if _, ok := appendTree(nil, text); !ok {
			return false
		}
	}
	return gjson.Valid(text)
}

// tree is a JSON value followed by its descendants in document order. Walking
// a gjson.Result instead would read each byte once per level of nesting.
type tree []node

type node struct {
	key  string // in the enclosing object
	text string // of a scalar
	size int32  // of the tree that starts here
	form form
}

type form uint8

const (
	nullForm form = iota
	literalForm
	stringForm
	objectForm
	listForm
)

// appendTree parses text onto the end of t. It fails on a value that breaks off
// or is over a limit, and is otherwise lenient.
func appendTree(t tree, text string) (tree, bool) {
	open := make([]int, 0, 16)
	for {
		if text = skipPunctuation(text); text == "" {
			return t, false
		}
		if c := text[0]; len(open) > 0 && (c == '}' || c == ']') {
			start := open[len(open)-1]
			t[start].size = int32(len(t) - start) //nolint:gosec // Two billion nodes do not fit in memory.
			open, text = open[:len(open)-1], text[1:]
		} else {
			n := node{size: 1}
			if len(open) > 0 && t[open[len(open)-1]].form == objectForm {
				n.key, _, text = cutScalar(text)
				text = skipPunctuation(text)
			}
			switch {
			case text == "" || len(open) > tfstate.MaxDepth || len(t) > tfstate.MaxValues:
				return t, false
			case text[0] == '{':
				n.form, open, text = objectForm, append(open, len(t)), text[1:]
			case text[0] == '[':
				n.form, open, text = listForm, append(open, len(t)), text[1:]
			default:
				n.text, n.form, text = cutScalar(text)
			}
			t = append(t, n)
		}
		if len(open) == 0 {
			return t, true
		}
	}
}

func skipPunctuation(text string) string {
	i := 0
	for i < len(text) && (text[i] <= ' ' || text[i] == ',' || text[i] == ':') {
		i++
	}
	return text[i:]
}

func cutScalar(text string) (value string, f form, rest string) {
	if text[0] == '"' {
		if n := strings.IndexByte(text[1:], '"'); n >= 0 && strings.IndexByte(text[1:1+n], '\\') < 0 {
			return text[1 : 1+n], stringForm, text[n+2:]
		}
		value, rest = cutEscaped(text)
		return value, stringForm, rest
	}
	end := 1
	for end < len(text) && text[end] > ',' && text[end] != ']' && text[end] != '}' || end < len(text) && text[end] == '+' {
		end++
	}
	if text[0] == 'n' {
		return "", nullForm, text[end:]
	}
	return text[:end], literalForm, text[end:]
}

// cutEscaped reads a string as gjson would, but copies what lies between the
// escapes in one go. An attribute can hold a whole file.
func cutEscaped(text string) (value, rest string) {
	end := 1
	for closed := false; !closed; end++ {
		n := strings.IndexByte(text[end:], '"')
		if n < 0 {
			return gjson.Parse(text).Str, ""
		}
		end += n
		closed = (end-len(strings.TrimRight(text[:end], `\`)))%2 == 0
	}
	var b strings.Builder
	b.Grow(end)
	for body := text[1 : end-1]; ; {
		i := strings.IndexByte(body, '\\')
		if i < 0 {
			b.WriteString(body)
			return b.String(), text[end:]
		}
		b.WriteString(body[:i])
		r, _, tail, err := strconv.UnquoteChar(body[i:], '"')
		if err != nil { // Go knows neither \/ nor surrogates, and Terraform writes neither.
			return gjson.Parse(text).Str, text[end:]
		}
		b.WriteRune(r)
		body = tail
	}
}

// children yields the members of an object or the elements of a list.
func (t tree) children() iter.Seq2[int, tree] {
	return func(yield func(int, tree) bool) {
		for i, rest := 0, t[1:]; len(rest) > 0; i, rest = i+1, rest[rest[0].size:] {
			if !yield(i, rest[:rest[0].size]) {
				return
			}
		}
	}
}

// member returns an object's member, or nil.
func (t tree) member(name string) tree {
	for _, child := range t.children() {
		if child[0].key == name {
			return child
		}
	}
	return nil
}

// scalar returns the text of a string, number or boolean; otherwise "".
func (t tree) scalar() string {
	if t == nil {
		return ""
	}
	return t[0].text
}

// unwrap is Unwrap for a tree. It returns nil if t is no wrapper.
func (t tree) unwrap() tree {
	if t[0].form != objectForm || len(t) < 3 || t[1].key != "value" && t[1].key != "type" {
		return nil
	}
	value, valueType := t.member("value"), t.member("type")
	if value == nil || valueType == nil || 1+len(value)+len(valueType) != len(t) {
		return nil
	}
	if isPrimitiveType(valueType.scalar()) || valueType[0].form == listForm && len(valueType) > 1 && isCollectionType(valueType[1].text) {
		return value
	}
	return nil
}
