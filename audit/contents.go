package audit

import (
	"slices"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// contents answers the questions that a snapshot's summary cannot. Most
// histories raise none, so nothing is read until a rule asks.
type contents struct {
	read     func(*snapshot.Snapshot) *tfstate.State // nil if it cannot be read
	opened   map[snapshot.ID]int                     // how many objects encrypted snapshots manage, where known
	overlaps map[[2]snapshot.Digest]*diff.Overlap
	recent   []recentState
	known    func() *secret.Mask // what has been secret in any version; may be nil
}

type recentState struct {
	*snapshot.Snapshot

	state *tfstate.State
}

const (
	recentStates = 16
	recentBytes  = 16 << 20 // beyond the two that are being compared
	// An envelope around a state with no resources is smaller than this.
	emptyEnvelope = 750
)

func newContents(read func(*snapshot.Snapshot) *tfstate.State) *contents {
	return &contents{read: read, opened: map[snapshot.ID]int{}, overlaps: map[[2]snapshot.Digest]*diff.Overlap{}}
}

// managed returns how many objects s manages, and whether that is known.
func (c *contents) managed(s *snapshot.Snapshot) (int, bool) {
	if s.Format == tfstate.Encrypted {
		n, known := c.opened[s.ID]
		return n, known
	}
	return s.Managed, s.Format.Clear()
}

// populated reports whether s is a whole state with resources in it.
func (c *contents) populated(s *snapshot.Snapshot) bool {
	if s == nil {
		return false
	}
	n, known := c.managed(s)
	return n > 0 || !known && s.Format == tfstate.Encrypted && s.Size > emptyEnvelope
}

func (c *contents) state(s *snapshot.Snapshot) *tfstate.State {
	if n, known := c.managed(s); !known {
		return nil
	} else if n == 0 {
		return timeline.Nothing()
	}
	entry := recentState{Snapshot: s}
	if i := slices.IndexFunc(c.recent, func(r recentState) bool { return r.ID == s.ID }); i >= 0 {
		entry = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else {
		entry.state = c.read(s)
	}
	c.recent = slices.Insert(c.recent, 0, entry)
	for i, size := 2, int64(0); i < len(c.recent); i++ {
		if size += c.recent[i].Size; size > recentBytes || i == recentStates {
			c.recent = slices.Delete(c.recent, i, len(c.recent))
		}
	}
	return entry.state
}

// overlap returns nil if either cannot be read.
func (c *contents) overlap(source, destination *snapshot.Snapshot) *diff.Overlap {
	if source.SHA256 == destination.SHA256 && c.populated(source) {
		n, _ := c.managed(source)
		return &diff.Overlap{Shared: max(n, 1)}
	}
	pair := [2]snapshot.Digest{source.SHA256, destination.SHA256}
	o, known := c.overlaps[pair]
	if !known {
		if from, to := c.state(source), c.state(destination); from != nil && to != nil {
			o = new(diff.OverlapOf(from, to))
		}
		c.overlaps[pair] = o
	}
	return o
}

// keeps reports whether later has every object that earlier had.
func (c *contents) keeps(earlier, later *snapshot.Snapshot) bool {
	had, _ := c.managed(earlier)
	if has, _ := c.managed(later); has < had {
		return false
	}
	o := c.overlap(earlier, later)
	return o != nil && len(o.Missing) == 0
}

// alike reports whether two snapshots have the same objects.
func (c *contents) alike(a, b *snapshot.Snapshot) bool { return c.keeps(a, b) && c.keeps(b, a) }

// differ reports whether two snapshots are known to record different resources.
func (c *contents) differ(a, b *snapshot.Snapshot) bool {
	if a.SHA256 == b.SHA256 {
		return false
	}
	from, to := c.state(a), c.state(b)
	return from != nil && to != nil &&
		slices.ContainsFunc(diff.Objects(from, to), func(change diff.Change) bool { return !change.Object().Address.Data })
}

// maxAddresses is how many a finding lists.
const maxAddresses = 20

// shown returns addresses from s as evidence: a key can be a secret.
func (c *contents) shown(s *snapshot.Snapshot, addresses []tfstate.Address) (list []string) {
	var viewer *diff.Viewer
	for _, address := range addresses[:min(len(addresses), maxAddresses)] {
		if viewer == nil {
			var opts diff.Options
			if c.known != nil {
				opts.Known = c.known()
			}
			viewer = diff.NewViewer(opts.Mask(c.state(s)))
		}
		list = append(list, viewer.Redact(address.String()))
	}
	return list
}
