package mirror

import (
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

type header struct {
	Name           string          `json:"name"`
	Origin         snapshot.Origin `json:"origin"`
	FingerprintKey []byte          `json:"fingerprint_key,omitempty"`
}

// record has a location, unless it is an event, and one other field.
type record struct {
	Store string `json:"store,omitempty"`
	Name  string `json:"name,omitempty"`

	Snapshot    *snapshotRecord    `json:"snapshot,omitempty"`
	Lock        *lockRecord        `json:"lock,omitempty"`
	Observation *observationRecord `json:"observation,omitempty"`
	Event       *eventRecord       `json:"event,omitempty"`
}

// snapshotRecord leaves out whatever can be told from the content.
type snapshotRecord struct {
	Written  time.Time       `json:"written"`
	Tie      int64           `json:"tie,omitempty"`
	Rank     int64           `json:"rank"`
	Seen     time.Time       `json:"seen"`
	Version  string          `json:"version,omitempty"`
	Via      snapshot.Via    `json:"via,omitempty"`
	Unlocked bool            `json:"unlocked,omitempty"`
	Deleted  bool            `json:"deleted,omitempty"`
	Wiped    bool            `json:"wiped,omitempty"`
	SHA256   snapshot.Digest `json:"sha256,omitzero"`
	Size     int64           `json:"size"`
}

type lockRecord struct {
	Key       string              `json:"key"`
	Kind      backend.LockKind    `json:"kind"`
	Status    snapshot.LockStatus `json:"status"`
	Acquired  time.Time           `json:"acquired"`
	Until     time.Time           `json:"until"`
	Malformed bool                `json:"malformed,omitempty"`
	ID        string              `json:"id,omitempty"`
	Operation string              `json:"operation,omitempty"`
	Who       string              `json:"who,omitempty"`
	Tool      string              `json:"tool,omitempty"`
	Created   time.Time           `json:"created,omitzero"`
}

type observationRecord struct {
	Aspect snapshot.Aspect `json:"aspect"`
	Dir    string          `json:"dir,omitempty"`
	Topic  string          `json:"topic,omitempty"`
	Since  time.Time       `json:"since"`
	Until  time.Time       `json:"until,omitzero"`
	Facts  string          `json:"facts"`
}

type eventRecord struct {
	snapshot.Event

	At time.Time `json:"at"`
}

const maxNameLength = 4096

// originPattern keeps out the empty origin, which would pass for the archive's own.
var originPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^/]{1,255}/\w{1,64}$`) }) // too slow for every start

func (h *header) valid() bool {
	return originPattern().MatchString(string(h.Origin)) && len(h.FingerprintKey) <= 64
}

// valid checks what the rest of the program takes for granted of its own records.
func (r *record) valid() bool {
	located := r.Name != "" && len(r.Name) <= maxNameLength && len(r.Store) <= maxNameLength
	switch s, l, o, e := r.Snapshot, r.Lock, r.Observation, r.Event; {
	case s != nil:
		return located && l == nil && o == nil && e == nil && storable(s.Written, s.Seen) && len(s.Version)+len(s.Via) <= maxNameLength &&
			0 <= s.Rank && s.Rank <= math.MaxInt64/4*3 && s.Size >= 0 && (!s.Deleted || s.Size == 0 && s.SHA256 == snapshot.Digest{})
	case l != nil:
		return located && storable(l.Acquired, l.Until) && len(l.Key)+len(l.ID)+len(l.Operation)+len(l.Who)+len(l.Tool) <= 4*backend.MaxLockSize &&
			(l.Status == snapshot.LockHeld || l.Status == snapshot.LockLeftover || l.Status == snapshot.LockReleased)
	case o != nil:
		return located && storable(o.Since, o.Until)
	default:
		return e != nil && storable(e.At) && e.Action != "" && (e.Action != snapshot.Restore || len(e.Snapshots) > 0)
	}
}

// storable reports whether the times survive being kept as Unix nanoseconds.
func storable(times ...time.Time) bool {
	for _, t := range times {
		if !t.IsZero() && !time.Unix(0, t.UnixNano()).Equal(t) {
			return false
		}
	}
	return true
}

func (r *record) location() backend.Location { return backend.Location{Store: r.Store, Name: r.Name} }

func (r *record) version(content *tfstate.Document) snapshot.Version {
	s := r.Snapshot
	return snapshot.Version{
		Location: r.location(), Position: snapshot.Position{Written: s.Written, Tie: s.Tie}, Seen: s.Seen,
		ID: s.Version, Via: s.Via, Unlocked: s.Unlocked, Wiped: s.Wiped, Document: content, SHA256: s.SHA256,
	}
}

// receive takes in a record that is no snapshot.
func (r *record) receive(tx *snapshot.Tx, from snapshot.Origin) error {
	switch l, o := r.Lock, r.Observation; {
	case l != nil:
		info := tfstate.LockInfo{ID: l.ID, Operation: l.Operation, Who: l.Who, Version: l.Tool, Created: l.Created}
		return tx.ReceiveLock(from, snapshot.StateLock{State: r.location(), Lock: snapshot.Lock{
			Lock:  backend.Lock{LockInfo: info, Kind: l.Kind, Key: l.Key, Acquired: l.Acquired, Malformed: l.Malformed},
			Until: l.Until, Status: l.Status,
		}})
	case o != nil:
		return tx.ReceiveObservation(from, snapshot.Observation{
			Location: r.location(), Aspect: o.Aspect, Dir: o.Dir, Topic: o.Topic, Since: o.Since, Until: o.Until, Facts: []byte(o.Facts),
		})
	default:
		event := r.Event.Event
		event.At = r.Event.At
		return tx.ReceiveEvent(from, event)
	}
}
