package audit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfplan"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// The rules on a plan. docs/check.md describes them.
const (
	RenameDestroys    Rule = "rename-destroys"
	MovedBlockRemoved Rule = "moved-block-removed"
	MoveDestroys      Rule = "move-destroys"
	PlanStale         Rule = "plan-stale"
	PlanRecreates     Rule = "plan-recreates"
	RemovedDestroys   Rule = "removed-destroys"
	ImportDuplicates  Rule = "import-duplicates"
)

// Review is what Check says about a plan. It holds no secret.
type Review struct {
	Findings []Finding   `json:"findings"`
	Moves    []diff.Move `json:"moves"`
	Imports  []string    `json:"imports"` // addresses only: an import's id can be a password
	Forgets  []string    `json:"forgets"`
	Counts   PlanCounts  `json:"summary"`
}

// PlanCounts counts as Terraform does: a replacement both adds and destroys.
type PlanCounts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
}

// Check looks for the accidents in a plan, which findings call name. It fails
// for a plan of which it cannot see the whole.
func Check(name string, plan *tfplan.Plan, known Known) (*Review, error) {
	if plan.Errored {
		return nil, errors.New("planning failed, so it may lack changes; fix the error and plan again")
	}
	config, err := plan.Config()
	if err != nil {
		return nil, fmt.Errorf("its copy of %w", err)
	}
	c := &planCheck{name: name, plan: plan, known: known, config: config, findings: []Finding{}, raised: map[string]int{}}
	c.prior = cmp.Or(plan.Prior, timeline.Nothing())
	c.mask = sync.OnceValue(c.secrets)

	c.removals()
	c.duplicates(c.renames(c.failedMoves()), c.staleness())
	Sort(c.findings)
	return c.review(), nil
}

// planCheck is one call of Check.
type planCheck struct {
	name   string
	plan   *tfplan.Plan
	prior  *tfstate.State
	config *tfplan.Config
	known  Known
	mask   func() *secret.Mask

	findings []Finding
	raised   map[string]int // how often each id
}

func (c *planCheck) secrets() *secret.Mask {
	mask := diff.Options{}.Mask(c.prior, cmp.Or(c.plan.Unrefreshed, c.prior))
	mask.Add(secret.InValue("backend", c.plan.Backend.Settings))
	addValue := func(name string, value gjson.Result, sensitive bool) {
		mask.Add(secret.InOutput(name, gjson.Parse(fmt.Sprintf(`{"sensitive":%t,"value":%s}`, sensitive, cmp.Or(value.Raw, "null")))))
	}
	sensitive := c.plan.SensitiveVariables()
	for name, value := range c.plan.Variables {
		addValue(name, value, sensitive[name])
	}
	for _, output := range c.plan.Outputs {
		addValue(output.Name, output.After, output.Sensitive)
	}
	for _, change := range c.plan.Changes {
		before, after := change.Objects()
		if before != nil && change.Action != tfplan.NoOp {
			mask.Add(secret.InObject(before))
		}
		if after != nil {
			mask.Add(secret.InObject(after))
		}
	}
	return mask
}

// show makes text from the plan fit to print. A for_each key can be a secret.
func (c *planCheck) show(text string) string { return c.mask().Redact(text) }

// listedAddresses bounds a finding's evidence.
const listedAddresses = 100

func (c *planCheck) addresses(changes []*tfplan.Change) (list []string) {
	for _, change := range changes[:min(len(changes), listedAddresses)] {
		list = append(list, c.show(change.Address.String()))
	}
	return list
}

// series lists changes in a sentence.
func (c *planCheck) series(changes []*tfplan.Change) string {
	return few(c.addresses(changes), len(changes))
}

// report adds a finding on some changes, and returns it to be completed at once.
func (c *planCheck) report(rule Rule, severity Severity, changes []*tfplan.Change, format string, args ...any) *Finding {
	addresses := c.addresses(changes)
	// Addresses that differ only in a secret look alike, and still need two ids.
	subject := fmt.Sprint(rule, addresses)
	c.raised[subject]++
	f := newFinding(rule, severity, c.name, addresses, c.raised[subject])
	f.At, f.Evidence.Addresses, f.Message = c.plan.Created, addresses, fmt.Sprintf(format, args...)+"."
	c.findings = append(c.findings, f)
	return &c.findings[len(c.findings)-1]
}

// changes returns those to the current objects of managed resources that pass a test.
func (c *planCheck) changes(test func(*tfplan.Change) bool) (list []*tfplan.Change) {
	for i := range c.plan.Changes {
		if change := &c.plan.Changes[i]; !change.Address.Data && change.Address.Deposed == "" && test(change) {
			list = append(list, change)
		}
	}
	return list
}

func (c *planCheck) review() *Review {
	r := &Review{Findings: c.findings, Moves: []diff.Move{}, Imports: []string{}, Forgets: []string{}}
	for _, change := range c.plan.Changes {
		if change.Address.Data {
			continue
		}
		if change.Previous != "" && change.Address.Deposed == "" {
			r.Moves = append(r.Moves, diff.Move{From: c.show(change.Previous), To: c.show(change.Address.String())})
		}
		if change.Importing {
			r.Imports = append(r.Imports, c.show(change.Address.String()))
		}
		if change.Action.Forgets() {
			r.Forgets = append(r.Forgets, c.show(change.Address.String()))
		}
		if change.Action.Creates() {
			r.Counts.Add++
		}
		if change.Action.Deletes() {
			r.Counts.Destroy++
		}
		if change.Action == tfplan.Update {
			r.Counts.Change++
		}
	}
	return r
}

// ownState returns the zero value if the plan's state is not recorded.
func (c *planCheck) ownState() (state snapshot.State) {
	if c.known.Latest != nil {
		state = c.known.Latest.State
	}
	return state
}

// program returns the command that probably made the plan.
func (c *planCheck) program() string {
	for _, change := range c.plan.Changes {
		if strings.Contains(change.Provider, "registry.opentofu.org") {
			return "tofu"
		}
	}
	return c.prior.Program()
}

// inOrder groups items by a key, in the order in which the keys first occur.
func inOrder[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	position := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := position[k]; !seen {
			position[k], groups = len(groups), append(groups, nil)
		}
		groups[position[k]] = append(groups[position[k]], item)
	}
	return groups
}
