package diff

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Report is a comparison of two states that is safe to show.
type Report struct {
	Changes   []Entry          `json:"changes"`
	Outputs   []Entry          `json:"outputs"`
	Providers []ProviderChange `json:"providers"`
	Counts    Counts           `json:"summary"`

	before, after tfstate.Summary
}

// Entry is a change to an object or an output.
type Entry struct {
	Action          Action      `json:"action"`
	Address         string      `json:"address"`
	PreviousAddress string      `json:"previous_address"`
	Attributes      []Attribute `json:"attributes"`
	Cause           Cause       `json:"cause,omitempty"`
	Planned         bool        `json:"cause_planned,omitempty"` // only a plan that fits the run shows the Cause
}

// ProviderChange is a provider's new address. Going from Terraform to OpenTofu
// changes that of every resource, so it is reported once.
type ProviderChange struct {
	Before    string `json:"before"`
	After     string `json:"after"`
	Resources int    `json:"resources"`
}

// Options says what a Report holds.
type Options struct {
	Targets []tfstate.Target // only these; by default everything
	Brief   bool             // no attributes
	Reveal  bool             // secrets too
	Known   *secret.Mask     // secrets from elsewhere, to which the states' own are added; may be nil

	// With a Limit, only that many changes are listed, after Skip. All are counted.
	Skip, Limit int
}

// Empty reports whether the states mean the same.
func (r *Report) Empty() bool { return len(r.Changes)+len(r.Outputs)+len(r.Providers) == 0 }

// Mask returns a Mask that knows the secrets of the states, or nil with Reveal.
func (o Options) Mask(states ...*tfstate.State) *secret.Mask {
	if o.Reveal {
		return nil
	}
	mask := cmp.Or(o.Known, new(secret.Mask))
	for _, s := range states {
		mask.AddState(s)
	}
	return mask
}

// touches reports whether the Targets may contain instances of a resource.
func (o Options) touches(resource tfstate.ResourceAddress) bool {
	return len(o.Targets) == 0 || slices.ContainsFunc(o.Targets, func(t tfstate.Target) bool { return t.Touches(resource) })
}

// Compare returns what differs between two states.
func Compare(before, after *tfstate.State, opts Options) *Report {
	mask := sync.OnceValue(func() *secret.Mask { return opts.Mask(before, after) })
	go mask()
	find := candidates // Listing the attributes will show which are real.
	if opts.Brief || opts.Limit > 0 {
		find = ObjectsOf
	}
	changes := slices.DeleteFunc(find(before, after, opts.touches), func(c Change) bool { return !c.Within(opts.Targets...) })
	report := &Report{before: before.Summary, after: after.Summary}
	if opts.Limit > 0 {
		from := min(opts.Skip, len(changes))
		to := min(from+opts.Limit, len(changes))
		report.Counts, changes = Count(slices.Concat(changes[:from], changes[to:])), changes[from:to]
	}
	report.Changes = make([]Entry, len(changes))

	var describing sync.WaitGroup
	workers := min(runtime.GOMAXPROCS(0), 1+len(changes)/32)
	for w := range workers {
		describing.Go(func() {
			viewer := NewViewer(mask())
			for i := w; i < len(changes); i += workers {
				report.Changes[i] = viewer.Entry(changes[i], opts.Brief)
			}
		})
	}
	describing.Wait()
	report.Changes = slices.DeleteFunc(report.Changes, func(e Entry) bool { return !opts.Brief && e.Action == Changed && len(e.Attributes) == 0 })
	for _, e := range report.Changes {
		report.Counts.add(e.Action)
	}
	viewer := NewViewer(mask())
	report.Outputs, report.Providers = viewer.outputs(before, after, opts), viewer.providers(before, after, opts)
	return report
}

// Entry describes a change; with brief, without its attributes.
func (v *Viewer) Entry(c Change, brief bool) Entry {
	e := Entry{Action: c.Action, Address: v.Redact(c.Object().Address.String()), Attributes: []Attribute{}}
	if c.Action == Moved {
		e.PreviousAddress = v.Redact(c.Before.Address.String())
	}
	if !brief {
		if attributes := v.Attributes(c.Before, c.After); attributes != nil {
			e.Attributes = attributes
		}
	}
	return e
}

// OutputPrefix makes an output's name into an address.
const OutputPrefix = "output."

func (v *Viewer) outputs(before, after *tfstate.State, opts Options) []Entry {
	entries := []Entry{}
	old, next := before.Outputs().Map(), after.Outputs().Map()
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		b, a := old[name], next[name]
		if b.Raw == a.Raw || len(opts.Targets) > 0 && !slices.Contains(opts.Targets, tfstate.Target(OutputPrefix+name)) {
			continue
		}
		e := Entry{Action: Changed, Address: v.Redact(OutputPrefix + name), Attributes: append([]Attribute{}, v.Output(name, b, a)...)}
		switch {
		case !b.Exists():
			e.Action = Added
		case !a.Exists():
			e.Action = Removed
		case len(e.Attributes) == 0:
			continue
		}
		if opts.Brief {
			e.Attributes = e.Attributes[:0]
		}
		entries = append(entries, e)
	}
	return entries
}

func (v *Viewer) providers(before, after *tfstate.State, opts Options) []ProviderChange {
	gone, come := tfstate.Unshared(before, after)
	old := make(map[tfstate.ResourceAddress]string, len(gone))
	for _, r := range gone {
		old[r.Header().ResourceAddress] = r.Header().Provider
	}
	counts := map[[2]string]int{}
	for _, r := range come {
		h := r.Header()
		if was := old[h.ResourceAddress]; was != "" && was != h.Provider && opts.touches(h.ResourceAddress) {
			counts[[2]string{was, h.Provider}]++
		}
	}
	list := []ProviderChange{}
	for providers, n := range counts {
		list = append(list, ProviderChange{v.Redact(providers[0]), v.Redact(providers[1]), n})
	}
	slices.SortFunc(list, func(a, b ProviderChange) int {
		return cmp.Or(strings.Compare(a.Before, b.Before), strings.Compare(a.After, b.After))
	})
	return list
}
