package audit

import (
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// DefaultStaleLock is how long a lock may be held without a write.
const DefaultStaleLock = time.Hour

// nextPoll is when to look again at something that only a fresh read can settle.
const nextPoll = 10 * time.Second

func (c *stateCase) lockFindings() (findings []Finding) {
	for _, l := range c.Locks {
		if l.Status != snapshot.LockReleased && l.Origin == "" { // Nobody may be left to tell us that a pulled one is gone.
			findings = append(findings, c.stuck(l)...)
		}
	}
	return slices.Concat(findings, c.writeFindings(), c.digestFindings())
}

func (c *stateCase) stuck(l snapshot.Lock) []Finding {
	// Either clock can show it to be old.
	taken := l.Acquired
	if !l.Created.IsZero() && l.Created.Before(taken) {
		taken = l.Created
	}
	f := raise(LockStale, c.State.Location, taken, l.Kind, l.Key)
	f.Evidence, f.Fix = Evidence{Who: l.Who, Operation: l.Operation, Lock: l.ID}, command("unlock", c.State.Name, l.ID)
	switch {
	case l.Malformed:
		f = raise(LockMalformed, c.State.Location, taken, l.Kind, l.Key)
		f.Fix = command("unlock", c.State.Name, "--malformed")
		if f.say("The %s lock cannot be read, so it blocks every run and force-unlock cannot remove it", l.Kind); l.Status == snapshot.LockLeftover {
			f.Severity = Low
			f.say("A lock file that cannot be read was left behind; it blocks nothing")
		}
	case l.Status == snapshot.LockLeftover:
		f.Severity = Low
		f.say("A run%s was killed and left its lock file, which blocks nothing", by(l.Who))
	case l.Kind == backend.FileLock || c.source == nil: // It ends with its process, or we no longer look.
		return nil
	default:
		active := taken
		if last := c.latest(); last != nil && last.Lock != nil && last.Lock.Key == l.Key {
			active = last.Written
		}
		// It is known to be held only as of the last time that we looked.
		if stale := active.Add(c.staleLock); c.source.Succeeded.Before(stale) {
			c.recheckAt(times.Latest(stale, c.now.Add(nextPoll)))
			return nil
		}
		f.say("The lock taken%s at %s had been held for %s, and blocks every run", by(l.Who), stamp(taken), strings.TrimSpace(humanize.RelTime(taken, c.source.Succeeded, "", "")))
	}
	return []Finding{f}
}

func by(who string) string {
	if who == "" {
		return ""
	}
	return " by " + who
}

// writeFindings judges each write by the locks that stood at the time.
func (c *stateCase) writeFindings() (findings []Finding) {
	var previous, streak *snapshot.Snapshot // streak began the unlocked writes that are going on
	locked, unlocked, visible := 0, 0, c.locksVisible()
	following := map[snapshot.Origin]time.Time{} // since when each archive has seen the locks
	for _, l := range slices.Backward(c.Locks) {
		following[l.Origin] = l.Acquired
	}
	for _, s := range c.Entries { // Those that have been removed still show what is normal.
		if !s.Format.Whole() || s.Via != snapshot.ViaBackend {
			continue
		}
		since, follows := following[s.Origin]
		bare := s.Unlocked || visible && follows && (s.Origin == "" || since.Before(s.Written)) && s.Version != "" && !c.mayBeLocked(s)
		switch evicted := c.evicted(previous, s, bare); {
		case s.Restored(), s.Removed != "":
		case evicted != nil:
			f := raiseAt(LockBroken, s)
			f.Evidence = Evidence{Snapshot: s.ID, Origin: previous.ID, Who: evicted.Who, Operation: evicted.Operation, Lock: evicted.ID}
			f.Message = "The lock taken" + by(evicted.Who) + " was removed while its run went on, so that two runs wrote from the same version and one overwrote the other."
			f.Fix = command("diff", previous.ID, s.ID) + "\n" + command("restore", previous.ID) + " --target ADDRESS # for each that was lost"
			f.resolveBy(firstOf(c.after(s), (*snapshot.Snapshot).Restored))
			findings = append(findings, f)
		case bare && streak == nil && locked > unlocked:
			f := raiseAt(WriteWithoutLock, s)
			f.say("Serial %d was written without the lock that this state normally has", s.Serial)
			f.Fix = command("diff", s.ID, "--run") + " # shows what it changed; look for -lock=false or a direct upload"
			f.resolveBy(firstOf(c.after(s), func(later *snapshot.Snapshot) bool { return c.undoes(later, s) }))
			findings = append(findings, f)
		}
		switch previous = s; {
		case !bare:
			if streak = nil; s.Lock != nil && !s.Intermediate {
				locked++
			}
		case streak == nil:
			streak, unlocked = s, unlocked+1
		}
	}
	return findings
}

// locksVisible reports whether the backend shows every lock that there has been.
func (c *stateCase) locksVisible() bool {
	if c.source != nil && slices.ContainsFunc(c.source.Problems, func(p snapshot.Problem) bool {
		return !p.Kind.Failure() && p.Kind != snapshot.NoEvents && (p.Subject == c.State.Name || p.Subject == c.source.Name) ||
			p.Version != "" && p.Subject == c.State.Name
	}) {
		return false
	}
	objects := map[string]bool{}
	for _, l := range c.Locks {
		objects[l.ID] = objects[l.ID] || l.Kind == backend.ObjectLock
	}
	// A table's locks leave no trace, and one that stands alone shows that it is in use.
	return len(c.Locks) > 0 && !slices.ContainsFunc(c.Locks, func(l snapshot.Lock) bool { return !objects[l.ID] })
}

// mayBeLocked gives a tie of coarse clocks the benefit of the doubt.
func (c *stateCase) mayBeLocked(s *snapshot.Snapshot) bool {
	return len(c.LocksAt(s.Written)) > 0 || s.Written.Nanosecond() == 0 &&
		len(c.LocksAt(s.Written.Add(-time.Second)))+len(c.LocksAt(s.Written.Add(time.Second))) > 0
}

// evicted returns the lock whose holder wrote s or previous after losing it. A
// marker does not say who removed a lock, but the writes do: two runs started
// from one serial, and the apply that was unlocked before them wrote nothing.
func (c *stateCase) evicted(previous, s *snapshot.Snapshot, bare bool) *snapshot.Lock {
	if previous == nil || previous.Lock == nil || previous.Lock.Kind != backend.ObjectLock || !bare && s.Lock != previous.Lock ||
		s.Lineage != previous.Lineage || s.Serial > previous.Serial ||
		firstOf(c.Snapshots, func(v *snapshot.Snapshot) bool { return v.SHA256 == s.SHA256 }) != s { // a rollback by hand
		return nil
	}
	for i := range slices.Backward(c.Locks) {
		l := &c.Locks[i]
		if !l.Acquired.Before(previous.Lock.Acquired) || l.Operation == "OperationTypePlan" {
			continue
		}
		start := lastOf(c.Snapshots, func(v *snapshot.Snapshot) bool { return v.Format.Whole() && !v.Written.After(l.Until) })
		if start != nil && start.Serial >= s.Serial {
			continue
		}
		if l.Operation != "OperationTypeApply" || start != nil && start.Lock == l || !c.differ(previous, s) {
			return nil
		}
		return l
	}
	return nil
}

func (c *stateCase) digestFindings() (findings []Finding) {
	last := c.latest()
	for _, o := range c.observed {
		if o.Aspect == snapshot.OfDigest && o.holds() && last != nil && o.Mismatch == last.SHA256.String() {
			f := raise(DigestMismatch, c.State.Location, o.Since, last.ID)
			f.Evidence.Snapshot, f.Fix = last.ID, command("restore", last.ID)
			f.say("The digest in DynamoDB is not that of the state, so every plan fails on the checksum")
			findings = append(findings, f)
		}
	}
	return findings
}
