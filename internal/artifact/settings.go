package artifact

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// What files for -backend-config, and their directories, were called before
// *.tfbackend was recommended, and often still are.
var (
	settingsExtensions = []string{".hcl", ".tfvars", ".conf", ".config", ".cfg"}
	settingsName       = regexp.MustCompile(`(^|[._-])backend[._-]|^state\.config$`)
	settingsDir        = regexp.MustCompile(`(^|[._-])backend(s|[._-]?(conf|config|configuration|setting|var)s?)?$`)
)

func namedAsBackendSettings(path string) bool {
	base, extension := filepath.Base(path), filepath.Ext(path)
	switch {
	case extension == ".tfbackend":
		return true
	case !slices.Contains(settingsExtensions, extension):
		return false
	case settingsName.MatchString(base):
		return true
	}
	// A directory may as well be named for a service, and hold its variables.
	return inSettingsDir(path) && !isVariables(path) && !strings.HasPrefix(base, ".")
}

func inSettingsDir(path string) bool {
	return settingsDir.MatchString(filepath.Base(filepath.Dir(path)))
}

func isVariables(path string) bool {
	return strings.HasSuffix(path, ".tfvars") || strings.HasSuffix(path, ".tfvars.json")
}

// isGuess reports whether other programs name their files the same way.
func isGuess(path string) bool {
	return slices.Contains([]string{".conf", ".config", ".cfg"}, filepath.Ext(path))
}

// variables reads a *.tfvars file. One is where secrets belong, unless it is
// really for -backend-config or git tracks it.
func (in *Inspector) variables(name string, source *tfconfig.Source) ([]leak.Leak, error) {
	if placesState(name, source) {
		return leak.InConfig(source)
	}
	if in.repos == nil {
		return nil, nil
	}
	tracked, untold := in.repos.Tracked(name)
	if !tracked && untold == nil {
		return nil, nil
	}
	leaks, err := leak.InVariables(source)
	if len(leaks) > 0 && untold != nil {
		return nil, untold
	}
	return leaks, err
}

// placesState reports whether a *.tfvars file plainly holds a backend's settings.
func placesState(name string, source *tfconfig.Source) bool {
	base := strings.TrimSuffix(filepath.Base(name), ".json")
	if base == "terraform.tfvars" || strings.HasSuffix(base, ".auto.tfvars") { // Terraform loads these as variables.
		return false
	}
	b, err := source.Settings()
	if err != nil {
		return inSettingsDir(name) // so that it is not taken for clean
	}
	has := func(setting string) bool { return b.Settings.Get(setting).Exists() }
	return strings.HasSuffix(b.Settings.Get("key").Str, ".tfstate") ||
		inSettingsDir(name) && (filepath.Base(filepath.Dir(name)) != "backend" || slices.ContainsFunc(placingSettings, has))
}

var placingSettings = []string{"bucket", "key", "container_name", "conn_str", "lock_address"}
