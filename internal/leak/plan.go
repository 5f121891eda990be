package leak

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const planManifest = "tfconfig/modules.json"

// InPlan returns the credentials of a plan's backend, then those in its copy of
// the configuration, then the secrets among its variables and values. A file in
// it that does not parse is Unscanned.
func InPlan(p *tfplan.Plan) []Leak {
	var c collector
	c.add(site{class: Credential, place: backendPlace}, backendHits(p.Backend))
	for _, f := range p.Files {
		c.planFile(f)
	}
	c.shownConfig(p.Configuration)

	sensitive := p.SensitiveVariables()
	for _, name := range slices.Sorted(maps.Keys(p.Variables)) {
		c.add(site{class: Secret, place: named("var", name)}, variableHits(name, p.Variables[name], sensitive[name]))
	}
	for _, changes := range [][]tfplan.Change{p.Changes, p.Drift} {
		for i := range changes {
			c.change(&changes[i])
		}
	}
	for _, o := range p.Outputs {
		for _, value := range []gjson.Result{o.Before, o.After} {
			c.add(site{class: Secret, place: named("output", o.Name)}, variableHits(o.Name, value, o.Sensitive))
		}
	}
	for _, s := range []*tfstate.State{p.Prior, p.Unrefreshed} {
		if s != nil {
			c.planState(s)
		}
	}
	return c.finish()
}

func (c *collector) planFile(f tfplan.File) {
	var err error
	at := site{class: Credential, file: f.Name, inConfig: true}
	if f.Name == planManifest {
		err = c.modules(at, f.Text)
	} else {
		err = c.config(at, tfconfig.NewSource(f.Name, f.Text))
	}
	if err != nil {
		c.add(at, secret.Hits{{Kind: secret.KindUnscanned}})
	}
}

func (c *collector) change(change *tfplan.Change) {
	before, after := change.Objects()
	for _, object := range []*tfstate.Object{before, after} {
		if object != nil {
			c.planObject(object, secret.InObject(object))
		}
	}
	c.planObject(&tfstate.Object{Address: change.Address}, under(secret.InText(change.ImportID), "id"))
}

func (c *collector) planObject(o *tfstate.Object, hits secret.Hits) {
	if len(hits) > 0 {
		c.add(site{class: Secret, place: o.Address.String()}, hits)
	}
}

func (c *collector) planState(s *tfstate.State) {
	for object, hits := range secret.InResources(s.Resources()) {
		c.planObject(object, hits)
	}
	for name, output := range s.Outputs().ForEach {
		c.add(site{class: Secret, place: named("output", name.Str)}, secret.InOutput(name.Str, output))
	}
}

// shownConfig reads the configuration in the output of `show -json`.
func (c *collector) shownConfig(config gjson.Result) {
	at := site{inConfig: true}
	for _, p := range config.Get("provider_config").ForEach {
		c.provider(at, p.Get("name").Str, p.Get("alias").Str, constants(p.Get("expressions")))
	}
	c.shownCalls(at, "", config.Get("root_module"))
}

func (c *collector) shownCalls(at site, parent string, module gjson.Result) {
	for name, call := range module.Get("module_calls").ForEach {
		place := named(parent+".module", name.Str)
		c.moduleSource(at, place, call.Get("source").Str)
		c.add(at.with(Credential, place), secret.InValue("", constants(call.Get("expressions"))))
		c.shownCalls(at, place, call.Get("module"))
	}
}

// constants turns the expressions of `show -json` into the settings that they
// spell out, with null for each that refers to something.
func constants(expressions gjson.Result) gjson.Result {
	var b strings.Builder
	writeConstants(&b, expressions)
	return gjson.Parse(b.String())
}

func writeConstants(b *strings.Builder, v gjson.Result) {
	open, end := "{", "}"
	switch constant := v.Get("constant_value"); {
	case constant.Exists():
		b.WriteString(constant.Raw)
		return
	case v.IsArray():
		open, end = "[", "]"
	case !v.IsObject() || v.Get("references").IsArray():
		b.WriteString("null")
		return
	}
	b.WriteString(open)
	separator := ""
	for key, member := range v.ForEach {
		b.WriteString(separator)
		if separator = ","; v.IsObject() {
			b.WriteString(key.Raw + ":")
		}
		writeConstants(b, member)
	}
	b.WriteString(end)
}
