package local_test

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
)

const state = "terraform.tfstate"

func TestConformance(t *testing.T) {
	bt.Run(t, func(t testing.TB) bt.Store { return bt.NewDir(t) })
}

func TestSkipsCachesAndExclusions(t *testing.T) {
	dir := bt.NewDir(t)
	kept := []string{"modules/" + state, ".terragrunt-cache/a/b/" + state, "src/test/" + state, ".terraform/" + state, ".terraform/modules/m/.git/config"}
	skipped := []string{
		".git/" + state, "a/node_modules/" + state, ".terraform/providers/" + state,
		".terraform/modules/m/" + state, "a/vendor/" + state, "test/a/" + state,
	}
	for _, key := range append(skipped, kept...) {
		dir.Put(key, bt.State(1))
	}
	b, err := local.New(dir.Name(""), "vendor", "test/*")
	bt.Must(t, err)
	bt.WantListed(t, dir, b, kept...)
	for _, key := range skipped {
		bt.Equal(t, "covers "+key, b.Covers(dir.Name(key)), false)
	}
}

func TestBackupsBelongToTheirState(t *testing.T) {
	dir := bt.NewDir(t)
	backups := []string{state + ".backup", state + ".1798908224.backup"}
	for _, key := range append(backups, "other.tfstate.backup") {
		dir.Put(key, bt.State(1))
	}
	b := dir.Backend(state)
	bt.WantListed(t, dir, b, backups...)
	for name, entry := range bt.List(t, b) {
		bt.Equal(t, name, entry.BackupOf, dir.Name(state))
	}
}

func TestOpensOnlyRegularFilesWithinTheSource(t *testing.T) {
	dir, outside := bt.NewDir(t), bt.NewDir(t)
	outside.Put(state, bt.State(1))
	bt.Must(t, syscall.Mkfifo(dir.Name("fifo"), 0o600))
	bt.Must(t, os.Symlink(outside.Name(state), dir.Name("link")))
	bt.Must(t, os.Symlink(outside.Name(""), dir.Name("linked")))
	b := dir.Backend("")
	bt.WantListed(t, dir, b, "fifo", "link", "linked")
	for _, key := range []string{"fifo", "link", "linked/" + state} {
		entry := b.Stat(t.Context(), dir.Name(key))
		if _, err := bt.Content(b.Open(t.Context(), entry)); entry.Err == nil || err == nil {
			t.Errorf("%s: stat gave %v and open %v, want both to fail", key, entry.Err, err)
		}
	}
}

func TestReadThatOverlapsAWriteFails(t *testing.T) {
	dir := bt.NewDir(t)
	dir.Put(state, bt.State(1))
	object, err := dir.Backend("").Open(t.Context(), backend.Entry{Name: dir.Name(state)})
	bt.Must(t, err)
	_, err = io.CopyN(io.Discard, object, 100)
	bt.Must(t, err)
	dir.Put(state, bt.State(2)) // of the same size, and perhaps in the same clock tick
	if _, err := bt.Content(object, nil); !errors.Is(err, backend.ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
}

func TestLockIsTheKernelsAndNotTheFile(t *testing.T) {
	dir := bt.NewDir(t)
	lock := func() *backend.Lock {
		lock, err := dir.Backend("").Lock(t.Context(), dir.Name(state))
		if lock == nil {
			t.Fatalf("found no lock: %v", err)
		}
		return lock
	}
	unlock := dir.Lock(state, "ann")
	dir.Delete(local.LockInfoPath(state))
	bt.Equal(t, "lock without its file", lock(), &backend.Lock{Kind: backend.FileLock})
	unlock()
	dir.Put(local.LockInfoPath(state), bt.LockInfo("ann"))
	bt.Equal(t, "file without its lock is left over", lock().Leftover, true)
}

// hints is a set of changed names.
type hints struct{ sync.Map }

const missed = "(missed)"

func (h *hints) Changed(name string) { h.Store(name, nil) }
func (h *hints) Missed()             { h.Store(missed, nil) }
func (h *hints) Deaf(string)         {}

func (h *hints) await(t *testing.T, name string) {
	t.Helper()
	bt.Eventually(t, "a hint of "+name, func() bool {
		_, ok := h.LoadAndDelete(name)
		return ok
	})
}

func TestHints(t *testing.T) {
	dir, h := bt.NewDir(t), new(hints)
	b, err := local.New(dir.Name(""))
	bt.Must(t, err)
	t.Cleanup(b.Notify(t.Context(), h))
	bt.WantListed(t, dir, b)

	dir.Put(local.LockInfoPath(state), bt.LockInfo("ann"))
	h.await(t, dir.Name(state))
	dir.Put("a/b/"+state, bt.State(1))
	h.await(t, dir.Name("a/b/"+state))
	bt.Must(t, os.Rename(dir.Name("a"), dir.Name("c")))
	h.await(t, missed)
	h.await(t, dir.Name("c/b/"+state))
}
