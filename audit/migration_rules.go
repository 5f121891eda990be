package audit

import (
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/times"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// migrationFindings belong to the destination.
func (c *stateCase) migrationFindings() (findings []Finding) {
	for i, m := range c.migrations {
		leftBehind := firstOf(m.source.after(m.from), c.populated) != nil
		if spare := !m.confirmed && (leftBehind || namedAsCopy(m.destination, m.to)); spare || m.destination != c.record {
			continue
		}
		f := m.raise(StateMigrated)
		f.Fix = "Nothing needs fixing."
		f.say("The state, with %s, came here from %s", c.holding(m.to), m.source.State.Name)
		findings = append(findings, f)
		findings = append(findings, c.incomplete(m)...)
		findings = append(findings, c.splitBrain(m, c.migrations[i+1:])...)
	}
	for _, s := range c.results {
		if target := c.leftForUnrecorded(s); target != nil {
			f := raiseAt(StateMigrated, s)
			f.Evidence.Other, f.Fix = target.Target, "Nothing needs fixing."
			f.say("The state was emptied as its directory moved to the %s backend, which is not recorded", target.Type)
			findings = append(findings, f)
		}
	}
	return findings
}

func (m *migration) raise(rule Rule) Finding {
	f := raiseAt(rule, m.to)
	f.Evidence.Origin, f.Evidence.Other = m.from.ID, m.source.State.Name
	return f
}

func (c *stateCase) incomplete(m *migration) []Finding {
	// Of a copy that we first saw some applies later, we cannot tell.
	asCopied := m.to.Serial <= 1 || m.to.Lineage == m.from.Lineage && m.to.Serial <= m.from.Serial+2
	missing := m.overlap.Missing
	if len(missing) == 0 || !m.confirmed || !asCopied || m.to.Restored() {
		return nil
	}
	f := m.raise(MigrationIncomplete)
	f.Evidence.Addresses = c.shown(m.from, missing)
	f.say("%s of %s did not arrive: %s", plural(len(missing), "resource"), m.source.State.Name, few(f.Evidence.Addresses, len(missing)))
	args := []any{"restore", m.from.ID, "--to", c.State.Name}
	if len(missing) <= maxAddresses {
		for _, address := range f.Evidence.Addresses {
			args = append(args, "--target", address)
		}
	}
	f.Fix = command(args...)
	f.resolveBy(soonAfter(c.after(m.to), func(later *snapshot.Snapshot) bool {
		o := c.overlap(m.from, later)
		return o != nil && !slices.ContainsFunc(missing, addressSet(o.Missing))
	}))
	return []Finding{f}
}

func addressSet(addresses []tfstate.Address) (has func(tfstate.Address) bool) {
	set := make(map[tfstate.Address]bool, len(addresses))
	for _, a := range addresses {
		set[a] = true
	}
	return func(a tfstate.Address) bool { return set[a] }
}

func (c *stateCase) splitBrain(m *migration, since []*migration) []Finding {
	// What a later migration wrote was no apply.
	if slices.ContainsFunc(since, func(next *migration) bool { return next.destination == m.source || next.destination == m.destination }) {
		return nil
	}
	old, current := m.source.latest(), c.latest()
	for _, pair := range [][2]*snapshot.Snapshot{{m.from, old}, {m.to, current}} {
		if then, now := pair[0], pair[1]; !c.populated(now) || now.Lineage != then.Lineage || !c.differ(then, now) {
			return nil
		}
	}
	if o := c.overlap(old, current); o == nil || o.Shared == 0 || !c.differ(old, current) {
		return nil // They have been divided between them.
	}
	f := raise(SplitBrain, c.State.Location, times.Latest(old.Written, current.Written), m.to.ID)
	f.Evidence = Evidence{Origin: old.ID, Snapshot: current.ID, Other: old.State.Name}
	f.say("Both this state and %s, which it was copied from, have been written since, and each now knows only its own changes", old.State.Name)
	f.Fix = command("diff", old.ID, current.ID) + "\n" + command("restore", old.ID, "--to", c.State.Name) + " --target ADDRESS # for each that only the old one has; then delete that"
	return []Finding{f}
}

// doubledFindings reports a pair of states once, at the one that is first by name.
func (c *stateCase) doubledFindings() (findings []Finding) {
	if !c.inUse(c.record) {
		return nil
	}
	if c.doubled {
		findings = c.doubledWith(c.record)
	}
	kin := c.kin()
	for _, r := range c.relatives {
		if r.doubled > 0 && !kin[r.record] && c.inUse(r.record) && r.latest().Lineage != c.latest().Lineage && c.State.String() < r.State.String() {
			findings = append(findings, c.doubledWith(r.record)...)
		}
	}
	return findings
}

func (c *stateCase) inUse(r *record) bool {
	return c.populated(r.latest()) && !r.State.Errored() && c.movedFrom(r.latest()) == nil && !c.isSpareCopy(r)
}

func (c *stateCase) doubledWith(other *record) []Finding {
	ours, theirs := c.state(c.latest()), c.state(other.latest())
	if ours == nil || theirs == nil {
		return nil
	}
	here, there := diff.Doubled(ours, theirs, other == c.record)
	if len(here) == 0 {
		return nil
	}
	shown, elsewhere := c.shown(c.latest(), here), c.shown(other.latest(), there[:1])[0]
	f := raise(ObjectManagedTwice, c.State.Location, times.Latest(c.latest().Written, other.latest().Written), other.State, shown[0])
	f.Evidence.Addresses = shown
	if other != c.record {
		f.Evidence.Other, elsewhere = other.State.Name, elsewhere+" in "+other.State.Name
	}
	if f.say("%s is the same object as %s, so destroying either destroys both", shown[0], elsewhere); len(here) > 1 {
		f.say("%s are managed twice, such as %s, which is also %s", plural(len(here), "object"), shown[0], elsewhere)
	}
	f.Fix = shell(ours.Program(), "state", "rm", shown[0]) + " # and remove it from the configuration"
	return []Finding{f}
}
