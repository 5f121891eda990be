package snapshot

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// tipBudget is how many bytes of states are kept besides the one used last.
const tipBudget = 12 << 20

// tips keeps the latest documents of the states that are being written, so
// that recording the next version does not start by decoding the last.
type tips struct {
	mu      sync.Mutex
	entries map[backend.Location]*list.Element
	recent  list.List // of *tipEntry, last used first
	size    int64
}

type tipEntry struct {
	location backend.Location
	used     time.Time
	parsed   *tfstate.Document // ahead of doc while versions wait to be stored

	// The transaction that stored doc may have been rolled back, or another
	// process may have stored since, so doc counts only if these still match.
	seq    int64
	sha256 Digest
	doc    *tfstate.Document
}

// Parse is tfstate.Parse for the next version of a state, against the last one.
func (a *Archive) Parse(ctx context.Context, location backend.Location, data []byte) *tfstate.Document {
	var previous *tfstate.Document
	a.tips.use(location, func(e *tipEntry) { previous = e.parsed })
	if previous == nil {
		// Failing to load it costs only time here. Storing reports the cause.
		if state, _ := findState(ctx, a.reader, location); state != nil {
			_, previous, _ = a.tip(ctx, a.reader, *state)
		}
	}
	doc := tfstate.Parse(data, previous)
	if previous == nil || doc.Summary().Format.Whole() {
		a.tips.use(location, func(e *tipEntry) { e.parsed = doc })
	}
	return doc
}

// ForgetTips frees the latest versions of the states that have not been written
// since a time. Recording the next version of one then starts by decoding the last.
func (a *Archive) ForgetTips(since time.Time) {
	t := &a.tips
	t.mu.Lock()
	defer t.mu.Unlock()
	for oldest := t.recent.Back(); oldest != nil && entryOf(oldest).used.Before(since); oldest = t.recent.Back() {
		t.remove(oldest)
	}
}

// Shed frees all that is kept to make the next version quick to store. No write
// may be under way.
func (a *Archive) Shed() {
	a.codec = codec{}
	a.ForgetTips(UntilFurtherNotice)
}

func (t *tips) stored(location backend.Location, st storage, doc *tfstate.Document) {
	t.use(location, func(e *tipEntry) {
		if e.seq, e.sha256, e.doc = st.seq, st.sha256, doc; e.parsed == nil {
			e.parsed = doc
		}
	})
}

func (t *tips) document(location backend.Location, st storage) (doc *tfstate.Document) {
	t.use(location, func(e *tipEntry) {
		if e.seq == st.seq && e.sha256 == st.sha256 {
			doc = e.doc
		}
	})
	return doc
}

// use runs f on a location's entry, and then evicts others down to the budget.
func (t *tips) use(location backend.Location, f func(*tipEntry)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := &tipEntry{location: location}
	if element, ok := t.entries[location]; ok {
		entry = t.remove(element)
	}
	if f(entry); entry.parsed == nil {
		return
	}
	for t.size > tipBudget {
		t.remove(t.recent.Back())
	}
	if t.entries == nil {
		t.entries = map[backend.Location]*list.Element{}
	}
	entry.used = time.Now()
	t.entries[location] = t.recent.PushFront(entry)
	t.size += entry.weight()
}

func (t *tips) remove(element *list.Element) *tipEntry {
	entry := entryOf(element)
	t.recent.Remove(element)
	delete(t.entries, entry.location)
	t.size -= entry.weight()
	return entry
}

func entryOf(element *list.Element) *tipEntry { return element.Value.(*tipEntry) } //nolint:forcetypeassert // The list holds nothing else.

func (e *tipEntry) weight() int64 { return e.parsed.Size() + 1024 }
