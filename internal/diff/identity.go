package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// What providers put in "id" when an object has none.
var placeholderIDs = []string{"", "-", "0", "none", "null", "static", "default", "unknown", "placeholder", "id", "n/a"}

// Types whose id is a digest of their content, a small number or a time, which
// unrelated objects share.
var coincidentalID = regexp.MustCompile(`^(local_(sensitive_)?file|random_integer|time_\w+)$`)

// ID returns the id that tells o from other objects of its type, or "".
func ID(o *tfstate.Object) string {
	id := rawID(o)
	if slices.Contains(placeholderIDs, strings.ToLower(id)) || coincidentalID.MatchString(o.Address.Type) {
		return ""
	}
	return id
}

func rawID(o *tfstate.Object) string { return o.Attributes.Get("id").String() }

func arn(o *tfstate.Object) string { return o.Attributes.Get("arn").Str }

// identity returns the provider's own identity for o, or "".
func identity(o *tfstate.Object) string {
	if !o.Identity.IsObject() || !hasContent(o.Identity) {
		return ""
	}
	return canonical(o.Identity, rules{})
}

// isReplacement reports whether an address holds another object than before.
func isReplacement(b, a *tfstate.Object) bool {
	if a.Address.Data {
		return false
	}
	for _, key := range []func(*tfstate.Object) string{rawID, arn, identity} {
		if old, next := key(b), key(a); old != "" && next != "" {
			return old != next
		}
	}
	return false
}

// generatedID reports whether an id looks made up by a service, and so unique
// beyond its type, region and account. One that a person chose is repeated in
// the attribute that they chose it with.
func generatedID(o *tfstate.Object) bool {
	id := ID(o)
	if len(id) < 12 || !strings.ContainsAny(id, "0123456789") {
		return false
	}
	for name, value := range o.Attributes.ForEach {
		if name.Str != "id" && value.Str == id {
			return false
		}
	}
	return true
}

// Types that providers offer under two names, or move between.
var (
	typeVersion = regexp.MustCompile(`_v\d+$`)
	typeAliases = strings.NewReplacer("null_resource", "terraform_data", "aws_alb", "aws_lb", "aws_s3_bucket_object", "aws_s3_object")
)

func typeFamily(o *tfstate.Object) string {
	return typeAliases.Replace(typeVersion.ReplaceAllString(o.Address.Type, ""))
}

// mayBeSame looks for proof that two objects with one id are different things,
// such as roles of one name in two accounts.
func mayBeSame(b, a *tfstate.Object) bool {
	for _, key := range []func(*tfstate.Object) string{arn, identity} {
		if old, next := key(b), key(a); old != "" && next != "" {
			return old == next
		}
	}
	return providerAlias(b) == providerAlias(a) || generatedID(a)
}

func providerAlias(o *tfstate.Object) string {
	if _, alias, ok := strings.Cut(o.Provider, `"].`); ok {
		return alias
	}
	return ""
}

// hasContent reports whether an object has any value besides an id.
func hasContent(object gjson.Result) bool {
	for name, value := range object.ForEach {
		if !isBlank(value) && (name.Str != "id" || !slices.Contains(placeholderIDs, value.String())) {
			return true
		}
	}
	return false
}

// Key returns what identifies a managed object across states, or "" if nothing
// does. Objects with equal keys are very likely the same real thing.
func Key(o *tfstate.Object) string {
	switch {
	case o.Address.Data:
		return ""
	case arn(o) != "":
		return typeFamily(o) + " " + arn(o)
	case ID(o) != "":
		return typeFamily(o) + " " + ID(o)
	default:
		return ""
	}
}
