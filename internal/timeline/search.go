package timeline

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Match is a stretch of a state's history in which one address held the text.
type Match struct {
	Address    string
	Attributes []diff.Attribute // those that held it last; none if the address did

	First, Last *snapshot.Snapshot

	// End is the snapshot in which it no longer did, or nil if it still does. Fate
	// says why, and MovedTo where.
	End     *snapshot.Snapshot
	Fate    diff.Action
	MovedTo string
}

// Search finds text in the addresses, values and outputs of every version of
// the given states. It looks only at what may be shown, so it cannot be used to
// guess at a secret.
func (t *Timeline) Search(ctx context.Context, states []snapshot.State, text string) ([]Match, error) {
	s := &search{Timeline: t, text: text, clues: cluesTo(text)}
	states, err := t.archive.Sift(ctx, states, func(held []byte) bool { return s.hasClues(sieve(held).mayHold) })
	if err != nil {
		return nil, err
	}
	sightings := make([][]sighting, len(states))
	latest := make([]*snapshot.Snapshot, len(states))
	sighted := make([]*snapshot.History, len(states))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, state := range states {
		group.Go(func() error {
			h, err := s.archive.History(ctx, state)
			if err == nil {
				var last version
				sightings[i], last = eachStep(ctx, t, h.Snapshots, s.sight)
				latest[i] = last.Snapshot
			}
			if len(sightings[i]) > 0 {
				sighted[i] = h
			}
			return cmp.Or(err, ctx.Err())
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := s.learn(ctx, &s.mask, sighted...); err != nil {
		return nil, err
	}
	s.viewer = diff.NewViewer(&s.mask)
	var matches []Match
	for i := range states {
		matches = append(matches, s.matches(sightings[i], latest[i])...)
	}
	return matches, nil
}

type search struct {
	*Timeline

	text  string
	clues []string // see cluesTo

	maskMu sync.Mutex
	mask   secret.Mask
	viewer *diff.Viewer
}

// cluesTo returns the parts of text that no JSON encoder would escape. Before
// each comes its tail from its rarest byte on, which is far quicker to look for.
func cluesTo(text string) (clues []string) {
	const (
		rareFirst = "+wk.yv98765432bh10g-fu:pmdlc_isrnoate " // in states; any other is rarer
		minTail   = 4
	)
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\/<>&'`, r) }) {
		rarest := 0
		for i := 1; i+minTail <= len(run); i++ {
			if strings.IndexByte(rareFirst, run[i]) < strings.IndexByte(rareFirst, run[rarest]) {
				rarest = i
			}
		}
		clues = append(clues, run[rarest:], run)
	}
	return slices.Compact(clues)
}

// hasClues reports whether something has them all. The longest alone can be a
// prefix that thousands of ARNs share.
func (s *search) hasClues(has func(clue string) bool) bool {
	return !slices.ContainsFunc(s.clues, func(clue string) bool { return !has(clue) })
}

func (s *search) mayBeIn(json string) bool {
	return s.hasClues(func(clue string) bool { return strings.Contains(json, clue) })
}

// sighting is a version in which something that may hold the text came or went.
type sighting struct {
	previous, snapshot *snapshot.Snapshot
	gone, come         []holder
	fates              map[string]fate // of what is gone, by address
}

type fate struct {
	action diff.Action
	to     string // if it moved
}

// left returns the resources in which some address may have ceased to hold the text.
func (s sighting) left() map[tfstate.ResourceAddress]bool {
	still, left := make(map[string]bool, len(s.come)), map[tfstate.ResourceAddress]bool{}
	for _, h := range s.come {
		still[h.address] = true
	}
	for _, h := range s.gone {
		if h.object != nil && !still[h.address] {
			left[h.object.Address.ResourceAddress] = true
		}
	}
	return left
}

// holder is an object or an output.
type holder struct {
	address string
	object  *tfstate.Object
	output  gjson.Result
}

func (s *search) sight(before, after version) (sighting, bool) {
	gone, come := tfstate.Unshared(before.state, after.state)
	seen := sighting{previous: before.Snapshot, snapshot: after.Snapshot, gone: s.candidates(gone), come: s.candidates(come)}
	if old, next := before.state.Outputs(), after.state.Outputs(); old.Raw != next.Raw {
		seen.gone, seen.come = append(seen.gone, s.outputs(old)...), append(seen.come, s.outputs(next)...)
	}
	if len(seen.gone)+len(seen.come) == 0 {
		return seen, false
	}
	if left := seen.left(); len(left) > 0 {
		seen.fates = map[string]fate{}
		for _, c := range diff.ObjectsOf(before.state, after.state, func(r tfstate.ResourceAddress) bool { return left[r] }) {
			if c.Before != nil {
				seen.fates[c.Before.Address.String()] = fate{c.Action, c.Object().Address.String()}
			}
		}
	}
	if after.Format == tfstate.Encrypted { // A vault does not have large secrets whole.
		s.maskMu.Lock()
		defer s.maskMu.Unlock()
		s.mask.AddState(after.state)
	}
	return seen, true
}

func (s *search) candidates(resources []tfstate.Resource) (list []holder) {
	// Text that reaches into an instance's key starts within the resource's address.
	start, _, _ := strings.Cut(s.text, "[")
	for _, r := range resources {
		address := r.Header().String()
		named := strings.Contains(address, start) || strings.Contains(s.text, "]") && !strings.Contains(s.text, "[")
		for _, p := range r.Instances {
			if named || s.mayBeIn(p.Text()) {
				o := r.Object(p).Copy()
				list = append(list, holder{address: o.Address.String(), object: o})
			}
		}
	}
	return list
}

func (s *search) outputs(outputs gjson.Result) (list []holder) {
	for name, output := range outputs.ForEach {
		if address := diff.OutputPrefix + name.Str; strings.Contains(address, s.text) || s.mayBeIn(output.Raw) {
			list = append(list, holder{address: address, output: gjson.Parse(strings.Clone(output.Raw))})
		}
	}
	return list
}

func (s *search) matches(sightings []sighting, latest *snapshot.Snapshot) []Match {
	var matches []Match
	open := map[string]int{} // address to index in matches
	for _, seen := range sightings {
		holding := map[string]bool{}
		for _, h := range seen.come {
			attributes, ok := s.holds(h)
			if !ok {
				continue
			}
			if _, continues := open[h.address]; !continues {
				open[h.address] = len(matches)
				matches = append(matches, Match{Address: s.viewer.Redact(h.address), First: seen.snapshot, Last: latest})
			}
			holding[h.address], matches[open[h.address]].Attributes = true, attributes
		}
		for _, h := range seen.gone {
			if i, wasOpen := open[h.address]; wasOpen && !holding[h.address] {
				delete(open, h.address)
				m, fate := &matches[i], seen.fates[h.address]
				if m.Last, m.End, m.Fate = seen.previous, seen.snapshot, cmp.Or(fate.action, diff.Changed); m.Fate == diff.Moved {
					m.MovedTo = s.viewer.Redact(fate.to)
				}
			}
		}
	}
	return matches
}

// holds reports whether the text is in h's address, or else in which of its values.
func (s *search) holds(h holder) ([]diff.Attribute, bool) {
	if strings.Contains(h.address, s.text) && strings.Contains(s.viewer.Redact(h.address), s.text) {
		return nil, true
	}
	attributes := slices.DeleteFunc(s.values(h), func(a diff.Attribute) bool { return a.Sensitive || !strings.Contains(a.After.Plain(), s.text) })
	return attributes, len(attributes) > 0
}

func (s *search) values(h holder) []diff.Attribute {
	if h.object == nil {
		return s.viewer.Output(strings.TrimPrefix(h.address, diff.OutputPrefix), gjson.Result{}, h.output)
	} else if s.mayBeIn(h.object.Piece.Text()) {
		return s.viewer.Attributes(nil, h.object)
	}
	return nil
}
