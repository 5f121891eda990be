package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/tfblackbox/tfblackbox/bench/workload"
)

// The workloads: four histories, many small states, a real apply, and many directories.
const (
	small  = "small"
	medium = "medium"
	long   = "long"
	large  = "large"
	fleet  = "fleet"
	apply  = "apply"
	tree   = "tree"
)

var (
	workloadNames = []string{small, medium, long, large, fleet, apply, tree}

	specs = map[string]workload.Spec{
		small: workload.Small, medium: workload.Medium, long: workload.Long, large: workload.Large, fleet: workload.Small,
	}
)

func (o options) spec(name string) workload.Spec {
	if i := slices.IndexFunc(workload.Unusual, func(s workload.Spec) bool { return s.Name == name }); i >= 0 {
		return workload.Unusual[i]
	}
	spec := specs[name]
	spec.Compact = o.compact
	return spec
}

// generatedNames returns the workloads that are made of states.
func generatedNames() []string {
	names := []string{small, medium, long, large, fleet}
	for _, spec := range workload.Unusual {
		names = append(names, spec.Name)
	}
	return names
}

func generate(opts options, name, dir string) error {
	if err := checkNames("workload", []string{name}, generatedNames()); err != nil {
		return err
	}
	if name == fleet {
		return writeFleet(opts, dir)
	}
	_, err := writeHistory(opts, name, dir)
	return err
}

// writeHistory writes one file a serial and returns their paths, oldest first.
func writeHistory(opts options, name, dir string) ([]string, error) {
	defer settleDisk()
	var paths []string
	for state := range opts.spec(name).History(opts.seed) {
		path := filepath.Join(dir, fmt.Sprintf("%04d.tfstate", len(paths)+1))
		if err := writeFile(path, state); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func writeFleet(opts options, dir string) error {
	defer settleDisk()
	for path, state := range opts.spec(fleet).Fleet(opts.seed, opts.fleetSize) {
		if err := writeFile(filepath.Join(dir, filepath.FromSlash(path)), state); err != nil {
			return err
		}
	}
	return nil
}

// writeFile truncates and writes in place, as Terraform does.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func readFile(path string) ([]byte, error) { return os.ReadFile(filepath.Clean(path)) }

// settleDisk flushes our own writes, so that whoever syncs next does not pay for them.
func settleDisk() { syscall.Sync() }
