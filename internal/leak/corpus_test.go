package leak_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// A setting writes a sample into a file, and returns what is found there and
// where the sample's place begins.
type setting func(t *testing.T, s sample) (leaks []leak.Leak, place string)

var settings = map[string]setting{
	"attribute": func(_ *testing.T, s sample) ([]leak.Leak, string) {
		return inState("acme_app.a=" + toJSON(object{"id": "a", s.name: s.value})), "acme_app.a." + s.name
	},
	"function's environment": func(_ *testing.T, s sample) ([]leak.Leak, string) {
		attributes := object{"environment": []any{object{"variables": object{s.name: s.value}}}}
		return inState("aws_lambda_function.a=" + toJSON(attributes)), "aws_lambda_function.a.environment[0].variables." + s.name
	},
	"container definitions": func(_ *testing.T, s sample) ([]leak.Leak, string) {
		containers := toJSON([]any{object{"name": "app", "environment": []any{object{"name": s.name, "value": s.value}}}})
		return inState("aws_ecs_task_definition.a=" + toJSON(object{"container_definitions": containers})),
			"aws_ecs_task_definition.a.container_definitions[0].environment[0].value"
	},
	"output": func(_ *testing.T, s sample) ([]leak.Leak, string) {
		return inState("output." + s.name + "=" + toJSON(object{"value": s.value, "type": "string"})), "output." + s.name
	},
	"plan's variable": func(t *testing.T, s sample) ([]leak.Leak, string) {
		variables := toJSON(object{s.name: object{"value": s.value}})
		return inPlan(t, []byte(`{"format_version":"1.2","terraform_version":"1.15.5","variables":`+variables+`,"planned_values":{}}`)), "var." + s.name
	},
	"cache": func(t *testing.T, s sample) ([]leak.Leak, string) {
		backend := object{"type": "http", "config": object{"address": "https://states.internal/a", "headers": object{s.name: s.value}}}
		return inCache(t, []byte(toJSON(object{"version": 3, "backend": backend}))), "backend.config.headers." + s.name
	},
	"provider block": func(t *testing.T, s sample) ([]leak.Leak, string) {
		return inConfig(t, "main.tf", fmt.Sprintf("provider \"acme\" {\n  %s = %s\n}\n", s.name, tfstate.Quote(s.value))), "provider.acme." + s.name
	},
	"variable's default": func(t *testing.T, s sample) ([]leak.Leak, string) {
		return inConfig(t, "variables.tf", fmt.Sprintf("variable %q {\n  default = %s\n}\n", s.name, tfstate.Quote(s.value))), "var." + s.name
	},
	"local value": func(t *testing.T, s sample) ([]leak.Leak, string) {
		return inConfig(t, "main.tf", fmt.Sprintf("locals {\n  %s = %s\n}\n", s.name, tfstate.Quote(s.value))), "local." + s.name
	},
	"resource block": func(t *testing.T, s sample) ([]leak.Leak, string) {
		text := fmt.Sprintf("resource \"acme_app\" \"a\" {\n  password = var.password\n  token = \"${local.a}-b\"\n  web {\n    %s = %s\n  }\n}\n", s.name, tfstate.Quote(s.value))
		return inConfig(t, "main.tf", text), "acme_app.a.web." + s.name
	},
	"file of variables": func(t *testing.T, s sample) ([]leak.Leak, string) {
		leaks, err := leak.InVariables(tfconfig.NewSource("prod.tfvars", []byte(s.name+" = "+tfstate.Quote(s.value)+"\n")))
		check(t, err)
		return leaks, "var." + s.name
	},
	"module's argument": func(t *testing.T, s sample) ([]leak.Leak, string) {
		call := object{"source": "./a", "options": object{s.name: s.value}}
		return inConfig(t, "main.tf.json", toJSON(object{"module": object{"a": call}})), "module.a.options." + s.name
	},
}

// TestCorpus counts a secret as found only with its exact value at its place.
// Anything else that is reported is false.
func TestCorpus(t *testing.T) {
	const rounds, required = 8, 0.98
	d := newDice(2024)
	var planted, found, lookAlikes, wrong int
	faults := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		for range rounds {
			samples := d.secrets()
			maps.Copy(samples, d.lookAlikes())
			for kind, s := range samples {
				leaks, place := settings[name](t, s)
				i := slices.IndexFunc(leaks, func(l leak.Leak) bool { return l.Value == s.secret && strings.HasPrefix(l.Place, place) })
				switch {
				case s.secret == "":
					lookAlikes++
				case i < 0:
					planted++
					faults["missed: "+kind+" as "+s.name]++
				default:
					planted, found, leaks = planted+1, found+1, slices.Delete(leaks, i, i+1)
				}
				if wrong += len(leaks); len(leaks) > 0 {
					faults["false: "+kind+" as "+s.name] += len(leaks)
				}
			}
		}
	}
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		t.Log(fault, faults[fault])
	}
	recall, precision := float64(found)/float64(planted), float64(found)/float64(found+wrong)
	t.Logf("%d of %d secrets of %d kinds found (%.1f%%); %d false beside %d look-alikes of %d kinds (precision %.1f%%)",
		found, planted, len(d.secrets()), 100*recall, wrong, lookAlikes, len(d.lookAlikes()), 100*precision)
	if recall < required || precision < required {
		t.Errorf("recall and precision must both be at least %.0f%%", 100*required)
	}
}
