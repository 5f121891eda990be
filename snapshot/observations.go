package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Aspect tells apart the things that can be observed of one name.
type Aspect string

// The aspects.
const (
	OfContent  Aspect = "content"  // what a plan, a backend cache or a configuration says
	OfExposure Aspect = "exposure" // who else can get at a file
	OfDigest   Aspect = "digest"   // that DynamoDB's digest of a state is wrong
)

// Observation is what was true of a name for a time, apart from a state's
// content. It holds no secret.
type Observation struct {
	backend.Location

	Aspect Aspect
	Dir    string // the working directory that it belongs to, if any
	Topic  string // what else it is found by, such as the state that a backend cache leads to

	Since time.Time // by the file's own date
	Until time.Time // zero while it holds
	Facts []byte

	id     int64
	origin Origin
}

func (o *Observation) binding() message {
	return message{}.text("observation", o.Store, o.Name, string(o.Aspect))
}

// Observe records what is true of a name from o.Since on. Without facts, it
// only ends what was.
func (tx *Tx) Observe(o Observation) error {
	const current = `WHERE name = ? AND store = ? AND aspect = ? AND until = 0 AND origin = ''`
	old, err := tx.archive.observations(tx.ctx, tx.sql, current, o.Name, o.Store, o.Aspect)
	if err != nil || len(old) == 0 && o.Facts == nil || len(old) > 0 && bytes.Equal(old[0].Facts, o.Facts) {
		return err
	}
	if err := tx.exec(`UPDATE observations SET until = max(?, since), edition = `+nextObservation+current, nanos{&o.Since}, o.Name, o.Store, o.Aspect); err != nil || o.Facts == nil {
		return err
	}
	return tx.insertObservation(o, "")
}

const nextObservation = `(SELECT coalesce(max(edition), 0) + 1 FROM observations) `

func (tx *Tx) insertObservation(o Observation, from Origin) error {
	sealed := tx.archive.keys.sealNote(o.Facts, o.binding())
	if err := tx.spend(len(sealed) + 512); err != nil {
		return err
	}
	return tx.exec(`
		INSERT INTO observations (store, name, aspect, dir, topic, since, until, sealed, origin, edition)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?9, iif(?9 = '', `+nextObservation+`, 0))`,
		o.Store, o.Name, o.Aspect, o.Dir, o.Topic, nanos{&o.Since}, nanos{&o.Until}, sealed, from)
}

// Observations returns all that there are, oldest first.
func (a *Archive) Observations(ctx context.Context) ([]Observation, error) {
	return a.observations(ctx, a.reader, "")
}

// ObservationsOf returns those of one name.
func (a *Archive) ObservationsOf(ctx context.Context, l backend.Location) ([]Observation, error) {
	return a.observations(ctx, a.reader, `WHERE name = ? AND store = ?`, l.Name, l.Store)
}

// ObservationsIn returns those that belong to a working directory.
func (a *Archive) ObservationsIn(ctx context.Context, dir backend.Location) ([]Observation, error) {
	return a.observations(ctx, a.reader, `WHERE dir = ? AND store = ?`, dir.Name, dir.Store)
}

// ObservationsOn returns those with a topic.
func (a *Archive) ObservationsOn(ctx context.Context, topic string) ([]Observation, error) {
	return a.observations(ctx, a.reader, `WHERE topic = ? AND topic != ''`, topic)
}

func (a *Archive) observations(ctx context.Context, q querier, where string, args ...any) ([]Observation, error) {
	list, err := all(ctx, q, func(o *Observation) []any {
		return []any{&o.id, &o.origin, &o.Store, &o.Name, &o.Aspect, &o.Dir, &o.Topic, nanos{&o.Since}, nanos{&o.Until}, &o.Facts}
	}, `SELECT id, origin, store, name, aspect, dir, topic, since, until, sealed FROM observations `+where+` ORDER BY since, id`, args...)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i].Facts, err = a.keys.openNote(list[i].Facts, list[i].binding())
	}
	slices.SortStableFunc(list, Observation.compare)
	return list, err
}

// compare does not go by when those that were pulled arrived.
func (o Observation) compare(p Observation) int {
	order := cmp.Or(o.Since.Compare(p.Since), cmp.Compare(p.origin, o.origin))
	if order != 0 || o.origin == "" {
		return order
	}
	end := func(o Observation) time.Time { return cmp.Or(o.Until, UntilFurtherNotice) }
	return cmp.Or(end(o).Compare(end(p)), cmp.Compare(o.Name, p.Name), cmp.Compare(o.Aspect, p.Aspect), bytes.Compare(o.Facts, p.Facts))
}

// NoTable is the problem of a source whose DynamoDB table cannot be read.
const NoTable ProblemKind = "no-table"

// Pulled reports whether another archive made the observation.
func (o Observation) Pulled() bool { return o.origin != "" }
