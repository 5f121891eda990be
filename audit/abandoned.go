package audit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// implicit reports whether a state is where Terraform keeps one with no backend.
func implicit(s snapshot.State) bool {
	return filepath.IsAbs(s.Name) && filepath.Base(s.Name) == "terraform.tfstate"
}

// uses reports whether a backend cache leads to the state, in some workspace.
func (r *record) uses(cache observation) bool {
	return cache.Backend.Leads(r.State.Location, cache.Store) || cache.Backend.Type == "local" && strings.Contains(r.State.Name, "/terraform.tfstate.d/")
}

// switchedBackends reports whether a directory has gone from one state to the other.
func switchedBackends(from, to *record) bool {
	return slices.ContainsFunc(from.dirs, func(d *directory) bool {
		_, arrived := d.last(func(o observation) bool { return o.isCache() && to.uses(o) && !from.uses(o) })
		return arrived && slices.ContainsFunc(to.dirs, func(other *directory) bool { return other.Location == d.Location })
	})
}

// leftForUnrecorded returns the backend that a state was emptied for, if that
// is one in which we could not see it arrive.
func (c *stateCase) leftForUnrecorded(s *snapshot.Snapshot) *artifact.Backend {
	if s.Format != tfstate.Empty || !implicit(c.State) {
		return nil
	}
	for _, d := range c.dirs {
		cache, found := d.last(func(o observation) bool {
			return o.isCache() && !c.uses(o) && o.Since.Sub(s.Written).Abs() < sameCommand
		})
		if found && !c.world.covered(cache) && c.world.recorded(cache) == nil {
			return cache.Backend
		}
	}
	return nil
}

// deserted returns the directory of an implicit state that has since been given
// a backend, or "". Putting the file back would not help it.
func (c *stateCase) deserted() string {
	for _, d := range c.dirs {
		if cache, found := d.cache(); implicit(c.State) && found && cache.holds() && !c.uses(cache) {
			return artifact.Workdir(cache.Name, artifact.Cache)
		}
	}
	return ""
}

func (c *stateCase) abandonedFindings() []Finding {
	last := c.latest()
	if !c.populated(last) || c.movedFrom(last) != nil {
		return nil
	}
	for _, d := range c.dirs {
		cache, found := d.cache()
		if found && c.uses(cache) {
			cache, found = c.renamed(d)
		}
		if !found || cache.Since.Before(last.Written) || c.stillUsed(cache) {
			continue
		}
		// To switch between environments is ordinary. A migration would have
		// emptied an implicit state; of any other we must see that nothing arrived.
		if next := c.world.recorded(cache); next != nil {
			if own := firstOf(next.results, c.populated); own != nil && own.Written.Before(cache.Since) || c.kin()[next] {
				continue
			}
		} else if !c.world.covered(cache) && !implicit(c.State) {
			continue
		}
		f := raise(StateAbandoned, c.State.Location, cache.Since, last.ID, cache.Backend.Target)
		f.Evidence.Origin, f.Evidence.Other = last.ID, cache.Dir
		f.say("%s now uses %s and left %s behind here, which its next apply would create again", cache.Dir, cache.Backend.Target, c.holding(last))
		if f.Fix = command("restore", last.ID, "--to", artifact.Workdir(cache.Name, artifact.Cache)); cache.Backend.Type != "s3" && cache.Backend.Type != "local" {
			f.Fix = command("export", last.ID) + " | " + shell("terraform", "-chdir="+cache.Dir, "state", "push", "-")
		}
		return []Finding{f}
	}
	return nil
}

// stillUsed reports whether some other configuration uses the state now.
func (c *stateCase) stillUsed(leaver observation) bool {
	return slices.ContainsFunc(c.dirs, func(d *directory) bool {
		cache, found := d.cache()
		return found && cache.holds() && c.uses(cache) && cache.Seat != leaver.Seat
	})
}

// renamed returns the backend cache of the Terragrunt unit that d has become.
// Its key comes from its path, and so has changed with it.
func (c *stateCase) renamed(d *directory) (successor observation, found bool) {
	isUnit := func(o observation) bool { return o.Digest != "" }
	unit, ok := d.last(isUnit)
	if !ok || unit.holds() {
		return successor, false
	}
	for _, other := range c.world.directories(unit.Digest) {
		twin, _ := other.last(isUnit)
		cache, initialised := other.cache()
		switch {
		case !twin.holds() || other.Store != d.Store:
		case twin.Seat == unit.Seat: // only its checkout is new
			return successor, false
		case initialised && !c.uses(cache) && cache.Since.After(unit.Until.Add(-sameCommand)):
			successor, found = cache, true
		}
	}
	return successor, found
}
