package leak

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// InResources returns the secrets of some of a state's resources. It skips the
// pieces that secret.Mark has cleared, and marks the others.
func InResources(resources iter.Seq[tfstate.Resource]) []Leak {
	var c collector
	for object, hits := range secret.InResources(resources) {
		address, complete := object.Address.String(), listsEveryMark(object)
		for i, hit := range hits {
			at := site{class: Secret, place: address}
			if isPrinted(object.Address.Type, hit, complete) {
				at.class = Unmarked
			}
			c.add(at, hits[i:i+1])
		}
	}
	return c.finish()
}

// InOutputs returns the secrets of a state's outputs.
func InOutputs(s *tfstate.State) []Leak {
	var c collector
	for name, output := range s.Outputs().ForEach {
		at := site{class: Unmarked, place: named("output", name.Str)}
		if output.Get("sensitive").Bool() {
			at.class = Secret
		}
		c.add(at, secret.InOutput(name.Str, output))
	}
	return c.finish()
}

// listsEveryMark reports whether an object's sensitive_attributes include those
// that its provider's schema hides. Older releases hide them without listing
// them; all that write an identity's version list them.
func listsEveryMark(o *tfstate.Object) bool {
	text := o.Piece.Text()
	return strings.Contains(text, `"identity_schema_version"`) && gjson.Get(text, "identity_schema_version").Exists()
}

func isPrinted(resourceType string, hit secret.Hit, everyMarkListed bool) bool {
	if hit.Marked || len(hit.Path) == 0 || hit.Path[0] == secret.PrivateStep || hit.Path[0] == secret.IdentityStep {
		return false
	}
	return everyMarkListed || hit.Path[0] == secret.KeyStep || slices.Contains(freeForm, hit.Path[0]) || resourceType == "helm_release" && hit.Path[0] == "values"
}

// freeForm lists the attributes that take whatever people put there, and that
// providers do not hide.
var freeForm = []string{
	"input", "output", "triggers", "triggers_replace", "keepers", "inputs", "outputs",
	"tags", "tags_all", "tag", "labels", "annotations", "description", "metadata",
	"user_data", "user_data_base64", "metadata_startup_script", "rendered", "template", "vars",
	"container_definitions", "container_properties", "spec", "manifest", "command", "args", "set", "setting",
	"environment", "environment_variables", "env", "app_settings",
}
