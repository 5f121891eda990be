package audit

import (
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// sourceFindings reports what keeps a source from being recorded whole.
func sourceFindings(source snapshot.Source) (findings []Finding) {
	var old []snapshot.Problem // There can be thousands, all for one reason.
	for _, p := range source.Problems {
		f := raise(CaptureGap, backend.Location{Store: source.Store, Name: p.Subject}, p.Since, p.Kind, p.Since.UnixNano())
		f.Fix = command("snapshot", source.Name) + " # once the cause is gone"
		switch {
		case p.Version != "":
			old = append(old, p)
			continue
		case p.Kind == snapshot.Unreachable:
			fix := f.Fix
			f = raise(SourceUnreachable, source.Location, p.Since, p.Since.UnixNano())
			f.Fix = fix + "\n" + command("restore", "STATE", "--to", "DEST") + " # if it is gone for good"
			f.say("The source cannot be read: %s", p.Message)
		case p.Kind == snapshot.Unversioned:
			bucket, _ := s3.Split(source.Name)
			f = raise(BucketUnversioned, source.Location, p.Since)
			f.Fix = shell("aws", "s3api", "put-bucket-versioning", "--bucket", bucket, "--versioning-configuration", "Status=Enabled")
			f.say("%s", sentence(p.Message))
		case strings.HasPrefix(string(p.Kind), snapshot.OfPack):
			f.Fix = command("mirror", "push", "URL", "--all") + " # on the archive that made the pack, if it still exists"
			f.say("History may be missing, as a pack of the mirror could not be used: %s", p.Message)
		case p.Kind.Failure():
			f.say("It could not be recorded: %s", p.Message)
		default:
			f.Severity, f.Fix = Low, command("status")+" # says more"
			f.say("%s", sentence(p.Message))
		}
		findings = append(findings, f)
	}
	if len(old) > 0 {
		f := raise(CaptureGap, source.Location, old[0].Since, "versions")
		f.Fix = command("status") + " # lists them"
		f.say("%s could not be recorded, such as %s: %s", plural(len(old), "old version"), old[0].With(), old[0].Message)
		findings = append(findings, f)
	}
	return findings
}

func sentence(text string) string {
	if text == "" {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// covers reports whether a state lies within a source, going by their names.
func covers(source, state backend.Location) bool {
	within := func(name string) bool { return strings.HasPrefix(name+"/", strings.TrimSuffix(source.Name, "/")+"/") }
	bucket, key := s3.Split(state.Name)
	parts := strings.SplitN(key, "/", 3) // env:/WORKSPACE/KEY
	return source.Store == state.Store && (within(state.Name) || len(parts) == 3 && parts[0] == "env:" && within(s3.Scheme+bucket+"/"+parts[2]))
}

// sourceOf returns the source that has read a state most recently, or nil.
func sourceOf(state backend.Location, sources []snapshot.Source) (found *snapshot.Source) {
	for i, s := range sources {
		if covers(s.Location, state) && (found == nil || s.Succeeded.After(found.Succeeded)) {
			found = &sources[i]
		}
	}
	return found
}

// Coverage is how well one state is being recorded.
type Coverage struct {
	Read    time.Time         // zero if no source has read it
	Problem *snapshot.Problem // the worst, if there is one
}

// CoverageOf goes by the source that has read the state most recently.
func CoverageOf(state backend.Location, sources []snapshot.Source) (c Coverage) {
	source := sourceOf(state, sources)
	if source == nil {
		return c
	}
	for i, p := range source.Problems {
		if (p.Subject == state.Name || p.Subject == source.Name) && (c.Problem == nil || p.Kind.Failure()) {
			c.Problem = &source.Problems[i]
		}
	}
	c.Read = source.Succeeded
	return c
}

func (c *stateCase) gapFindings() []Finding {
	gaps, missed := c.Gaps(), 0
	if len(gaps) == 0 {
		return nil
	}
	for _, gap := range gaps {
		missed += int(gap.Serials())
	}
	f := raise(CaptureGap, c.State.Location, gaps[0].Before.Written)
	f.Severity, f.Fix = Info, command("log", c.State)+" # shows which; `watch` misses fewer than `snapshot`"
	f.say("The history skips %s, overwritten before it was read or never written", plural(missed, "serial"))
	return []Finding{f}
}
