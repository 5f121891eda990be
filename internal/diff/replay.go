package diff

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Move is one entry that replays moves in another environment.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`

	acrossTypes bool
}

// Replay returns the fewest entries that repeat the moves among changes: one for
// a module or a resource that moved as a whole.
func Replay(before, after *tfstate.State, changes []Change) []Move {
	var moves [][2]route
	occupied, remaining := census(before), census(after)
	surviving := maps.Clone(occupied)
	together := map[[2]string]int{}
	for _, c := range changes {
		switch {
		case c.Before == nil || !movable(c.Before.Address):
		case c.Action == Removed: // It is no obstacle to moving its module.
			for _, prefix := range routeOf(c.Before.Address).prefixes() {
				surviving[prefix]--
			}
		case c.Action == Moved:
			from, to := routeOf(c.Before.Address), routeOf(c.After.Address)
			moves = append(moves, [2]route{from, to})
			for _, cut := range cuts(from, to) {
				together[[2]string{cut[0].id(), cut[1].id()}]++
			}
		}
	}
	var entries []Move
	listed := map[Move]bool{}
	for _, move := range moves {
		from, to := move[0], move[1]
		for _, cut := range cuts(from, to) {
			p, q := cut[0].id(), cut[1].id()
			if together[[2]string{p, q}] == surviving[p] && occupied[q] == 0 && remaining[p] == 0 {
				from, to = cut[0], cut[1]
				break
			}
		}
		entry := Move{strings.Join(from, ""), strings.Join(to, ""), move[0].resourceType() != move[1].resourceType()}
		if !listed[entry] {
			entries, listed[entry] = append(entries, entry), true
		}
	}
	return entries
}

func movable(a tfstate.Address) bool { return !a.Data && a.Deposed == "" }

// route is an address in parts that alternate between a name and a key, which
// may be empty: module.a, [0], .aws_vpc.main, "".
type route []string

const keyPattern = `\[(?:\d+|"(?:[^"\\]|\\.)*")\]`

var (
	moduleStep = regexp.MustCompile(`(\.?module\.[^.\[]+)(` + keyPattern + `)?`)
	finalKey   = regexp.MustCompile(keyPattern + `$`)
)

func routeOf(a tfstate.Address) (r route) {
	for _, step := range moduleStep.FindAllStringSubmatch(a.Module, -1) {
		r = append(r, step[1], step[2])
	}
	name := a.Type + "." + a.Name
	if len(r) > 0 {
		name = "." + name
	}
	return append(r, name, string(a.Key))
}

func (r route) id() string { return strings.Join(r, "\x00") }

func (r route) prefixes() (ids []string) {
	for n := range r {
		ids = append(ids, r[:n+1].id())
	}
	return ids
}

func (r route) resourceType() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(r[len(r)-2], "."), ".")
	return name
}

// census counts the movable objects below each prefix.
func census(s *tfstate.State) map[string]int {
	counts := map[string]int{}
	for o := range s.Objects() {
		if movable(o.Address) {
			for _, prefix := range routeOf(o.Address).prefixes() {
				counts[prefix]++
			}
		}
	}
	return counts
}

// cuts returns the pairs of prefixes whose move would include this one, widest first.
func cuts(from, to route) (list [][2]route) {
	for len(from) > 1 && len(to) > 1 && strings.TrimPrefix(from[len(from)-1], ".") == strings.TrimPrefix(to[len(to)-1], ".") {
		from, to = from[:len(from)-1], to[:len(to)-1]
		// With no key on either side, the text would mean all instances, not one.
		if len(from)%2 == 1 || from[len(from)-1]+to[len(to)-1] != "" {
			list = append(list, [2]route{from, to})
		}
	}
	slices.Reverse(list)
	return list
}

// check refuses what would be more than an address once pasted.
func (m Move) check() error {
	for _, address := range []string{m.From, m.To} {
		if !tfstate.IsAddress(address) {
			return fmt.Errorf("the state holds an invalid address, %q", address)
		}
	}
	return nil
}

// Block returns the move as a moved block.
func (m Move) Block() string {
	return fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}\n", m.From, m.To)
}

// MovedBlocks returns moves as configuration.
func MovedBlocks(moves []Move) (string, error) {
	sources := map[string]bool{}
	for _, m := range moves {
		sources[m.From] = true
	}
	blocks := make([]string, len(moves))
	for i, m := range moves {
		if sources[m.To] {
			return "", errors.New("an object moved to an address that another left, which Terraform would read as one chain of moves; use --state-mv")
		}
		if err := m.check(); err != nil {
			return "", err
		}
		blocks[i] = m.Block()
	}
	return strings.Join(blocks, "\n"), nil
}

// StateMv returns moves as shell commands, in an order in which each
// destination is free. program is terraform or tofu.
func StateMv(program string, moves []Move) (string, error) {
	var script strings.Builder
	emit := func(from, to string) {
		script.WriteString(shellescape.QuoteCommand([]string{program, "state", "mv", from, to}) + "\n")
	}
	leaving := map[string]Move{}
	for _, m := range moves {
		if err := m.check(); err != nil {
			return "", err
		}
		if m.acrossTypes {
			return "", errors.New("an object changed its type, which `state mv` cannot do; use --moved-blocks")
		}
		leaving[m.From] = m
	}
	for _, first := range moves {
		var chain []Move
		for m, ok := leaving[first.From]; ok; m, ok = leaving[m.To] {
			chain = append(chain, m)
			delete(leaving, m.From)
		}
		if n := len(chain); n > 1 && chain[n-1].To == first.From { // a ring: one has to step aside
			aside := finalKey.ReplaceAllString(first.From, "") + "_moving"
			emit(first.From, aside)
			chain[0].From = aside
		}
		for _, m := range slices.Backward(chain) {
			emit(m.From, m.To)
		}
	}
	return script.String(), nil
}
