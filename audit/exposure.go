package audit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tfblackbox/tfblackbox/internal/leak"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Exposure is everywhere that one value has been.
type Exposure struct {
	Stories []Story            `json:"secrets"` // where it was known for a secret
	States  []Holder           `json:"states"`  // all that had it, known for one or not
	Skipped []timeline.Skipped `json:"skipped"`
}

// Holder is a state that has had a value in its bytes.
type Holder struct {
	Name     string    `json:"name"`
	Versions int       `json:"versions"`
	First    time.Time `json:"first_written_at"`
	Last     time.Time `json:"last_written_at"`
	Current  bool      `json:"current"`
}

// Found reports whether the value has been anywhere.
func (e *Exposure) Found() bool { return len(e.Stories)+len(e.States) > 0 }

// Expose looks for a value that the caller knows. It matches within hidden
// values too, by which one could be spelt out, so the journal records it.
func (a *Auditor) Expose(ctx context.Context, states []snapshot.State, value string) (*Exposure, error) {
	id := a.Archive.Fingerprint(leak.Normal(value))
	if err := a.Archive.Log(ctx, snapshot.Event{Action: snapshot.Reveal, Detail: "search --secret " + id}); err != nil {
		return nil, err
	}
	names, err := a.Archive.Fingerprints(ctx, leak.Normal(value)) // Other runners have keys of their own.
	if err != nil {
		return nil, err
	}
	stories, err := a.stories(ctx, names)
	if err != nil {
		return nil, err
	}
	e, t := &Exposure{Stories: stories, States: []Holder{}}, timeline.New(a.Archive, a.Keys)
	for _, state := range states {
		h, err := a.Archive.History(ctx, state)
		if err != nil {
			return nil, err
		}
		held, err := t.Holders(ctx, h, value)
		if err != nil {
			return nil, err
		}
		if n := len(held); n > 0 {
			e.States = append(e.States, Holder{state.Name, n, held[0].Written.UTC(), held[n-1].Written.UTC(), held[n-1] == h.Snapshots[len(h.Snapshots)-1]})
		}
	}
	e.Skipped = t.Skipped()
	return e, nil
}

// CheckReason refuses one that repeats a secret: reports show it to everyone.
func (a *Auditor) CheckReason(ctx context.Context, reason string) error {
	stories, err := a.Stories(ctx, "")
	known := map[string]bool{}
	for _, story := range stories {
		known[story.ID] = true
	}
	isKnown := func(word string) bool { return known[a.Archive.Fingerprint(word)] }
	words := strings.Fields(reason)
	for _, word := range words {
		words = append(words, strings.TrimFunc(word, unicode.IsPunct))
		words = append(words, strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(`=:,;"'()`, r) })...)
	}
	if slices.ContainsFunc(words, isKnown) || new(secret.Mask).Hides(reason) {
		return errors.New("the reason seems to hold a secret, and every report would show it; say it another way")
	}
	return err
}
