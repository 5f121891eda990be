package local

import (
	"path/filepath"
	"slices"
	"strings"
)

// Large directories that never hold a state.
var (
	skipped        = []string{".git", "node_modules", "plugin-cache", "registry.terraform.io", "registry.opentofu.org"}
	skippedWorkdir = []string{"providers", "plugins"} // within .terraform
)

const modulesDir = "/.terraform/modules/"

func (b *Backend) skips(name string) bool {
	dir, base := filepath.Split(name)
	if _, inside, ok := strings.Cut(name, modulesDir); ok {
		// Of downloaded modules, only where they came from can hold our secrets.
		_, inModule, nested := strings.Cut(inside, "/")
		return nested && inModule != ".git" && inModule != ".git/config"
	}
	if slices.Contains(skipped, base) || strings.HasSuffix(dir, "/.terraform/") && slices.Contains(skippedWorkdir, base) {
		return true
	}
	return slices.ContainsFunc(b.exclude, func(pattern string) bool {
		return slices.ContainsFunc([]string{base, b.relative(name), name}, func(s string) bool {
			matched, _ := filepath.Match(pattern, s) // The configuration checks patterns.
			return matched || pattern == s
		})
	})
}
