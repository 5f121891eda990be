package audit

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Story is everywhere that one secret has appeared.
type Story struct {
	ID        string     `json:"id"` // its keyed fingerprint
	Kind      string     `json:"kind"`
	First     time.Time  `json:"first_seen"`
	Last      time.Time  `json:"last_seen,omitzero"` // zero while it is present anywhere
	Sightings []Sighting `json:"sightings"`
	Accepted  bool       `json:"accepted,omitempty"` // every finding about it is; set by a report
}

// Sighting is a time for which a secret stood in one place.
type Sighting struct {
	Location string    `json:"location"`
	Store    string    `json:"store,omitempty"`
	Place    string    `json:"place"`
	Line     int       `json:"line,omitempty"`
	InState  bool      `json:"in_state"`           // where secrets are expected, as opposed to a leak
	Unmarked bool      `json:"unmarked,omitempty"` // Terraform prints it there
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until,omitzero"`
	Fate     Fate      `json:"fate"`
	// OldVersions counts the bucket's old versions that still hold it. VersionIDs
	// names the newest of them.
	OldVersions int      `json:"old_versions,omitempty"`
	VersionIDs  []string `json:"version_ids,omitempty"`
}

const maxVersionIDs = 10

// Outcome says what became of the secret there.
func (s Sighting) Outcome() string {
	text := string(s.Fate)
	if !s.Until.IsZero() {
		text += " " + stamp(s.Until)
	}
	if s.InState && s.Fate != Present && filepath.IsAbs(s.Location) {
		text += "; its .backup files may still hold it"
	}
	if s.OldVersions > 0 {
		text += "; in " + plural(s.OldVersions, "old bucket version")
	}
	return text
}

// anthology collects the stories of all secrets, or of only one.
type anthology struct {
	only    []string // its fingerprints, of which the first is its id
	stories map[string]*Story
}

func (a *anthology) add(id, kind string, s Sighting) {
	if a.only != nil {
		id = a.only[0]
	}
	if a.stories[id] == nil {
		a.stories[id] = &Story{ID: id, Kind: kind}
	}
	s.Since, s.Until = s.Since.UTC(), s.Until.UTC()
	a.stories[id].Sightings = append(a.stories[id].Sightings, s)
}

func (a *anthology) wants(id string) bool { return a.only == nil || slices.Contains(a.only, id) }

func (a *anthology) addFiles(d *directory) {
	for _, versions := range d.files(snapshot.OfContent) {
		for _, l := range versions.leaks() {
			if a.wants(l.Secret) {
				a.add(l.Secret, l.Kind, Sighting{
					Location: l.last.Name, Store: l.last.Store, Place: l.Place, Line: l.Line, Since: l.first.Since, Until: l.last.Until, Fate: l.fate,
				})
			}
		}
	}
}

func (a *anthology) addState(h *snapshot.History, holdings []timeline.Holding) {
	index := make(map[snapshot.ID]int, len(h.Snapshots))
	var inBucket []int // the indexes of the old versions that it still has
	for i, s := range h.Snapshots {
		if index[s.ID] = i; s.Version != "" && s.HasContent() && i < len(h.Snapshots)-1 {
			inBucket = append(inBucket, i)
		}
	}
	for _, held := range holdings {
		if !a.wants(held.Secret) {
			continue
		}
		start, end := index[held.Since], len(h.Snapshots)
		s := Sighting{
			Location: h.State.Name, Store: h.State.Store, Place: held.Where(), InState: true, Unmarked: held.Unmarked,
			Since: h.Snapshots[start].Written, Fate: fateInState([]timeline.Holding{held}),
		}
		if held.Until != 0 {
			end = index[held.Until]
			if s.Until = h.Snapshots[end].Written; !h.Snapshots[end].HasContent() {
				s.Fate = Deleted
			}
		}
		from, _ := slices.BinarySearch(inBucket, start)
		to, _ := slices.BinarySearch(inBucket, end)
		s.OldVersions = max(to-from, 0)
		for i := to - 1; i >= max(from, to-maxVersionIDs); i-- {
			s.VersionIDs = append(s.VersionIDs, h.Snapshots[inBucket[i]].Version)
		}
		a.add(held.Secret, held.Kind, s)
	}
}

// list puts leaks before what is only in states, and the older first.
func (a *anthology) list() []Story {
	list := make([]Story, 0, len(a.stories))
	for story := range maps.Values(a.stories) {
		slices.SortFunc(story.Sightings, func(a, b Sighting) int {
			return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Location, b.Location), cmp.Compare(a.Place, b.Place))
		})
		story.First = story.Sightings[0].Since
		if !slices.ContainsFunc(story.Sightings, func(s Sighting) bool { return s.Until.IsZero() }) {
			story.Last = slices.MaxFunc(story.Sightings, func(a, b Sighting) int { return a.Until.Compare(b.Until) }).Until
		}
		list = append(list, *story)
	}
	rank := map[bool]int{false: 1}
	slices.SortFunc(list, func(a, b Story) int {
		return cmp.Or(cmp.Compare(rank[a.Leaked()], rank[b.Leaked()]), a.First.Compare(b.First),
			cmp.Compare(a.Sightings[0].Location, b.Sightings[0].Location), cmp.Compare(a.Sightings[0].Place, b.Sightings[0].Place), cmp.Compare(a.ID, b.ID))
	})
	return list
}

// Leaked reports whether the secret has been anywhere but in a state.
func (s Story) Leaked() bool {
	return slices.ContainsFunc(s.Sightings, func(s Sighting) bool { return !s.InState })
}

// Stories returns the story of each secret as of the last Refresh, or of only
// the one with this fingerprint.
func (a *Auditor) Stories(ctx context.Context, only string) ([]Story, error) {
	if only == "" {
		return a.stories(ctx, nil)
	}
	return a.stories(ctx, []string{only})
}

func (a *Auditor) stories(ctx context.Context, only []string) ([]Story, error) {
	p, err := a.newPass(ctx)
	if err != nil {
		return nil, err
	}
	all := &anthology{only, map[string]*Story{}}
	observed, err := a.Archive.Observations(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range byDirectory(p.decode(observed)) {
		all.addFiles(d)
	}
	states, err := a.Archive.States(ctx)
	for _, state := range states {
		holdings := p.dossier(&record{History: &snapshot.History{State: state}}).Secrets
		if slices.ContainsFunc(holdings, func(h timeline.Holding) bool { return all.wants(h.Secret) }) {
			if h := keep(p, a.Archive.History)(ctx, state); p.err == nil && len(h.Snapshots) > 0 {
				all.addState(h, holdings)
			}
		}
	}
	return all.list(), cmp.Or(err, p.err)
}
