package tfstate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"
)

// ResourceAddress names a resource within one instance of a module.
type ResourceAddress struct {
	Module string // such as module.a["x"].module.b; empty for the root
	Data   bool
	Type   string
	Name   string
}

func (a ResourceAddress) String() string {
	s := a.Type + "." + a.Name
	if a.Data {
		s = "data." + s
	}
	if a.Module != "" {
		s = a.Module + "." + s
	}
	return s
}

// words appends the parts of the address within its module.
func (a ResourceAddress) words(list []string) []string {
	if a.Data {
		list = append(list, "data")
	}
	return append(list, a.Type, a.Name)
}

// Key is an instance key as an address spells it: empty, [0] or ["a"].
type Key string

// KeyOf returns the Key for a JSON number or string.
func KeyOf(value gjson.Result) Key {
	switch value.Type {
	case gjson.Number:
		return Key("[" + value.Raw + "]")
	case gjson.String:
		return Key("[" + Quote(value.Str) + "]")
	default:
		return ""
	}
}

// Quote returns s as a literal of Terraform's language.
func Quote(s string) string {
	var b strings.Builder
	for _, r := range escapes.Replace(s) {
		switch {
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r < 0x10000:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
	}
	return `"` + b.String() + `"`
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", "$${", "%{", "%%{")

// Address names one object in a state.
type Address struct {
	ResourceAddress

	Key     Key
	Deposed string // the key of a deposed object; empty for the current one
}

// Instance returns the address as Terraform's commands take it.
func (a Address) Instance() string { return a.ResourceAddress.String() + string(a.Key) }

func (a Address) String() string {
	if a.Deposed != "" {
		return a.Instance() + " (deposed " + a.Deposed + ")"
	}
	return a.Instance()
}

// Compare orders addresses as a plan lists them, with [2] before [10].
func (a Address) Compare(b Address) int {
	if a.Module != b.Module {
		return strings.Compare(a.Module, b.Module)
	}
	if a.ResourceAddress != b.ResourceAddress {
		return slices.Compare(a.words(make([]string, 0, 3)), b.words(make([]string, 0, 3)))
	}
	if !strings.HasPrefix(string(a.Key), `["`) && len(a.Key) != len(b.Key) {
		return cmp.Compare(len(a.Key), len(b.Key))
	}
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Deposed, b.Deposed))
}

// Target is an address as -target takes it: an instance, a resource or a
// module, spelt the way Address spells it.
type Target string

// ParseTarget reads an address that a person typed.
func ParseTarget(s string) (Target, error) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	if diags.HasErrors() || len(traversal) < 2 {
		return "", fmt.Errorf(`%q is not an address such as aws_vpc.main, aws_subnet.a[0] or 'module.db["eu"]' (a shell removes double quotes unless single ones surround them)`, s)
	}
	var b strings.Builder
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			b.WriteString(step.Name)
		case hcl.TraverseAttr:
			b.WriteString("." + step.Name)
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.String {
				b.WriteString("[" + Quote(step.Key.AsString()) + "]")
			} else {
				n, _ := step.Key.AsBigFloat().Int64()
				b.WriteString("[" + strconv.FormatInt(n, 10) + "]")
			}
		}
	}
	return Target(b.String()), nil
}

// IsAddress reports whether text is an address and nothing more, so that it can
// be pasted into a configuration. Nothing validates the names in a state.
func IsAddress(text string) bool {
	target, err := ParseTarget(text)
	return err == nil && string(target) == text
}

// Contains reports whether a is the target or lies within it.
func (t Target) Contains(a Address) bool { return t.Covers(a.Instance()) }

// Covers is Contains for an address that is spelt out.
func (t Target) Covers(address string) bool { return within(address, string(t)) }

// Touches reports whether the target may contain instances of a resource.
func (t Target) Touches(a ResourceAddress) bool {
	// Most resources are ruled out without spelling their address.
	if n := min(len(a.Module), len(t)); a.Module[:n] != string(t[:n]) {
		return false
	}
	resource := a.String()
	return within(resource, string(t)) || within(string(t), resource)
}

func (t Target) String() string { return string(t) }

func within(address, outer string) bool {
	rest, ok := strings.CutPrefix(address, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
