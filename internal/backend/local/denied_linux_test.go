package local_test

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// obeyModes makes file modes bind this goroutine, even if it is root's.
func obeyModes(t *testing.T) {
	runtime.LockOSThread() // and never unlocked, so that the thread ends with the test
	var none [2]unix.CapUserData
	bt.Must(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}

func TestUnreadableNamesHideNothingElse(t *testing.T) {
	dir := bt.NewDir(t)
	dir.Put(state, bt.State(1))
	bt.Must(t, os.Mkdir(dir.Name("private"), 0))
	bt.Must(t, os.WriteFile(dir.Name("private.tfstate"), nil, 0))
	obeyModes(t)

	b := dir.Backend("")
	entries := bt.List(t, b)
	_, openErr := b.Open(t.Context(), entries[dir.Name("private.tfstate")])
	if dirErr := entries[dir.Name("private")+"/"].Err; !errors.Is(dirErr, fs.ErrPermission) || !errors.Is(openErr, fs.ErrPermission) {
		t.Errorf("the directory gave %v and the file %v, want both denied", dirErr, openErr)
	}
	bt.Equal(t, "the readable state is listed", entries[dir.Name(state)].Present, true)
}
