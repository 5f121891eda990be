package backendtest

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Equal fails the test unless got is want. Nil and empty are alike.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// List returns a backend's entries by name.
func List(t testing.TB, b backend.Backend) map[string]backend.Entry {
	t.Helper()
	entries := map[string]backend.Entry{}
	for entry, err := range b.List(t.Context()) {
		Must(t, err)
		if _, again := entries[entry.Name]; again {
			t.Errorf("%s is listed twice", entry.Name)
		}
		entries[entry.Name] = entry
	}
	return entries
}

// WantListed checks that a backend lists and covers these keys, and lists no others.
func WantListed(t testing.TB, store Store, b backend.Backend, keys ...string) {
	t.Helper()
	var want []string
	for _, key := range keys {
		want = append(want, store.Name(key))
		Equal(t, "covers "+key, b.Covers(store.Name(key)), true)
	}
	slices.Sort(want)
	Equal(t, "listing", slices.Sorted(maps.Keys(List(t, b))), want)
}

// ListError returns the error that ends a listing.
func ListError(ctx context.Context, b backend.Backend) error {
	for _, err := range b.List(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

// Content reads an object that was just opened.
func Content(object *backend.Object, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

// Run checks the contract of backend.Backend, with a new store for each case.
func Run(t *testing.T, newStore func(testing.TB) Store) {
	for name, check := range map[string]func(*testing.T, Store){
		"gives exact bytes under any name": exactBytes,
		"keeps to its prefix":              keepsToPrefix,
		"stamps change with the content":   stamps,
		"absence is no error":              absence,
		"shows the lock":                   locks,
		"a listing can be ended":           endsListing,
	} {
		t.Run(name, func(t *testing.T) { check(t, newStore(t)) })
	}
}

const key = "app/terraform.tfstate"

func exactBytes(t *testing.T, store Store) {
	contents := map[string][]byte{
		key: State(1), "prod/network": State(2), "env:/é +/k": State(3), "a%2Fb&c?d#e": State(4),
		"empty.tfstate": {}, "binary.tfstate": {0, 0xff, '\r', '\n'},
	}
	for key, content := range contents {
		store.Put(key, content)
	}
	b := store.Backend("")
	WantListed(t, store, b, slices.Collect(maps.Keys(contents))...)
	entries := List(t, b)
	for key, want := range contents {
		entry := entries[store.Name(key)]
		Equal(t, "stat of "+key, b.Stat(t.Context(), entry.Name), entry)
		Equal(t, "size of "+key, entry.Size, int64(len(want)))
		got, err := Content(b.Open(t.Context(), entry))
		Must(t, err)
		Equal(t, key, got, want)
	}
}

func keepsToPrefix(t *testing.T, store Store) {
	const neighbour = "app-old/terraform.tfstate"
	for _, key := range []string{key, key + "2", neighbour} {
		store.Put(key, State(1))
	}
	WantListed(t, store, store.Backend("app"), key, key+"2")
	WantListed(t, store, store.Backend(key), key)
	Equal(t, "covers a neighbour", store.Backend("app").Covers(store.Name(neighbour)), false)
}

func stamps(t *testing.T, store Store) {
	b := store.Backend("")
	stamp := func() string { return b.Stat(t.Context(), store.Name(key)).Stamp }
	store.Put(key, State(1))
	before := stamp()
	Equal(t, "stamp of an untouched state", stamp(), before)
	if store.Put(key, State(10)); stamp() == before {
		t.Error("the stamp outlived the content")
	}
}

func absence(t *testing.T, store Store) {
	b := store.Backend("")
	store.Put(key, State(1))
	entry := b.Stat(t.Context(), store.Name(key))
	store.Delete(key)
	WantListed(t, store, b)
	Equal(t, "entry", b.Stat(t.Context(), entry.Name), backend.Entry{Name: entry.Name})
	if _, err := Content(b.Open(t.Context(), entry)); !errors.Is(err, backend.ErrChanged) {
		t.Errorf("opening what is gone gave %v, want ErrChanged", err)
	}
}

func locks(t *testing.T, store Store) {
	const between = key + ".a" // sorts between a state and its lock
	b, name := store.Backend(""), store.Name(key)
	store.Put(key, State(1))
	store.Put(between, State(1))
	holding := func(locked bool) *backend.Lock {
		WantListed(t, store, b, key, between)
		Equal(t, "locked in the listing", List(t, b)[name].Locked, locked)
		Equal(t, "locked", b.Stat(t.Context(), name).Locked, locked)
		lock, err := b.Lock(t.Context(), name)
		Must(t, err)
		if (lock != nil) != locked {
			t.Fatalf("got lock %v, though locked is %t", lock, locked)
		}
		return lock
	}
	holding(false)
	var lastKey string
	for _, who := range []string{"ann", "bob"} {
		unlock := store.Lock(key, who)
		lock := holding(true)
		if lock.Who != who || lock.Key == lastKey || lock.Acquired.IsZero() || lock.Leftover || lock.Malformed {
			t.Errorf("got %+v, want a new holding by %s", lock, who)
		}
		lastKey = lock.Key
		unlock()
		holding(false)
	}
}

func endsListing(t *testing.T, store Store) {
	store.Put("a/terraform.tfstate", State(1))
	store.Put("b/terraform.tfstate", State(1))
	b := store.Backend("")
	for range b.List(t.Context()) {
		break // The runtime panics if the listing goes on.
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := ListError(ctx, b); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled listing ended with %v, so it passes for a whole one", err)
	}
}
