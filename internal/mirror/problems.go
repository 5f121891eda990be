package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// ProblemKind says what is wrong with a pack.
type ProblemKind string

// The kinds. A pack is tried again by each pull until it is taken in whole.
const (
	Missing       ProblemKind = "missing"
	Unreadable    ProblemKind = "unreadable"
	Undecryptable ProblemKind = "undecryptable"
	Damaged       ProblemKind = "damaged"
	Refused       ProblemKind = "refused"  // over a limit, or of a later format
	Conflict      ProblemKind = "conflict" // a pull reports it only once
)

// Problem is a reason why the merged history may have holes.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	Pack    string      `json:"pack"`
	Message string      `json:"message"`
}

// stored names the kind among the problems of all sources.
func (k ProblemKind) stored() snapshot.ProblemKind { return snapshot.ProblemKind(snapshot.OfPack + k) }

// missing reports the numbers that each stream skips. Nothing shows that its
// last packs are gone, or all of them: that is how a bad stream is given up.
func missing(listed []backend.Entry, taken []string) (problems []Problem) {
	streams := map[string][]int64{}
	for _, entry := range listed {
		if stream, number, ok := parseName(entry.Name); ok {
			streams[stream] = append(streams[stream], number)
		}
	}
	for _, name := range taken {
		if stream, number, _ := parseName(name); streams[stream] != nil {
			streams[stream] = append(streams[stream], number)
		}
	}
	for _, stream := range slices.Sorted(maps.Keys(streams)) {
		last := int64(0)
		for _, number := range slices.Sorted(slices.Values(streams[stream])) {
			message := "it is not in the mirror, though a later pack from the same archive is"
			if number > last+2 {
				message = fmt.Sprintf("it and the next %d are not in the mirror, though a later pack from the same archive is", number-last-2)
			}
			if number > last+1 {
				problems = append(problems, Problem{Missing, fmt.Sprintf("%s-%08d-*.pack", stream, last+1), message})
			}
			last = number
		}
	}
	return problems
}

// maxStored keeps a wrong identity from raising a finding for every pack.
const maxStored = 100

// source is the mirror among an archive's sources. Its name is no path or URL,
// so that nothing looks for states or locks there.
func (m *Mirror) source() backend.Location { return backend.Location{Name: "mirror " + m.String()} }

// store puts a pull's problems where status and the rules find them, in place
// of the last pull's. A conflict is not found again, so it lasts while its pack
// is listed. After a pull that broke off, they all do.
func (p *Puller) store(ctx context.Context, found []Problem, listed []backend.Entry, finished bool) error {
	sources, err := p.Archive.Sources(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	source := snapshot.Source{Location: p.Mirror.source(), Attempted: now, Succeeded: now}
	var old []snapshot.Problem
	if i := slices.IndexFunc(sources, func(s snapshot.Source) bool { return s.Location == source.Location }); i >= 0 {
		old = sources[i].Problems
	}
	for _, o := range old {
		itsPack := func(e backend.Entry) bool { return p.Mirror.pack(e.Name).String() == o.Subject }
		if !finished || o.Kind == Conflict.stored() && slices.ContainsFunc(listed, itsPack) {
			source.Problems = append(source.Problems, o)
		}
	}
	add := func(problem snapshot.Problem) {
		same := func(o snapshot.Problem) bool { return o.Kind == problem.Kind && o.Subject == problem.Subject }
		if i := slices.IndexFunc(old, same); i >= 0 {
			problem.Since = old[i].Since
		}
		if !slices.ContainsFunc(source.Problems, same) {
			source.Problems = append(source.Problems, problem)
		}
	}
	for i, f := range found {
		problem := snapshot.Problem{Kind: f.Kind.stored(), Subject: p.Mirror.pack(f.Pack).String(), Message: f.Message, Since: now}
		if i >= maxStored { // One of each kind stands for the rest.
			problem.Subject, problem.Message = p.Mirror.String(), "more packs have this problem than are listed; `tfblackbox mirror pull` names them"
		}
		add(problem)
	}
	return p.Archive.Write(ctx, func(tx *snapshot.Tx) error { return tx.PutSource(source) })
}
