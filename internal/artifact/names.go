package artifact

import (
	"path/filepath"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// Kind is a kind of file.
type Kind string

// The kinds.
const (
	State      Kind = "state"
	ShownState Kind = "shown-state" // as `show -json` prints it
	Cache      Kind = "backend-cache"
	SavedPlan  Kind = "plan"
	Config     Kind = "config"
	Settings   Kind = "backend-settings" // for -backend-config or -var-file
	Terragrunt Kind = "terragrunt"
	Modules    Kind = "modules" // modules.json
	ModuleGit  Kind = "module-git-config"
)

// MaxSize bounds the files that hold neither a state nor a plan.
const MaxSize = tfconfig.MaxSize

// TooLarge reports whether a file of this kind and size is left unread.
func (k Kind) TooLarge(size int64) bool {
	return size > MaxSize && k != "" && k != State && k != ShownState && k != SavedPlan
}

// Named returns the kind that a path alone shows, or "". Plans, and caches under
// TF_DATA_DIR, are known by their content.
func Named(path string) Kind {
	switch base := filepath.Base(path); {
	case strings.HasSuffix(path, "/.terraform/terraform.tfstate"):
		return Cache
	case base == "modules.json" && filepath.Base(filepath.Dir(path)) == "modules":
		return Modules
	case strings.HasSuffix(path, "/.git/config"):
		return ModuleGit
	case base == "terragrunt.hcl", base == "terragrunt.hcl.json", base == "root.hcl":
		return Terragrunt
	case namedAsBackendSettings(path), isVariables(path):
		return Settings
	case strings.HasSuffix(base, ".tfplan"), base == "tfplan":
		return SavedPlan
	case tfconfig.IsConfig(base):
		return Config
	default:
		return ""
	}
}

// Workdir returns the directory that Terraform runs in to use a file.
func Workdir(path string, kind Kind) string {
	for _, marker := range []string{"/.terraform/", "/terraform.tfstate.d/"} {
		if i := strings.LastIndex(path, marker); i >= 0 {
			return filepath.Clean(path[:i+1])
		}
	}
	if kind == Cache && filepath.Base(path) == "terraform.tfstate" { // under TF_DATA_DIR
		path = filepath.Dir(path)
	}
	return filepath.Dir(path)
}

// Unit returns the directory that a person thinks of as a working directory.
// Terragrunt runs Terraform in a cache below it.
func Unit(workdir string) string {
	unit, _, _ := strings.Cut(workdir, "/.terragrunt-cache/")
	return unit
}
