package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// rules says which differences mean nothing in a part of a value.
type rules struct {
	// loose is for the old formats, in which every value is a string, nothing is
	// null, and sets are in the order of their hashes.
	loose bool
	// policy is for IAM policies, in which no list has an order, and a list of
	// one is the same as its element. AWS rewrites them both ways.
	policy bool
	// embedded is for JSON within a string. Terraform wraps nothing there, and
	// adds no nulls.
	embedded bool
	depth    int
}

func (r rules) unordered() bool { return r.loose || r.policy }

// open strips what only wraps a value: a dynamic type, or a string around JSON.
func (r *rules) open(v gjson.Result) gjson.Result {
	v = r.unwrap(v)
	if r.depth < tfstate.MaxDepth {
		if inner, ok := secret.Embedded(v); ok {
			r.embedded = true
			r.policy = r.policy || inner.Get("Statement").Exists()
			return inner
		}
	}
	return v
}

func (r rules) unwrap(v gjson.Result) gjson.Result {
	inner := secret.Unwrap(v)
	// Providers have blocks of the same shape, whose value is text of any type.
	if r.embedded || inner.Type == gjson.String && v.IsObject() && v.Get("type").Str != "string" {
		return v
	}
	return inner
}

// canonical returns a text that is equal for values that mean the same.
func canonical(v gjson.Result, r rules) string {
	v = r.unwrap(v)
	if v.Type == gjson.String {
		if inner := r.open(v); inner.Type == gjson.JSON {
			return "json " + canonicalOpen(inner, r)
		}
	}
	return canonicalOpen(v, r)
}

func canonicalOpen(v gjson.Result, r rules) string {
	r.depth++
	switch {
	case r.embedded && !v.Exists():
		return ""
	case v.Type == gjson.Null, r.loose && isBlank(v):
		return "null"
	case v.IsObject():
		var members []string
		for name, value := range v.ForEach {
			// A provider upgrade adds attributes as nulls.
			if text := canonical(value, r); text != "null" || r.embedded {
				members = append(members, counted(name.Str)+text)
			}
		}
		slices.Sort(members)
		return "{" + strings.Join(members, ",") + "}"
	case v.IsArray():
		texts := canonicalElements(elements(v), r)
		if r.policy && len(texts) == 1 {
			return texts[0]
		}
		if r.unordered() {
			slices.Sort(texts)
		}
		return "[" + strings.Join(texts, ",") + "]"
	case v.Type == gjson.String:
		return counted(v.Str)
	case r.loose:
		return counted(v.Raw)
	case v.Type == gjson.Number:
		return canonicalNumber(v.Raw)
	default:
		return v.Raw
	}
}

// counted is as unambiguous as quoting, and much faster.
func counted(s string) string { return strconv.Itoa(len(s)) + `"` + s }

func canonicalElements(values []string, r rules) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = canonical(gjson.Parse(v), r)
	}
	return texts
}

// canonicalNumber works on the digits, so that no size or precision is lost.
func canonicalNumber(raw string) string {
	mantissa, exponent, _ := strings.Cut(strings.ToLower(raw), "e")
	power, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 32)
	if err != nil {
		return raw
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(all, "0")
	if digits == "" {
		return "0"
	}
	if negative {
		digits, all = "-"+digits, "-"+all
	}
	return digits + "e" + strconv.FormatInt(power+int64(len(all)-len(digits)-len(fraction)), 10)
}

// isBlank reports whether v is absent, null or empty.
func isBlank(v gjson.Result) bool {
	switch v.Type {
	case gjson.Null:
		return true
	case gjson.String:
		return v.Str == ""
	case gjson.JSON:
		return strings.Trim(v.Raw, "[]{} \t\r\n") == ""
	default:
		return false
	}
}
