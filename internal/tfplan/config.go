package tfplan

import (
	"path"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// Module returns the module that f configures, as the names of the calls that
// lead to it joined by dots. The root module's is empty.
func (f File) Module() (key string, ok bool) {
	key, ok = strings.CutPrefix(path.Dir(f.Name), "tfconfig/m-")
	return key, ok && tfconfig.IsConfig(f.Name)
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
		file, err := tfconfig.ParseFile(f.Name, f.Text)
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
