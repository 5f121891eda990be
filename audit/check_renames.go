package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
)

// rename is a pairing, with what to say about it.
type rename struct {
	pairing

	rule     Rule
	severity Severity
	blocks   []diff.Move // that would keep the object
}

// renames reports the objects that the plan destroys only to make them again
// elsewhere. It returns the changes that it has accounted for.
func (c *planCheck) renames(reported map[*tfplan.Change]bool) map[*tfplan.Change]bool {
	strays, tainted := c.strays(), taintedIn(c.prior)
	p := &pairer{traits: map[*tfplan.Change]*traits{}}
	p.gone = c.changes(func(change *tfplan.Change) bool {
		removal, _ := c.removal(change)
		intended := removal.Destroy != nil && *removal.Destroy
		return change.Action == tfplan.Delete && !reported[change] && !tainted[change.Address] && !intended
	})
	p.come = c.changes(func(change *tfplan.Change) bool {
		return change.Action == tfplan.Create && change.Previous == "" || change.Importing
	})
	p.byHistory(&c.config.Moves, c.known.Declared)
	p.byContent()

	var settled []*rename
	doubtful := doubts(p)
	for _, pairing := range p.found {
		r := &rename{pairing: pairing, rule: RenameDestroys, severity: High}
		switch {
		case len(pairing.declared) > 0:
			r.rule = MovedBlockRemoved
		case slices.ContainsFunc(pairing.gone, func(change *tfplan.Change) bool { return strays[change] }):
			r.rule = MoveDestroys
		case doubtful(pairing):
			r.severity = Medium
		}
		if pairing.ambiguous() {
			c.reportAmbiguous(r)
		} else {
			settled = append(settled, r)
		}
		for _, change := range slices.Concat(pairing.gone, pairing.come) {
			reported[change] = true
		}
	}
	slices.SortFunc(settled, func(a, b *rename) int { return a.gone[0].Address.Compare(b.gone[0].Address) })
	c.chooseBlocks(settled)
	for _, group := range inOrder(settled, (*rename).subject) {
		c.reportRenames(group)
	}
	c.reportStrays(c.changes(func(change *tfplan.Change) bool { return strays[change] && !reported[change] }))
	return reported
}

// doubts returns a test for pairings that ordinary turnover explains as well: when
// one user leaves and another joins, their passwords have the same length.
func doubts(p *pairer) func(pairing) bool {
	// What goes together is a module's objects, or those under one for_each key.
	company := func(a tfstate.Address) [2]string {
		if strings.HasPrefix(string(a.Key), `["`) {
			return [2]string{a.Module, string(a.Key)}
		}
		return [2]string{a.Module}
	}
	balance := map[[2]string]int{}
	for _, change := range p.gone {
		balance[company(change.Address)]--
	}
	for _, pairing := range p.found {
		for _, change := range pairing.gone {
			balance[company(change.Address)]++
		}
	}
	return func(pairing pairing) bool {
		from, to := company(pairing.gone[0].Address), company(pairing.come[0].Address)
		if pairing.certain || from == to || from == [2]string{} {
			return false
		}
		rekeyed := strings.Contains(from[0]+from[1], `["`) && tfplan.WithoutKeys(pairing.gone[0].Address.Instance()) == tfplan.WithoutKeys(pairing.come[0].Address.Instance())
		return balance[from] <= 0 || rekeyed && balance[from] == 1 && !p.traitsOf(pairing.come[0]).worded
	}
}

