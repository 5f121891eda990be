package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// member is the raw values of one name in two objects. Either may be absent.
type member struct{ name, before, after string }

// differingMembers appends those that are not the same byte for byte, by name.
// A side that is no object has none.
func differingMembers(list []member, before, after gjson.Result) []member {
	old, next := inside(before), inside(after)
	for old != "" || next != "" {
		// Terraform sorts members, so the two sides nearly always go in step, and
		// one of them need not be parsed.
		text, rest := cutMember(old)
		if old = rest; text != "" && strings.HasPrefix(next, text) {
			next = next[len(text):]
			continue
		}
		name, value := splitMember(text)
		list = append(list, member{name: name, before: value})
		text, next = cutMember(next)
		name, value = splitMember(text)
		list = append(list, member{name: name, after: value})
	}
	list = slices.DeleteFunc(list, func(m member) bool { return m.before == m.after })
	slices.SortStableFunc(list, func(a, b member) int { return strings.Compare(a.name, b.name) })
	joined := list[:0]
	for _, m := range list {
		if last := len(joined) - 1; last >= 0 && joined[last].name == m.name {
			m.before, m.after = cmp.Or(m.before, joined[last].before), cmp.Or(m.after, joined[last].after)
			joined = joined[:last]
		}
		joined = append(joined, m)
	}
	return joined
}

func inside(object gjson.Result) string {
	if !object.IsObject() {
		return ""
	}
	return object.Raw[1:]
}

// elements returns the raw elements of a list. Any other value but null counts as
// a list of itself.
func elements(list gjson.Result) (raw []string) {
	switch {
	case list.Type == gjson.Null:
		return nil
	case !list.IsArray():
		return []string{list.Raw}
	}
	for text, rest := cutMember(list.Raw[1:]); text != ""; text, rest = cutMember(rest) {
		if element := trimSeparator(text); element != "" {
			raw = append(raw, element)
		}
	}
	return raw
}

// cutMember cuts the inside of an object or a list after the comma or bracket that
// ends its first member. Unlike gjson, it does not decode the strings that it passes.
func cutMember(members string) (first, rest string) {
	depth := 0
	for i := 0; i < len(members); i++ {
		switch members[i] {
		case '"':
			for i++; i < len(members) && members[i] != '"'; i++ {
				if members[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return members[:i+1], ""
			}
		case ',':
			if depth == 0 {
				return members[:i+1], members[i+1:]
			}
		}
	}
	return members, ""
}

func trimSeparator(text string) string { return strings.TrimSpace(text[:max(len(text)-1, 0)]) }

// splitMember returns the name and the raw value in what cutMember cut off.
func splitMember(text string) (name, value string) {
	text = trimSeparator(text)
	parsed := gjson.Parse(text)
	_, value, _ = strings.Cut(text[len(parsed.Raw):], ":")
	return parsed.Str, strings.TrimSpace(value)
}
