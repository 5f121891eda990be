package main

import (
	"context"
	"fmt"
	"os"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// restoreTime compares two ways to put an old version over a local state whose
// whole history is recorded. Each run goes to the other of the last two versions,
// so that every one has something to write.
func restoreTime(ctx context.Context, f *fixture) (comparison, error) {
	files, err := f.history()
	if err != nil {
		return comparison{}, err
	}
	archive, path := f.newArchive(), f.path("terraform.tfstate")
	var state []byte
	for _, file := range files {
		if state, err = readFile(file); err != nil {
			return comparison{}, err
		}
		if err := os.WriteFile(path, state, 0o600); err != nil {
			return comparison{}, err
		}
		if _, err := f.run(ctx, f.tfblackbox(archive, "snapshot", path)); err != nil {
			return comparison{}, err
		}
	}
	alternate := func(putBack func(serial int) commandLine) (elapsed, error) {
		runs := 0
		return median(func() (elapsed, error) {
			runs++
			serial := f.serials() - runs%2
			took, err := f.run(ctx, putBack(serial))
			if err != nil {
				return 0, err
			}
			return took, checkSameObjects(path, files[serial-1])
		})
	}
	took, err := alternate(func(serial int) commandLine {
		return f.tfblackbox(archive, "restore", fmt.Sprint(path, "@", serial), "--yes")
	})
	if err == nil {
		err = os.WriteFile(path, state, 0o600)
	}
	if err != nil {
		return comparison{}, err
	}
	push, err := alternate(func(serial int) commandLine {
		return commandLine{"terraform", "state", "push", "-force", files[serial-1]}
	})
	return comparison{took, push}, err
}

// checkSameObjects keeps a run that wrote nothing from counting as a fast one.
func checkSameObjects(got, want string) error {
	var states [2]*tfstate.State
	for i, file := range []string{got, want} {
		data, err := readFile(file)
		if err == nil {
			states[i], err = tfstate.Parse(data, nil).State(nil)
		}
		if err != nil {
			return err
		}
	}
	if len(diff.Objects(states[0], states[1])) > 0 {
		return fmt.Errorf("%s does not hold the objects of %s", got, want)
	}
	return nil
}
