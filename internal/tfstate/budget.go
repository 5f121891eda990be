package tfstate

import (
	"math"

	"github.com/tidwall/gjson"
)

// budget is the memory that working with a file may take. Everything that reads
// a state spends about partCost on each resource and instance, and spells out
// each instance's address. So a few megabytes of "{}," or one long name over many
// instances would take gigabytes.
type budget int64

const (
	partCost  = 1 << 10
	unlimited = budget(math.MaxInt64)

	overBudget = "it is over a limit on instances, on their values or on the length of their addresses; see docs/limits.md"
)

func budgetFor(size int64) budget { return budget(128<<20 + 16*size) }

// spend pays for a part whose address repeats so many bytes, and reports
// whether there was enough.
func (b *budget) spend(repeated int) bool {
	*b -= partCost + budget(repeated)
	return *b >= 0
}

// coversModules reports whether b is enough for the modules of formats 1 to 3.
func (b *budget) coversModules(modules gjson.Result) bool {
	for _, module := range modules.ForEach {
		path := len(module.Get("path").Raw)
		if !b.spend(path) {
			return false
		}
		for key, resource := range module.Get("resources").ForEach {
			address := path + len(key.Raw)
			if !b.spend(address) {
				return false
			}
			for range resource.Get("deposed").ForEach {
				if !b.spend(address) {
					return false
				}
			}
		}
	}
	return true
}
