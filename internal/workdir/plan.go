package workdir

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
)

// OfPlan returns the directory that the plan in a file is for: the one that it
// lies in if that has configuration, and else the current one. A saved plan
// brings its own backend and workspace, which are not for contacting. The output
// of `show -json` lacks them and its files, and is given the directory's.
func OfPlan(file string, plan *tfplan.Plan) (*Dir, error) {
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		plan.Stored = info.ModTime()
	}
	path := filepath.Dir(file)
	if len(configNames(path)) == 0 {
		path = "."
	}
	if plan.Saved {
		path, err := local.Resolve(path)
		return &Dir{Path: path, Workspace: plan.Workspace, Backend: plan.Backend}, err
	}
	d, err := Read(path)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range configNames(path) {
		if files[name], err = readOptional(filepath.Join(path, name)); err != nil {
			return nil, err
		}
	}
	plan.Workspace, plan.Backend = d.Workspace, d.Backend
	return d, plan.Adopt(files)
}

func configNames(path string) (names []string) {
	entries, _ := os.ReadDir(path) // What cannot be listed is no working directory.
	for _, e := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
		if tfconfig.IsConfig(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names
}
