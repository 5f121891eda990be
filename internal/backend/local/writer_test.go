package local_test

import (
	"bytes"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// lockedWriter returns a Writer that has locked and read the state at path.
func lockedWriter(t *testing.T, path string) *local.Writer {
	w := local.NewWriter(path)
	t.Cleanup(func() { bt.Must(t, w.Unlock(t.Context())) })
	bt.Must(t, w.Lock(t.Context(), tfstate.LockInfo{ID: "ours"}))
	object, err := w.Read(t.Context())
	if bt.Must(t, err); object != nil {
		bt.Must(t, object.Close())
	}
	return w
}

func TestNoCrashLeavesAFileThatPassesForAnotherState(t *testing.T) {
	for _, serials := range [][2]int{{1, 2}, {1, 1000}, {1000, 1}} {
		dir, old, next := bt.NewDir(t), bt.State(serials[0]), bt.State(serials[1])
		dir.Put(state, old)
		w := lockedWriter(t, dir.Name(state))
		var onDisk []byte
		w.SetFsync(func(*os.File) (err error) {
			onDisk, err = os.ReadFile(dir.Name(state))
			if format := tfstate.Parse(onDisk, nil).Summary().Format; format != tfstate.Corrupt && !bytes.Equal(onDisk, next) {
				t.Errorf("a crash could leave a file that is %s: %q", format, onDisk)
			}
			return err
		})
		bt.Must(t, w.Write(t.Context(), next))
		bt.Equal(t, "content at the last fsync", onDisk, next)
	}
}

func TestAFailedFsyncIsNotForgotten(t *testing.T) {
	// A new file takes four, and its directory one.
	for failing := 1; failing <= 5; failing++ {
		w, calls := lockedWriter(t, bt.NewDir(t).Name(state)), 0
		w.SetFsync(func(*os.File) error {
			if calls++; calls == failing {
				return syscall.EIO
			}
			return nil
		})
		first := errors.Join(w.Write(t.Context(), bt.State(1)), w.Settle(t.Context(), bt.State(1)))
		for _, err := range []error{first, w.Settle(t.Context(), bt.State(1))} {
			if !errors.Is(err, backend.ErrNotDurable) || !errors.Is(err, syscall.EIO) {
				t.Errorf("fsync %d failed, and gave %v", failing, err)
			}
		}
	}
}

func TestWriteKeepsTheFileItsOwnerAndItsMode(t *testing.T) {
	dir := bt.NewDir(t)
	path := dir.Name(state)
	dir.Put(state, bt.State(1))
	bt.Must(t, os.Chmod(path, 0o640)) //nolint:gosec // A mode that we would not choose.
	before, err := os.Stat(path)
	bt.Must(t, err)
	bt.Must(t, lockedWriter(t, path).Write(t.Context(), bt.State(2)))
	after, err := os.Stat(path)
	if bt.Must(t, err); !os.SameFile(before, after) || after.Mode() != before.Mode() {
		t.Errorf("the file was replaced, or its mode went from %s to %s", before.Mode(), after.Mode())
	}
}

func TestWriteYieldsToOneWhoIgnoresTheLock(t *testing.T) {
	for name, meddle := range map[string]func(*bt.Dir){
		"in place": func(dir *bt.Dir) { dir.Put(state, bt.State(22)) },
		"replaced": func(dir *bt.Dir) { dir.Delete(state); dir.Put(state, bt.State(22)) },
	} {
		dir := bt.NewDir(t)
		dir.Put(state, bt.State(1))
		w := lockedWriter(t, dir.Name(state))
		meddle(dir)
		if err := w.Write(t.Context(), bt.State(3)); !errors.Is(err, backend.ErrChanged) {
			t.Errorf("%s: got %v, want ErrChanged", name, err)
		}
	}
}
