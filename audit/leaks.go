package audit

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Fate is what became of a secret in one place. None of them shows that it was
// revoked, so none resolves a finding.
type Fate string

// The fates.
const (
	Present  Fate = "present"
	Replaced Fate = "replaced" // another value stands there
	Removed  Fate = "removed"  // it was taken out
	Deleted  Fate = "deleted"  // with its file
)

func (f Fate) clause() string {
	return map[Fate]string{
		Replaced: "; it has been replaced since, which does not revoke it",
		Removed:  "; it has been taken out since, which does not revoke it",
		Deleted:  "; the file has been deleted since, which does not revoke it",
	}[f]
}

// file is the versions of one file that were seen, oldest first.
type file []observation

// leaked is one secret in one place of a file.
type leaked struct {
	artifact.Leak

	first, last observation
	fate        Fate
	ordinal     int // how many others stood there before
}

func (d *directory) files(aspect snapshot.Aspect) map[string]file {
	files := map[string]file{}
	for _, o := range d.observed {
		if o.Aspect == aspect {
			files[o.Name] = append(files[o.Name], o)
		}
	}
	return files
}

func (f file) leaks() (list []*leaked) {
	type spot struct{ place, secret string }
	seen, count := map[spot]*leaked{}, map[string]int{}
	for _, o := range f {
		for _, l := range o.Leaks {
			known := seen[spot{l.Place, l.Secret}]
			if known == nil {
				known = &leaked{first: o, ordinal: count[l.Place]}
				seen[spot{l.Place, l.Secret}], list = known, append(list, known)
				count[l.Place]++
			}
			known.Leak, known.last = l, o
		}
	}
	for _, l := range list {
		switch {
		case !f[len(f)-1].holds():
			l.fate = Deleted
		case l.last.holds():
			l.fate = Present
		case slices.ContainsFunc(f.following(l.last).Leaks, func(next artifact.Leak) bool { return next.Place == l.Place }):
			l.fate = Replaced
		default:
			l.fate = Removed
		}
	}
	return list
}

// following returns the version after o, if there is one.
func (f file) following(o observation) observation {
	i := slices.IndexFunc(f, func(v observation) bool { return v.Since.Equal(o.Since) })
	return f[min(i+1, len(f)-1)]
}

func (d *directory) leakFindings() (findings []Finding) {
	files, exposures := d.files(snapshot.OfContent), d.files(snapshot.OfExposure)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		versions := files[name]
		last, leaks := versions[len(versions)-1], versions.leaks()
		var values []*leaked
		for _, l := range leaks {
			if l.Class == leak.Secret || l.Class == leak.Unmarked {
				values = append(values, l)
			} else {
				findings = append(findings, credentialFinding(l))
			}
		}
		if len(values) > 0 {
			findings = append(findings, valuesFinding(values))
		}
		if last.holds() && last.Unscanned != "" {
			findings = append(findings, notScanned(last.raise(NotScanned), last.Unscanned))
			if !last.Sealed { // What is encrypted gives nothing away.
				findings[len(findings)-1].Severity = blindness(last.Kind)
			}
		}
		if last.Kind != artifact.Settings || len(leaks) > 0 {
			findings = append(findings, exposures[name].exposureFindings(len(last.Leaks) > 0)...)
		}
	}
	return findings
}

// blindness is how much it matters that a kind of file could not be searched.
func blindness(kind artifact.Kind) Severity {
	if kind == artifact.SavedPlan || kind == artifact.Cache { // where backend credentials end up
		return Medium
	}
	return Low
}

func notScanned(f Finding, reason string) Finding {
	f.say("It could not be searched for secrets, and is not known to be clean: %s", reason)
	f.Fix = command("audit", f.Location) + " # once the cause is gone"
	return f
}

