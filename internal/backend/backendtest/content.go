// Package backendtest holds the suite that every backend must pass, and the
// stores and contents that tests of the layers above them need.
package backendtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Store is a place to keep states, with the write side that a Backend lacks.
type Store interface {
	// Backend returns the source for a key or a prefix; for "", the whole store.
	Backend(prefix string) backend.Backend
	// Name returns the name under which a key is listed.
	Name(key string) string
	Put(key string, content []byte)
	Delete(key string)
	// Lock locks a key, as an apply by who would.
	Lock(key, who string) (unlock func())
}

// State returns a small state. Equal serials give equal bytes.
func State(serial int) []byte {
	return fmt.Appendf(nil, `{
  "version": 4,
  "terraform_version": "1.15.5",
  "serial": %[1]d,
  "lineage": "6f1c0c1e-3b0a-4d5e-9d53-0c2b7a1f4e88",
  "outputs": {},
  "resources": [
    {"mode": "managed", "type": "terraform_data", "name": "fixed", "instances": [{"attributes": {"id": "fixed"}}]},
    {"mode": "managed", "type": "terraform_data", "name": "moving", "instances": [{"attributes": {"id": "%[1]d"}}]}
  ]
}
`, serial)
}

// LockInfo returns what an apply by who writes about its lock.
func LockInfo(who string) []byte {
	return tfstate.LockInfo{ID: "id-" + who, Operation: tfstate.OperationApply, Who: who, Version: "1.15.5"}.JSON()
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for a condition. The limit only keeps a failure from hanging.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Dir is a Store in a temporary directory.
type Dir struct {
	t    testing.TB
	root string
}

// NewDir returns an empty Dir.
func NewDir(t testing.TB) *Dir {
	root, err := local.Resolve(t.TempDir())
	Must(t, err)
	return &Dir{t, root}
}

// Backend implements Store.
func (d *Dir) Backend(prefix string) backend.Backend {
	b, err := local.New(d.Name(prefix))
	Must(d.t, err)
	return b
}

// Name implements Store.
func (d *Dir) Name(key string) string { return filepath.Join(d.root, key) }

// Put implements Store. Like Terraform, it rewrites a file in place.
func (d *Dir) Put(key string, content []byte) {
	Must(d.t, os.WriteFile(d.prepare(key), content, 0o600))
}

// prepare makes the directory for a key, and returns the key's name.
func (d *Dir) prepare(key string) string {
	Must(d.t, os.MkdirAll(filepath.Dir(d.Name(key)), 0o700))
	return d.Name(key)
}

// Delete implements Store, for directories too.
func (d *Dir) Delete(key string) { Must(d.t, os.RemoveAll(d.Name(key))) }

// Lock implements Store.
func (d *Dir) Lock(key, who string) (unlock func()) {
	f, err := os.OpenFile(d.prepare(key), os.O_RDWR|os.O_CREATE, 0o600)
	Must(d.t, err)
	// A process cannot see its own POSIX locks, but it does see this kind.
	Must(d.t, unix.FcntlFlock(f.Fd(), local.SetOpenFileLock, &unix.Flock_t{Type: unix.F_WRLCK}))
	d.Put(local.LockInfoPath(key), LockInfo(who))
	return func() {
		d.Delete(local.LockInfoPath(key))
		Must(d.t, f.Close())
	}
}
