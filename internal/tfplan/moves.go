package tfplan

import (
	"iter"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// Move is a moved block.
type Move struct {
	tfconfig.Moved

	File string
}

// Moves finds the moved block that applies to an address. The zero value has none.
type Moves struct{ byFrom, byTo map[moveEnd]Move }

// moveEnd is an address as a block spells it, within a module that has no keys.
type moveEnd struct{ module, address string }

func (m *Moves) add(module string, block Move) {
	if m.byFrom == nil {
		m.byFrom, m.byTo = map[moveEnd]Move{}, map[moveEnd]Move{}
	}
	m.byFrom[moveEnd{module, block.From}], m.byTo[moveEnd{module, block.To}] = block, block
}

// From returns the block that moves an address away, with full addresses, and
// where it puts that one.
func (m *Moves) From(address string) (block Move, destination string, ok bool) {
	block, rest, ok := findMove(m.byFrom, address)
	return block, block.To + rest, ok
}

// To returns the block that moves something to an address, with full addresses.
func (m *Moves) To(address string) (block Move, ok bool) {
	block, _, ok = findMove(m.byTo, address)
	return block, ok
}

func findMove(blocks map[moveEnd]Move, address string) (block Move, rest string, ok bool) {
	if len(blocks) == 0 {
		return block, "", false
	}
	for r := range Readings(address) {
		if block, ok = blocks[moveEnd{WithoutKeys(r.Module), r.Named}]; ok {
			if block.Moved, ok = r.Resolve(block.Moved); ok {
				return block, r.Rest, true
			}
		}
	}
	return Move{}, "", false
}

// Reading is one way in which a block may name an address, which is its three
// parts in order.
type Reading struct {
	Module string // the module instance that has the block, with a final dot
	Named  string // what the block spells
	Rest   string // what lies within that
}

// Readings yields them for each module that an address lies in, from the root.
func Readings(address string) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		for start := 0; ; {
			relative := address[start:]
			for prefix := range Prefixes(relative) {
				if !yield(Reading{address[:start], prefix, relative[len(prefix):]}) {
					return
				}
			}
			step := moduleStep.FindString(relative)
			if step == "" {
				return
			}
			start += len(step)
		}
	}
}

// Resolve gives full addresses to a block that spells r.Named, and reports
// whether it covers r.Rest. A key at either end makes it one for a single instance.
func (r Reading) Resolve(block tfconfig.Moved) (tfconfig.Moved, bool) {
	single := strings.HasSuffix(block.From, "]") || strings.HasSuffix(block.To, "]")
	block.From, block.To = r.Module+block.From, r.Module+block.To
	return block, !single || !strings.HasPrefix(r.Rest, "[")
}
