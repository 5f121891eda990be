package audit

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// observation is what was true of a file for a time.
type observation struct {
	snapshot.Observation
	artifact.Facts
}

func (o observation) holds() bool { return o.Until.IsZero() }

func (o observation) isCache() bool { return o.Kind == artifact.Cache && o.Backend != nil }

// directory is everything that was seen in a working directory, oldest first.
type directory struct {
	backend.Location

	observed []observation
}

// world answers what a directory's own files cannot.
type world interface {
	// recorded returns the state that a backend cache leads to, or nil.
	recorded(cache observation) *record
	// covered reports whether some source would record that state.
	covered(cache observation) bool
	// directories returns those with a file, past or present, that has a topic.
	directories(topic string) []*directory
	// plans returns the saved plans that were made from a lineage.
	plans(lineage string) []*artifact.Plan
}

// cache returns the backend cache that was written last, even if it is gone.
func (d *directory) cache() (observation, bool) { return d.last(observation.isCache) }

func (d *directory) last(test func(observation) bool) (observation, bool) {
	for _, o := range slices.Backward(d.observed) {
		if test(o) {
			return o, true
		}
	}
	return observation{}, false
}

func (d *directory) findings(w world) []Finding {
	findings := d.leakFindings()
	cache, initialised := d.cache()
	initialised = initialised && cache.holds()
	block, declared := d.last(func(o observation) bool {
		return o.holds() && o.Kind == artifact.Config && o.Backend != nil &&
			(!initialised || filepath.Dir(o.Name) == artifact.Workdir(cache.Name, artifact.Cache) || filepath.Dir(o.Name) == cache.Dir)
	})
	switch {
	case initialised && declared:
		findings = slices.Concat(findings, lockingFindings(cache.Backend, block), d.overridden(block, cache))
	case initialised:
		findings = append(findings, lockingFindings(cache.Backend, cache)...)
	case declared && block.Backend.Target != "": // or -backend-config may yet bring the locking
		findings = append(findings, lockingFindings(block.Backend, block)...)
	}
	if initialised {
		findings = slices.Concat(findings, d.shared(cache, w), d.unrecorded(cache, w))
	}
	return findings
}

// raise returns a finding that stays the same when the file is rewritten.
func (o observation) raise(rule Rule, distinction ...any) Finding {
	f := raise(rule, o.Location, o.Since, distinction...)
	if o.Backend != nil {
		f.Line = o.Backend.Line
	}
	return f
}

func lockingFindings(b *artifact.Backend, at observation) []Finding {
	if b.Type != "s3" || b.Lockfile {
		return nil
	}
	f := at.raise(LockingDisabled)
	f.say("The backend of %s has neither use_lockfile nor a dynamodb_table, so two applies can overwrite each other", b.Target)
	if b.Table != "" {
		f = at.raise(LockingDeprecated)
		f.say("The backend of %s locks only with DynamoDB, which Terraform has deprecated", b.Target)
	}
	f.Fix = "use_lockfile = true # in the backend block; then `terraform init -reconfigure`"
	return []Finding{f}
}

// editSlack is how much later than its cache a checkout can date a configuration.
const editSlack = 5 * time.Second

func (d *directory) overridden(block, cache observation) []Finding {
	differing := func(written *artifact.Backend) (names []string) {
		for _, name := range slices.Sorted(maps.Keys(written.Settings)) {
			// An empty value is a placeholder for exactly this.
			if value := written.Settings[name]; value != cache.Backend.Settings[name] && value != "" && cache.Backend.Settings[name] != "" {
				names = append(names, name)
			}
		}
		return names
	}
	names := differing(block.Backend)
	// If the block has been edited since, Terraform will ask for an init.
	_, edited := d.last(func(o observation) bool {
		return o.Name == block.Name && o.Backend != nil && o.Until.After(cache.Since) && len(differing(o.Backend)) == 0
	})
	if len(names) == 0 || block.Backend.Type != cache.Backend.Type || edited || block.Since.After(cache.Since.Add(editSlack)) {
		return nil
	}
	f := block.raise(BackendOverridden, names)
	for i, name := range names {
		if artifact.Plain(name) {
			names[i] += " (" + cache.Backend.Settings[name] + ", not " + block.Backend.Settings[name] + ")"
		}
	}
	f.say("-backend-config has replaced what the block says for %s", strings.Join(names, ", "))
	f.Fix = "terraform init -migrate-state # to use what the block says; or take those settings out of the block"
	return []Finding{f}
}

// shared reports a pair of directories once, at the one that came second.
func (d *directory) shared(cache observation, w world) []Finding {
	for _, other := range w.directories(cache.Backend.Target) {
		theirs, _ := other.cache()
		// Checkouts of one repository are meant to share.
		if other.Store != d.Store || other.Name == d.Name || !theirs.holds() || theirs.Seat == cache.Seat ||
			theirs.Backend.Target != cache.Backend.Target || theirs.Backend.Store != cache.Backend.Store ||
			theirs.Since.After(cache.Since) || theirs.Since.Equal(cache.Since) && other.Name > d.Name {
			continue
		}
		if t := cache.Backend.Type; t != "s3" && t != "local" && !maps.Equal(theirs.Backend.Settings, cache.Backend.Settings) {
			continue
		}
		f := raise(StateKeyShared, d.Location, cache.Since, cache.Backend.Target)
		f.Evidence.Other = other.Name
		f.say("This directory and %s both use %s, so an apply in either destroys the other's resources", other.Name, cache.Backend.Target)
		f.Fix = shell("terraform", "-chdir="+d.Name, "init", "-reconfigure") + " # once this directory has a key of its own"
		return []Finding{f}
	}
	return nil
}

func (d *directory) unrecorded(cache observation, w world) []Finding {
	if cache.Backend.Target == "" || w.covered(cache) || w.recorded(cache) != nil {
		return nil
	}
	f := raise(StateNotRecorded, d.Location, cache.Since, cache.Backend.Target)
	f.Evidence.Other = cache.Backend.Target
	f.say("This directory's state is in %s, which no source covers", cache.Backend.Target)
	if f.Fix = command("watch", cache.Backend.Target); cache.Backend.Type != "s3" && cache.Backend.Type != "local" {
		f.Fix = shell("terraform", "-chdir="+d.Name, "state", "pull") + " | " + command("snapshot", "--as", cache.Backend.Target, "-")
	}
	return []Finding{f}
}
