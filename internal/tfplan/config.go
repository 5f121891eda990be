package tfplan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// Module returns the module that f configures, as the names of the calls that
// lead to it joined by dots. The root module's is empty.
func (f File) Module() (key string, ok bool) {
	key, ok = strings.CutPrefix(path.Dir(f.Name), "tfconfig/m-")
	return key, ok && tfconfig.IsConfig(f.Name)
}

// Config is what a plan's configuration says about refactoring. `show -json`
// leaves out moved and removed blocks.
type Config struct {
	Moves Moves

	declared map[string]bool    // resources and module calls, without keys
	removed  map[string]Removal // by address, without keys
}

// Removal is a removed block.
type Removal struct {
	tfconfig.Removed

	File string
}

// Adopt gives the output of `show -json` the files of its root module, for the
// blocks that it leaves out. It does nothing unless they declare the same
// resources and modules as the plan.
func (p *Plan) Adopt(files map[string][]byte) error {
	shown := Config{declared: map[string]bool{}}
	shown.declareShown("", p.Configuration.Get("root_module"))
	maps.DeleteFunc(shown.declared, func(address string, _ bool) bool {
		return strings.HasPrefix(address, "data.") || strings.Count(address, ".") > 1
	})
	// Terraform passes over a.tofu, and OpenTofu over the a.tf beside it.
	var terraform, tofu Plan
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f := File{rootModule + name, files[name]}
		stem, suffix := strings.TrimSuffix(name, ".json"), name[len(strings.TrimSuffix(name, ".json")):]
		stem, isTF := strings.CutSuffix(stem, ".tf")
		if isTF {
			terraform.Files = append(terraform.Files, f)
		}
		if _, shadowed := files[stem+".tofu"+suffix]; !isTF || !shadowed {
			tofu.Files = append(tofu.Files, f)
		}
	}
	for _, candidate := range []*Plan{&tofu, &terraform} {
		if config, err := candidate.Config(); err != nil {
			return err
		} else if maps.Equal(config.declared, shown.declared) {
			p.Files = candidate.Files
			break
		}
	}
	return nil
}

const rootModule = "tfconfig/m-/"

// Config parses the plan's copy of the configuration.
func (p *Plan) Config() (*Config, error) {
	c := &Config{declared: map[string]bool{}, removed: map[string]Removal{}}
	c.declareShown("", p.Configuration.Get("root_module"))
	dirs := p.ModuleDirs()
	for _, f := range p.Files {
		key, ok := f.Module()
		if !ok {
			continue
		}
		name, module := path.Join(dirs[key], path.Base(f.Name)), ""
		if key != "" {
			module = "module." + strings.ReplaceAll(key, ".", ".module.") + "."
		}
		file, err := tfconfig.NewSource(name, f.Text).File()
		if err != nil {
			return nil, err
		}
		for _, r := range file.Resources {
			c.declared[module+r.Type+"."+r.Name] = true
		}
		for _, call := range file.ModuleCalls {
			c.declared[module+"module."+call.Type] = true
		}
		for _, r := range file.Removed {
			c.removed[WithoutKeys(module+r.From)] = Removal{r, name}
		}
		for _, m := range file.Moved {
			c.Moves.add(module, Move{m, name})
		}
	}
	return c, nil
}

// ModuleDirs returns where each module was read from, by its key. Only a saved plan says.
func (p *Plan) ModuleDirs() map[string]string {
	dirs := map[string]string{}
	if i := slices.IndexFunc(p.Files, func(f File) bool { return f.Name == "tfconfig/modules.json" }); i >= 0 {
		for _, module := range gjson.ParseBytes(p.Files[i].Text).ForEach {
			dirs[module.Get("Key").Str] = module.Get("Dir").Str
		}
	}
	return dirs
}

func (c *Config) declareShown(prefix string, module gjson.Result) {
	for _, r := range module.Get("resources").ForEach {
		c.declared[prefix+r.Get("address").Str] = true
	}
	for name, call := range module.Get("module_calls").ForEach {
		c.declared[prefix+"module."+name.Str] = true
		c.declareShown(prefix+"module."+name.Str+".", call.Get("module"))
	}
}

// MayDeclare reports whether there is a block for a resource or a module call,
// whatever its keys. It is true of any if the plan lacks its configuration.
func (c *Config) MayDeclare(address string) bool {
	return len(c.declared) == 0 || c.declared[WithoutKeys(address)]
}

// Removal returns the removed block that covers an address.
func (c *Config) Removal(address string) (Removal, bool) {
	for prefix := range Prefixes(WithoutKeys(address)) {
		if r, ok := c.removed[prefix]; ok {
			r.From = prefix
			return r, true
		}
	}
	return Removal{}, false
}

// SensitiveVariables returns the names of the variables that the root module
// declares sensitive. It passes over files that do not parse.
func (p *Plan) SensitiveVariables() map[string]bool {
	names := map[string]bool{}
	for name, variable := range p.Configuration.Get("root_module.variables").ForEach {
		if variable.Get("sensitive").Bool() {
			names[name.Str] = true
		}
	}
	for _, f := range p.Files {
		if key, ok := f.Module(); !ok || key != "" {
			continue
		}
		file, err := tfconfig.NewSource(f.Name, f.Text).File()
		if err != nil {
			continue
		}
		for _, variable := range file.Variables {
			if variable.Settings.Get("sensitive").Bool() {
				names[variable.Type] = true
			}
		}
	}
	return names
}
