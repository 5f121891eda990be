package testlab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Event is one line of the daemon's log.
type Event struct {
	Arrived time.Time      // when the line was read
	Attrs   map[string]any // everything on it, "msg" and "level" included
}

// Is reports whether the event has this message.
func (e Event) Is(message string) bool { return e.Attrs["msg"] == message }

// Watch is a running `tfblackbox watch`.
type Watch struct {
	*Process
	log eventLog
}

// StartWatch starts `tfblackbox watch args...` and returns once a source has
// had its first scan. With several sources, Await the others.
func (l Lab) StartWatch(ctx context.Context, args ...string) (*Watch, error) {
	w := &Watch{}
	cmd := l.Command(ctx, l.Binary, slices.Concat([]string{"watch", "--log-format", "json"}, args)...)
	var err error
	if w.Process, err = start(cmd, &w.log); err != nil {
		return nil, err
	}
	if _, err := w.Await(ctx, func(e Event) bool { return e.Is("watching") }); err != nil {
		return nil, errors.Join(fmt.Errorf("wait for the first scan: %w", err), w.Kill())
	}
	return w, nil
}

// Events returns everything logged so far.
func (w *Watch) Events() []Event {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	return slices.Clip(w.log.events)
}

// Await returns the first event that matches, past or to come.
func (w *Watch) Await(ctx context.Context, matches func(Event) bool) (found Event, err error) {
	var next int
	err = w.await(ctx, func() bool {
		for events := w.Events(); next < len(events); next++ {
			if matches(events[next]) {
				found = events[next]
				return true
			}
		}
		return false
	})
	return found, err
}

// AwaitRecorded returns the event that first reported these bytes durable.
func (w *Watch) AwaitRecorded(ctx context.Context, state []byte) (Event, error) {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sum := sha256.Sum256(state)
	want := hex.EncodeToString(sum[:])
	event, err := w.Await(ctx, func(e Event) bool { return e.Is("recorded") && e.Attrs["sha256"] == want })
	if err != nil {
		return Event{}, fmt.Errorf("wait for %.12s to be recorded: %w", want, err)
	}
	return event, nil
}

// eventLog is a writer that collects JSON lines. It passes over anything else,
// such as a panic, which the process's error quotes.
type eventLog struct {
	mu      sync.Mutex
	partial []byte
	events  []Event
}

func (l *eventLog) Write(p []byte) (int, error) {
	arrived := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partial = append(l.partial, p...)
	for {
		line, rest, complete := bytes.Cut(l.partial, []byte("\n"))
		if !complete {
			return len(p), nil
		}
		l.partial = rest
		event := Event{Arrived: arrived}
		if json.Unmarshal(line, &event.Attrs) == nil {
			l.events = append(l.events, event)
		}
	}
}
