package audit

import (
	"fmt"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/tfplan"
)

// This file has the rules on moved and removed blocks that destroy.

// isOrphan reports whether an object is destroyed because nothing declares it.
// `plan -destroy` gives no reason.
func isOrphan(change *tfplan.Change) bool {
	return change.Action == tfplan.Delete && change.Reason != ""
}

func (c *planCheck) place(file string, line int) string {
	return fmt.Sprintf("%s:%d", c.show(file), line)
}

func (c *planCheck) removal(change *tfplan.Change) (tfplan.Removal, bool) {
	return c.config.Removal(change.Address.Instance())
}

func (c *planCheck) removals() {
	blockOf := func(change *tfplan.Change) tfplan.Removal { block, _ := c.removal(change); return block }
	removed := c.changes(func(change *tfplan.Change) bool {
		block := blockOf(change)
		return isOrphan(change) && block.From != "" && (block.Destroy == nil || *block.Destroy)
	})
	for _, group := range inOrder(removed, blockOf) {
		block := blockOf(group[0])
		f := c.report(RemovedDestroys, Medium, group, "The removed block at %s does not say destroy = false, so the plan destroys %s",
			c.place(block.File, block.Line), c.series(group))
		f.Fix = "# To keep the real objects, put this in the removed block:\nlifecycle {\n  destroy = false\n}\n"
	}
}

// failedMoves reports the moves that an occupied address stops. It returns the
// objects that they leave to be destroyed.
func (c *planCheck) failedMoves() map[*tfplan.Change]bool {
	blockOf := func(change *tfplan.Change) tfplan.Move {
		block, _, _ := c.config.Moves.From(change.Address.Instance())
		return block
	}
	occupied := sync.OnceValue(func() map[string]bool {
		prefixes := map[string]bool{}
		for _, o := range managedIn(c.prior) {
			for prefix := range tfplan.Prefixes(o.Address.Instance()) {
				prefixes[prefix] = true
			}
		}
		return prefixes
	})
	stuck := c.changes(func(change *tfplan.Change) bool {
		return isOrphan(change) && blockOf(change).From != "" && occupied()[blockOf(change).To]
	})
	reported := map[*tfplan.Change]bool{}
	for _, group := range inOrder(stuck, blockOf) {
		block := blockOf(group[0])
		f := c.report(MoveDestroys, High, group, "The moved block at %s has no effect, because the state already has %s, so the plan destroys %s",
			c.place(block.File, block.Line), c.show(block.To), c.series(group))
		f.Fix = "# Move it to a free address, or have the state forget what is in its way:\n" + shell(c.program(), "state", "rm", c.show(block.To))
		for _, change := range group {
			reported[change] = true
		}
	}
	return reported
}

// strays returns the objects that a block moves to an address that nothing declares.
func (c *planCheck) strays() map[*tfplan.Change]bool {
	arrived := map[[2]string]bool{}
	for _, change := range c.changes(func(change *tfplan.Change) bool { return change.Previous != "" && change.Action != tfplan.Delete }) {
		arrived[movedPart(change)] = true
	}
	strays := map[*tfplan.Change]bool{}
	for _, change := range c.changes(isOrphan) {
		_, removed := c.removal(change)
		// Where others arrive, a module or resource moved as a whole and also shrank.
		if change.Previous != "" && !removed && !arrived[movedPart(change)] && !isImplied(change.Previous, change.Address.Instance()) {
			strays[change] = true
		}
	}
	return strays
}

// movedPart returns a move's addresses without the end that they have in common.
func movedPart(change *tfplan.Change) [2]string {
	from, to := change.Previous, change.Address.Instance()
	for from != "" && to != "" && from[len(from)-1] == to[len(to)-1] {
		from, to = from[:len(from)-1], to[:len(to)-1]
	}
	return [2]string{from, to}
}

// isImplied reports whether Terraform made a move by itself, as it does when
// `count = 0` turns a resource off.
func isImplied(from, to string) bool { return to == from+"[0]" || from == to+"[0]" }

// reportStrays is for those whose right address we cannot tell.
func (c *planCheck) reportStrays(strays []*tfplan.Change) {
	for _, group := range inOrder(strays, movedPart) {
		f := c.report(MoveDestroys, High, group, "%s leads to an address that the configuration does not declare, so the plan destroys %s",
			c.moveOf(group[0]), c.series(group))
		f.Fix = "Correct the block's `to`, or declare its target. To destroy the objects on purpose, delete the block."
	}
}

// moveOf names the block that moved an object, to begin a sentence.
func (c *planCheck) moveOf(change *tfplan.Change) string {
	if block, ok := c.config.Moves.To(change.Address.Instance()); ok {
		return "The moved block at " + c.place(block.File, block.Line)
	}
	return "The moved block for " + c.show(change.Previous)
}