// chooseBlocks gives each rename the widest block that Terraform will accept.
func (c *planCheck) chooseBlocks(renames []*rename) {
	var moves []diff.Change
	for _, r := range renames {
		gone, come := r.gone[0], r.come[0]
		switch r.rule {
		case MovedBlockRemoved:
			r.blocks = r.declared
		case MoveDestroys:
			r.blocks = []diff.Move{{From: gone.Previous, To: come.Address.Instance()}}
		default:
			r.blocks = []diff.Move{{From: gone.Address.Instance(), To: come.Address.Instance()}}
			moves = append(moves, diff.Change{Action: diff.Moved, Before: &tfstate.Object{Address: gone.Address}, After: &tfstate.Object{Address: come.Address}})
		}
	}
	if len(moves) == 0 {
		return
	}
	// A block may not move from what is still declared.
	inUse := map[string]bool{}
	for _, change := range c.plan.Changes {
		if change.Reason != tfplan.NoModule {
			for prefix := range tfplan.Prefixes(change.Address.Instance()) {
				inUse[prefix] = true
			}
		}
	}
	wide := map[string]diff.Move{}
	for _, move := range diff.Replay(c.prior, timeline.Nothing(), moves) {
		if !c.config.MayDeclare(move.From) || strings.HasSuffix(move.From, "]") && !inUse[move.From] {
			wide[move.From] = diff.Move{From: move.From, To: move.To}
		}
	}
	for _, r := range renames {
		for prefix := range tfplan.Prefixes(r.gone[0].Address.Instance()) {
			if move, ok := wide[prefix]; ok && r.rule == RenameDestroys {
				r.blocks[0] = move
			}
		}
	}
}

// subject is the same for the renames that make one finding.
func (r *rename) subject() string {
	return fmt.Sprint(r.rule, " ", tfplan.WithoutKeys(r.blocks[0].From))
}

func (c *planCheck) reportRenames(group []*rename) {
	var gone, come []*tfplan.Change
	var blocks []string
	severity, listed := Medium, map[diff.Move]bool{}
	for _, r := range group {
		gone, come, severity = append(gone, r.gone...), append(come, r.come...), max(severity, r.severity)
		for _, move := range r.blocks {
			if !listed[move] {
				blocks, listed[move] = append(blocks, c.block(move)), true
			}
		}
	}
	var message string
	switch first := group[0]; {
	case first.rule == MovedBlockRemoved:
		message = fmt.Sprintf("This state has yet to apply a move that the history shows and the configuration lacks, so the plan destroys %s and creates %s", c.series(gone), c.series(come))
	case first.rule == MoveDestroys:
		message = fmt.Sprintf("%s leads to an address that the configuration does not declare, so the plan destroys %s and creates %s", c.moveOf(gone[0]), c.series(gone), c.series(come))
	case come[0].Importing:
		message = fmt.Sprintf("The plan destroys %s, which it also imports as %s", c.series(gone), c.series(come))
	case first.certain:
		message = fmt.Sprintf("The plan destroys %s and creates %s under the same name", c.series(gone), c.series(come))
	case severity == High:
		message = fmt.Sprintf("The plan destroys %s and creates %s with the same values", c.series(gone), c.series(come))
	default:
		message = fmt.Sprintf("The plan destroys %s and creates %s with the same values, which may be a coincidence", c.series(gone), c.series(come))
	}
	c.report(group[0].rule, severity, gone, "%s", message).Fix = strings.Join(blocks, "\n")
}

// block returns a moved block to paste. Terraform refuses two with one end, so it
// names any that has to give way.
func (c *planCheck) block(move diff.Move) string {
	if !tfstate.IsAddress(move.From) || !tfstate.IsAddress(move.To) {
		return "# The plan has an invalid address, so there is no block to print.\n"
	}
	var note string
	sameFrom, _, _ := c.config.Moves.From(move.From)
	sameTo, _ := c.config.Moves.To(move.To)
	switch {
	case sameFrom.From == move.From:
		note = fmt.Sprintf("# In place of the block at %s:\n", tfstate.Quote(c.place(sameFrom.File, sameFrom.Line)))
	case sameTo.To == move.To:
		note = fmt.Sprintf("# In place of the block at %s, whose source is not in this state.\n", tfstate.Quote(c.place(sameTo.File, sameTo.Line))) +
			fmt.Sprintf("# If other states still need that block, keep it and use: to = %s\n", c.show(sameTo.From))
	}
	return note + diff.Move{From: c.show(move.From), To: c.show(move.To)}.Block()
}

func (c *planCheck) reportAmbiguous(r *rename) {
	f := c.report(r.rule, r.severity, r.gone, "The plan destroys %s and creates %s with the same values, and several pairings fit", c.series(r.gone), c.series(r.come))
	f.Fix = "Add a moved block for each object that is meant to stay; only you can tell which is which."
	f.Evidence.Addresses = append(f.Evidence.Addresses, c.addresses(r.come)...)
}
