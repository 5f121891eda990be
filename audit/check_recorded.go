package audit

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// This file has the rules on what some state already manages.

func managedIn(state *tfstate.State) []*tfstate.Object {
	return slices.Collect(state.ObjectsOf(func(h tfstate.Header) bool { return !h.Data }))
}

// duplicates compares what the plan creates and imports with each recorded state.
func (c *planCheck) duplicates(accounted map[*tfplan.Change]bool, stale bool) {
	created, imported := c.creations(accounted), c.imports(accounted)
	if c.known.Recorded == nil || len(created.byAddress)+len(imported) == 0 {
		return
	}
	for other := range c.known.Recorded {
		// The plan knows its own state better than an earlier copy does, and a later
		// one has made it stale.
		own := other.State.Location == c.ownState().Location
		superseded := own && (stale || c.prior.Managed > 0) || c.plan.Lineage != "" && other.Lineage == c.plan.Lineage && other.Serial <= c.plan.Serial
		if other.Loss != nil || !superseded {
			c.recreations(created, other, own)
		}
		if other.Loss == nil && !superseded {
			c.importsOf(imported, managedIn(other.Content), other.Content, other.State.Name)
		}
	}
}

// creations are the new objects of a plan, indexed for comparison with states.
type creations struct {
	byAddress map[tfstate.Address]*tfplan.Change
	byName    map[objectName]*tfplan.Change
	traits    map[*tfplan.Change]*traits
	types     map[string]bool
	reported  map[*tfplan.Change]Severity

	// Of what the plan's state has:
	keys     map[tfstate.Address]string
	accounts map[string]bool
}

func (c *planCheck) creations(accounted map[*tfplan.Change]bool) *creations {
	n := &creations{
		byAddress: map[tfstate.Address]*tfplan.Change{}, byName: map[objectName]*tfplan.Change{}, traits: map[*tfplan.Change]*traits{},
		types: map[string]bool{}, reported: map[*tfplan.Change]Severity{}, keys: map[tfstate.Address]string{}, accounts: map[string]bool{},
	}
	if c.known.Recorded == nil {
		return n
	}
	vanished := map[tfstate.Address]bool{} // The refresh found these gone, whatever a state says.
	for _, drift := range c.plan.Drift {
		vanished[drift.Address] = drift.Action == tfplan.Delete
	}
	for _, change := range c.changes(func(change *tfplan.Change) bool {
		return change.Action == tfplan.Create && !accounted[change] && !vanished[change.Address]
	}) {
		n.byAddress[change.Address], n.traits[change] = change, traitsOf(change.Address.Type, change.After, change.Unknown)
		n.types[change.Address.Type] = true
		for _, name := range possibleNames(change.Address.Type, change.After) {
			n.byName[name] = change
		}
	}
	for _, o := range managedIn(c.prior) {
		n.keys[o.Address] = diff.Key(o)
		if account, _ := accountOf(o); account != "" {
			n.accounts[account] = true
		}
	}
	return n
}

// accountOf reads an object's ARN. A global name is the same in every account.
func accountOf(o *tfstate.Object) (account string, global bool) {
	if parts := strings.SplitN(o.Attributes.Get("arn").Str, ":", 6); len(parts) == 6 {
		return parts[4], parts[2] == "s3" && parts[4] == ""
	}
	return "", false
}

// likeness is how a state compares with what a plan creates.
type likeness struct {
	alike  []*tfplan.Change // it has them at the same address, with the same values
	unlike int              // at the same address, with others
	named  []*tfplan.Change // it has them under the same name, in a place that may be another
	taken  []*tfplan.Change // and in the same place
}

func (n *creations) compare(state *tfstate.State) (l likeness) {
	for o := range state.ObjectsOf(func(h tfstate.Header) bool { return !h.Data && n.types[h.Type] }) {
		fits := func(change *tfplan.Change) bool {
			return change != nil && hasAll(traitsOf(o.Address.Type, o.Attributes, nil).values, n.traits[change].values)
		}
		account, global := accountOf(o)
		if account != "" && len(n.accounts) > 0 && !n.accounts[account] {
			continue
		}
		if twin := n.byAddress[o.Address]; fits(twin) {
			l.alike = append(l.alike, twin)
		} else if twin != nil {
			l.unlike++
		}
		for _, name := range namesOf(o) {
			switch change := n.byName[name]; {
			case change != nil && global, fits(change) && n.accounts[account]:
				l.taken = append(l.taken, change)
			case fits(change):
				l.named = append(l.named, change)
			}
		}
	}
	return l
}

// isOtherEnvironment reports whether a state mostly has other objects than the
// plan's at the addresses that they share.
func (n *creations) isOtherEnvironment(state *tfstate.State) bool {
	balance := 0
	for _, o := range managedIn(state) {
		if ours, theirs := n.keys[o.Address], diff.Key(o); ours != "" && ours == theirs {
			balance++
		} else if ours != "" && theirs != "" {
			balance--
		}
	}
	return balance < 0
}

