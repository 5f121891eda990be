package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/suggest"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// history returns the history of the STATE that a person typed.
func (a *app) history(ctx context.Context, text string) (*snapshot.History, error) {
	states, err := a.states(ctx, cmp.Or(text, "."))
	if err != nil {
		return nil, err
	}
	return a.archive.History(ctx, states[0])
}

// states returns the state that a person typed, or all of them for "".
func (a *app) states(ctx context.Context, text string) ([]snapshot.State, error) {
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	states, err := a.archive.States(ctx)
	if err != nil || text == "" {
		return states, err
	}
	state, err := findState(states, text)
	return []snapshot.State{state}, err
}

// revision returns the snapshot that a person typed as a REV, and its history.
func (a *app) revision(ctx context.Context, text string) (*snapshot.History, *snapshot.Snapshot, error) {
	return a.revisionBeside(ctx, text, nil)
}

// revisionBeside takes a REV that names no state to be of sibling's, if given.
func (a *app) revisionBeside(ctx context.Context, text string, sibling *snapshot.History) (*snapshot.History, *snapshot.Snapshot, error) {
	err := a.open(ctx)
	auditor := &audit.Auditor{Archive: a.archive}
	// Only that needs the passphrases and ignore rules, whose faults must not stop an export.
	if err == nil && snapshot.ParseRevision(text).Selector == snapshot.LastGood {
		auditor, err = a.openAuditor(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	return auditor.Revision(ctx, text, func(state string) (*snapshot.History, error) {
		if state == "" && sibling != nil {
			return sibling, nil
		}
		return a.history(ctx, state)
	})
}

// continued returns the history of a STATE, and of wherever it was migrated from.
func (a *app) continued(ctx context.Context, text string) (*snapshot.History, *audit.Auditor, error) {
	h, err := a.history(ctx, text)
	if err != nil {
		return nil, nil, err
	}
	auditor, err := a.auditor(ctx)
	if err == nil {
		h, err = auditor.Continued(ctx, h)
	}
	return h, auditor, err
}

// targets reads ADDRESS arguments.
func targets(addresses ...string) ([]tfstate.Target, error) {
	list := make([]tfstate.Target, len(addresses))
	for i, address := range addresses {
		var err error
		if list[i], err = tfstate.ParseTarget(address); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// findState tries text as a whole name, then as a path, then as part of a name.
func findState(states []snapshot.State, text string) (snapshot.State, error) {
	if slices.ContainsFunc(states, func(s snapshot.State) bool { return s.Name == text }) {
		return snapshot.Match(states, text)
	}
	path, err := local.Resolve(text)
	if err != nil {
		return snapshot.State{}, err
	}
	found := filter(states, func(s snapshot.State) bool { return s.Store == "" && s.Name == path })
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if found, err = statesOfDir(states, path); err != nil {
			return snapshot.State{}, err
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return snapshot.State{}, fmt.Errorf("%s has %d recorded states; name one:%s", path, len(found), suggest.List(found))
	case strings.Trim(text, "./") != "":
		return snapshot.Match(states, text)
	case len(states) == 0:
		return snapshot.State{}, fmt.Errorf("nothing has been recorded yet; `tfblackbox snapshot` records the state of %s", path)
	default:
		return snapshot.State{}, fmt.Errorf("the state of %s has not been recorded; name one of these:%s", path, suggest.List(states))
	}
}

// statesOfDir returns a working directory's state, or else the states below a
// directory that is none, such as Terragrunt's.
func statesOfDir(states []snapshot.State, path string) ([]snapshot.State, error) {
	dir, err := workdir.Read(path)
	if err != nil {
		return nil, err
	}
	if own := filter(states, func(s snapshot.State) bool { return dir.Holds(s.Location) }); len(own) > 0 || dir.Chosen() {
		return own, nil
	}
	return filter(states, func(s snapshot.State) bool { return s.Store == "" && strings.HasPrefix(s.Name, path+"/") }), nil
}

// completeStates completes a first argument that is a STATE or a REV.
func (a *app) completeStates(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 || a.open(cmd.Context()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	states, _ := a.archive.States(cmd.Context()) // A completion has no way to report it.
	var names []cobra.Completion
	for _, s := range states {
		if name := s.String(); strings.HasPrefix(name, prefix) && terminal.Escape(name) == name {
			names = append(names, name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

// arg returns the argument at i, or "".
func arg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