func credentialFinding(l *leaked) Finding {
	const byEnvironment = "Revoke it, and pass the new one in the environment, which reaches neither .terraform nor plans."
	rule, holder, advice := CredentialInConfig, "The configuration", "Revoke it, and pass the new one in the environment."
	switch {
	case l.Class == leak.ModuleSource:
		rule, holder, advice = CredentialInModuleSource, "A module's address", "Revoke it, and let a git credential helper or an SSH key fetch the module."
	case l.InConfig:
	case l.last.Kind == artifact.Cache:
		rule, holder, advice = CredentialInBackendCache, "The backend cache", byEnvironment
	case l.last.Kind == artifact.SavedPlan:
		rule, holder, advice = CredentialInPlan, "The saved plan", byEnvironment
	}
	f := l.first.raiseLeak(rule, l.Place, l.ordinal)
	f.Place, f.Line, f.Secret, f.Fate = l.Place, l.Line, l.Secret, l.fate
	f.say("%s holds a credential (%s) in clear at %s%s", holder, l.Kind, l.Place, l.fate.clause())
	f.Fix = advice + "\n" + accepting(f)
	return f
}

// raiseLeak returns a finding for the nth secret that has stood in a place. Each
// runner fingerprints with a key of its own, so there is no telling whether two
// saw the same. They share one finding, which each new sighting opens again.
func (o observation) raiseLeak(rule Rule, place string, nth int) Finding {
	f := o.raise(rule, place, nth)
	if o.Pulled() {
		f.ID, f.Renewed = newFinding(rule, f.Severity, o.Name, place, "pulled").ID, f.At
	}
	return f
}

func accepting(f Finding) string { return command("accept", f.ID, "--reason", "revoked") }

// valuesFinding is one for all the values of a plan or of a printed state, as
// each holds the whole state.
func valuesFinding(values []*leaked) Finding {
	secrets, fate := map[string]bool{}, values[0].fate
	var places []string
	var renewed time.Time
	for _, l := range values {
		if !secrets[l.Secret] && l.first.Since.After(values[0].first.Since) {
			renewed = l.first.Since.UTC()
		}
		if secrets[l.Secret] = true; l.fate == Present {
			fate = Present
		}
		if len(places) < maxAddresses && !slices.Contains(places, l.Place) {
			places = append(places, l.Place)
		}
	}
	rule, holder := SecretInPlan, "The saved plan"
	advice := "Keep plans out of artifacts and logs, or use ephemeral variables; change the values if the plan was shared."
	if values[0].last.Kind == artifact.ShownState {
		rule, holder = SecretInState, "This copy of a state"
		advice = "Keep the output of `show -json` out of artifacts and logs; change the values if it was shared."
	}
	f := values[0].first.raiseLeak(rule, "", 0)
	f.Renewed = times.Latest(f.Renewed, renewed)
	if f.Evidence.Addresses, f.Place, f.Fate = places, places[0], fate; len(secrets) == 1 {
		f.Secret = values[0].Secret
	}
	f.say("%s holds %s in clear, at %s%s", holder, plural(len(secrets), "secret"), few(places, len(places)), fate.clause())
	f.Fix = advice + "\n" + accepting(f)
	return f
}

// exposureFindings is for the observations of who can get at a file.
func (f file) exposureFindings(holdsSecrets bool) (findings []Finding) {
	if len(f) == 0 {
		return nil
	}
	last := f[len(f)-1]
	what := cmp.Or(map[artifact.Kind]string{artifact.State: "state", artifact.SavedPlan: "plan", artifact.Cache: "backend cache"}[last.Kind], "file")
	if i := slices.IndexFunc(f, func(o observation) bool { return o.Tracked }); i >= 0 {
		finding := f[i].raise(CommittedToGit)
		if finding.say("Git tracks this %s, so whoever can read the repository can read it", what); !last.holds() || !last.Tracked {
			finding.Fate = Removed
			finding.say("Git tracked this %s; it has since been deleted or untracked, but any commit of it remains", what)
		}
		finding.Fix = shell("git", "rm", "--cached", last.Name) + " # add it to .gitignore, and revoke what it held\n" + accepting(finding)
		findings = append(findings, finding)
	}
	if last.holds() && last.Untold != "" {
		finding := last.raise(NotScanned, CommittedToGit)
		finding.say("It is not known whether this %s is committed: %s", what, last.Untold)
		finding.Fix = shell("git", "-C", filepath.Dir(last.Name), "ls-files", "--", filepath.Base(last.Name)) + " # prints its name if git tracks it"
		findings = append(findings, finding)
	}
	if last.holds() && last.Readable && holdsSecrets {
		finding := last.raise(ReadableByOthers)
		finding.say("This %s holds secrets, and every user of the machine can read it", what)
		finding.Fix = shell("chmod", "o-r", last.Name)
		findings = append(findings, finding)
	}
	return findings
}