// match returns the creations that a state manages, and how sure that is. Another
// environment of one configuration has the same addresses and many of the same
// values, so it takes a loss, a name, or else most of the state.
func (c *planCheck) match(n *creations, other RecordedState, own bool) ([]*tfplan.Change, Severity) {
	const tolerance = 10 // one object in so many may have been edited since
	l := n.compare(other.Content)
	all := slices.Concat(l.alike, l.named, l.taken)
	switch {
	case len(all) == 0:
		return nil, Info
	case other.Loss != nil && other.Loss.Rule == ResourcesLost, other.Loss == nil && own && !c.plan.Saved: // A destroy looks the same.
		return all, Medium
	case other.Loss != nil, own:
		return all, High
	case l.unlike*tolerance > len(l.alike) || n.isOtherEnvironment(other.Content):
		return l.taken, High
	}
	telling := slices.ContainsFunc(l.alike, func(change *tfplan.Change) bool { return n.traits[change].worded })
	whole := telling && 2*len(l.alike) >= other.Content.Managed && c.mayBeWorkspaceOf(other.State.Name)
	switch {
	case whole && l.unlike == 0 && c.prior.Managed == 0:
		return all, High
	case len(l.taken) > 0:
		return l.taken, High
	case whole:
		return all, Medium
	default:
		return l.named, Medium
	}
}

// mayBeWorkspaceOf is false for a state whose name shows another workspace than
// the plan's.
func (c *planCheck) mayBeWorkspaceOf(state string) bool {
	if workspace := c.plan.Workspace; workspace != "" && workspace != tfconfig.DefaultWorkspace {
		return strings.Contains(state, "/"+workspace+"/")
	}
	local := path.Dir(path.Dir(c.plan.Backend.LocalPath("any")))
	return !strings.Contains(state, "/"+local+"/") && !strings.Contains(state, "/"+c.plan.Backend.S3().WorkspacePrefix+"/")
}

func (c *planCheck) recreations(n *creations, other RecordedState, own bool) {
	again, severity := c.match(n, other, own)
	slices.SortFunc(again, func(a, b *tfplan.Change) int { return a.Address.Compare(b.Address) })
	// A state often has copies.
	again = slices.DeleteFunc(slices.Compact(again), func(change *tfplan.Change) bool { return n.reported[change] >= severity })
	if len(again) == 0 {
		return
	}
	for _, change := range again {
		n.reported[change] = severity
	}
	c.mask().AddState(other.Content)
	manages, fix := "already manages", "Import the objects instead, and have the other state forget them."
	switch {
	case other.Loss != nil:
		manages, fix = "managed before finding "+other.Loss.ID+" ("+string(other.Loss.Rule)+")", other.Loss.Fix
	case severity < High:
		manages = "seems to manage already"
	}
	if other.Loss == nil && c.prior.Managed == 0 {
		fix = "# Check the backend and the workspace. If they are right, bring the state here:\n" + command("restore", other.ID, "--to", ".")
	}
	f := c.report(PlanRecreates, severity, again, "The plan creates %s, which %s %s", c.series(again), other.State.Name, manages)
	f.Evidence.Other, f.Evidence.Origin, f.Fix = other.State.Name, other.ID, fix
}

// imports returns by their keys the objects that the plan imports, having reported
// those that it imports twice or that its own state keeps.
func (c *planCheck) imports(accounted map[*tfplan.Change]bool) map[string][]*tfplan.Change {
	imports, passing := map[string][]*tfplan.Change{}, map[tfstate.Address]bool{}
	for _, change := range c.changes(func(change *tfplan.Change) bool { return change.Importing || change.Action.Forgets() }) {
		passing[change.Address] = true
		for _, key := range existingObject(change) {
			if change.Importing && !accounted[change] {
				imports[key] = append(imports[key], change)
			}
		}
	}
	if len(imports) > 0 {
		c.importsOf(imports, slices.DeleteFunc(managedIn(c.prior), func(o *tfstate.Object) bool { return passing[o.Address] }), c.prior, "")
	}
	for _, again := range imports {
		if len(again) > 1 {
			c.reportImport(again[1:], again[0].Address, "")
		}
	}
	return imports
}

// importsOf reports the imports that are among a state's objects, and takes them
// off the list. The plan's own state has no name.
func (c *planCheck) importsOf(imports map[string][]*tfplan.Change, objects []*tfstate.Object, state *tfstate.State, name string) {
	masked := state == c.prior
	for i := 0; i < len(objects) && len(imports) > 0; i++ {
		key := diff.Key(objects[i])
		if again := imports[key]; len(again) > 0 {
			if !masked {
				c.mask().AddState(state)
				masked = true
			}
			c.reportImport(again, objects[i].Address, name)
			delete(imports, key)
		}
	}
}

func (c *planCheck) reportImport(changes []*tfplan.Change, holder tfstate.Address, state string) {
	address := c.show(holder.String())
	f := c.report(ImportDuplicates, Medium, changes, "The plan imports %s, which %s already manages as %s", c.series(changes), cmp.Or(state, "its state"), address)
	f.Evidence.Other, f.Fix = state, "Use a moved block instead of the import, or delete the import."
	if state != "" {
		f.Fix = "# After the apply, in the directory of the other state:\n" + shell(c.program(), "state", "rm", address)
	}
}
