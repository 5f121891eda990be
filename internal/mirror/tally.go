package mirror

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

const (
	maxEventText = 64 << 20 // of all events, which the journal keeps as they are, for good
	// maxAtOnce is for events, or observations, of one place at one instant. The
	// archive can tell those apart only by comparing each with all the others.
	maxAtOnce = 64
)

// tally holds a pack's events and observations to their limits, for its writer
// and its reader alike.
type tally struct {
	eventText int
	atOnce    map[occasion]int
}

// occasion is what the archive looks an event or an observation up by.
type occasion struct {
	store, name, kind string
	at                int64
}

func (t *tally) event(e *eventRecord, size int) error {
	if t.eventText += size; t.eventText > maxEventText {
		return errRecords
	}
	return t.count(occasion{"", e.State, string(e.Action), e.At.UnixNano()})
}

func (t *tally) observation(store, name string, aspect snapshot.Aspect, since time.Time) error {
	return t.count(occasion{store, name, string(aspect), since.UnixNano()})
}

func (t *tally) count(o occasion) error {
	if t.atOnce == nil {
		t.atOnce = map[occasion]int{}
	}
	if t.atOnce[o]++; t.atOnce[o] > maxAtOnce {
		return refusal{fmt.Errorf("it has more than %d records of one place at one instant", maxAtOnce)}
	}
	return nil
}

// fitsOnePack reports whether a reader's tally would pass out.
func fitsOnePack(out *snapshot.Outgoing) bool {
	var t tally
	for _, e := range out.Events {
		r := recordOfEvent(e)
		if text, _ := json.Marshal(r); t.event(r.Event, len(text)) != nil { // Encoding the pack reports a failure.
			return false
		}
	}
	for _, o := range out.Observations {
		if t.observation(o.Store, o.Name, o.Aspect, o.Since) != nil {
			return false
		}
	}
	return true
}
