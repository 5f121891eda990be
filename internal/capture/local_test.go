package capture_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func scan(t *testing.T, source *capture.Source) (unsettled []string) {
	t.Helper()
	unsettled, err := source.Scan(t.Context())
	bt.Must(t, err)
	return unsettled
}

// tick waits until new files are dated after the present. Their clock is coarse.
func tick(t *testing.T) {
	dir, now := bt.NewDir(t), time.Now()
	bt.Eventually(t, "the file clock", func() bool {
		dir.Put("probe", []byte{0})
		info, err := os.Stat(dir.Name("probe"))
		return err == nil && info.ModTime().After(now)
	})
}

func TestBackupsAreEarlierHistory(t *testing.T) {
	// A copy dates files in the order of copying, whatever they hold.
	for name, order := range map[string][]int{"in place": {0, 1, 2}, "copied": {2, 1, 0}, "copied by name": {2, 0, 1}} {
		t.Run(name, func(t *testing.T) {
			dir, rig := bt.NewDir(t), capturetest.New(t)
			keys := []string{key + ".1798908224.backup", key + ".backup", key}
			for n, i := range order {
				dir.Put(keys[i], bt.State(i+1))
				bt.Must(t, os.Chtimes(dir.Name(keys[i]), time.Time{}, time.Now().Add(time.Duration(n-10)*time.Minute)))
			}
			rig.Once(dir.Backend(""))
			rig.WantStory(dir.Name(key), "1 2 3")

			dir.Put(key+".backup", bt.State(3))
			dir.Put(key, bt.State(4))
			rig.Once(dir.Backend(""))
			rig.WantStory(dir.Name(key), "1 2 3 4")
			rig.WantStory(dir.Name(key+".backup"), "")
		})
	}
}

func TestBackupOfACustomNameIsKept(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put("network.backup", bt.State(1))
	dir.Put("network", bt.State(2))
	rig.Once(dir.Backend(""))
	rig.WantStory(dir.Name("network"), "1 2")
}

func TestOldFileMovedIntoPlaceIsTheNewest(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(key, bt.State(5))
	rig.Once(dir.Backend(""))
	dir.Put(key, bt.State(2))
	bt.Must(t, os.Chtimes(dir.Name(key), time.Time{}, time.Now().Add(-time.Hour)))
	rig.Once(dir.Backend(""))
	rig.WantStory(dir.Name(key), "5 2")
}

func TestBrokenFileIsBelievedOnlyOnceQuietAndUnlocked(t *testing.T) {
	t.Parallel()
	for format, content := range map[string][]byte{"empty": {}, "corrupt": bt.State(2)[:90]} {
		t.Run(format, func(t *testing.T) {
			dir, rig := bt.NewDir(t), capturetest.New(t)
			source := rig.Attach(dir.Backend(""))
			dir.Put(key, bt.State(1))

			before := time.Now()
			dir.Put("unlocked.tfstate", content)
			bt.Eventually(t, "the unlocked file to settle", func() bool { return len(scan(t, source)) == 0 })
			// A lower bound, which no slow machine can break. File times lag by a tick.
			if waited := time.Since(before); waited < capture.SettleTime*9/10 {
				t.Errorf("it was believed after only %s", waited)
			}
			rig.WantStory(dir.Name("unlocked.tfstate"), format)

			unlock := dir.Lock(key, "ann")
			dir.Put(key, content)
			bt.Must(t, source.Once(t.Context())) // which outwaits SettleTime
			rig.WantStory(dir.Name(key), "1")
			unlock()
			bt.Must(t, source.Once(t.Context()))
			rig.WantStory(dir.Name(key), "1 "+format+"/ann")
		})
	}
}

func TestWritesAreTiedToTheirLock(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	source := rig.Attach(dir.Backend(""))
	look := func() { source.Look(t.Context(), dir.Name(key)) }
	for i, who := range []string{"ann", "bob"} {
		unlock := dir.Lock(key, who)
		dir.Put(key, bt.State(2*i+1))
		look()
		dir.Put(key, bt.State(2*i+2))
		unlock() // before the last write is seen
		look()
		tick(t)
	}
	dir.Put(key, bt.State(5))
	scan(t, source)
	rig.WantStory(dir.Name(key), "1/ann 2/ann 3/bob 4/bob 5")
}

func TestLeftoverLockIsNotBlamedForLaterWrites(t *testing.T) {
	t.Parallel()
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(local.LockInfoPath(key), bt.LockInfo("killed"))
	dir.Put(key, bt.State(1))
	rig.Once(dir.Backend(""))
	bt.Equal(t, "status", rig.Histories(dir.Name(key))[0].Locks[0].Status, snapshot.LockLeftover)

	tick(t)
	dir.Put(key, nil)
	rig.Once(dir.Backend(""))
	rig.WantStory(dir.Name(key), "1/killed empty")

	dir.Delete(local.LockInfoPath(key))
	rig.Once(dir.Backend(""))
	bt.Equal(t, "status", rig.Histories(dir.Name(key))[0].Locks[0].Status, snapshot.LockReleased)
}

// denying is a backend that may not open one name. File modes do not bind root.
type denying struct {
	backend.Backend

	name string
}

func (d denying) Open(ctx context.Context, entry backend.Entry) (*backend.Object, error) {
	if entry.Name == d.name {
		return nil, fs.ErrPermission
	}
	return d.Backend.Open(ctx, entry)
}

func TestBadFilesAreNamedUntilMended(t *testing.T) {
	dir, outside, rig := bt.NewDir(t), bt.NewDir(t), capturetest.New(t)
	outside.Put(key, bt.State(9))
	dir.Put(key, bt.State(1))
	dir.Put("private.tfstate", bt.State(1))
	for _, suffix := range []string{".tfstate", ""} { // Only what is named as a state is our business.
		bt.Must(t, syscall.Mkfifo(dir.Name("fifo"+suffix), 0o600))
		bt.Must(t, os.Symlink(outside.Name(key), dir.Name("link"+suffix)))
	}
	rig.Once(denying{dir.Backend(""), dir.Name("private.tfstate")})
	rig.WantStory(dir.Name(key), "1")
	rig.WantStory(dir.Name("link.tfstate"), "")
	rig.WantProblems("fifo.tfstate: it is not a regular file", "link.tfstate: it is a symlink out", "private.tfstate: permission denied")

	dir.Delete("fifo.tfstate")
	dir.Delete("link.tfstate")
	rig.Once(dir.Backend(""))
	rig.WantStory(dir.Name("private.tfstate"), "1")
	rig.WantProblems()
}

func TestTreeTooDeepToNameIsStated(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(key, bt.State(1))
	root, err := os.OpenRoot(dir.Name(""))
	bt.Must(t, err)
	defer root.Close()
	bt.Must(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", 25), 0o700))
	rig.Once(dir.Backend(""))
	rig.WantStory(dir.Name(key), "1")
	rig.WantProblems("file name too long")
}

func TestMissingSourceIsNoDeletion(t *testing.T) {
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(key, bt.State(1))
	rig.Once(dir.Backend("app"))
	dir.Delete("app") // as when a volume is not mounted
	if err := rig.Attach(dir.Backend("app")).Once(t.Context()); err == nil {
		t.Error("a missing source gave no error")
	}
	rig.WantProblems("unreachable " + dir.Name("app"))
	rig.WantStory(dir.Name(key), "1")
}

func TestALockedBackendCacheIsNoState(t *testing.T) {
	for _, cache := range []string{".terraform/terraform.tfstate", "data-dir/terraform.tfstate"} {
		dir, rig := bt.NewDir(t), capturetest.New(t)
		dir.Put(cache, nil)
		source, unlock := rig.Attach(dir.Backend("")), dir.Lock(cache, "init")
		scan(t, source)
		dir.Put(cache, []byte(`{"version": 3, "serial": 1, "lineage": "own", "backend": {"type": "http", "config": {}}}`))
		unlock()
		scan(t, source)
		rig.Once(dir.Backend(""))
		rig.WantStory(dir.Name(cache), "")
	}
}

// midWrite is content that calls a function once it has been written.
type midWrite func()

func (f midWrite) WriteTo(w io.Writer) (int64, error) {
	n, err := w.Write(bt.State(1))
	f()
	return int64(n), err
}

func TestOnlyOurOwnUnfinishedFileIsPassedOver(t *testing.T) {
	const dated = ".terraform.tfstate.20260301100000"
	dir, rig := bt.NewDir(t), capturetest.New(t)
	dir.Put(dated, bt.State(2))
	bt.Must(t, local.WritePrivate(dir.Name("old.tfstate"), midWrite(func() { rig.Once(dir.Backend("")) })))
	rig.Once(dir.Backend(""))

	rig.WantStory(dir.Name(dated), "2")
	rig.WantStory(dir.Name("old.tfstate"), "1")
	states, err := rig.Archive.States(t.Context())
	bt.Must(t, err)
	bt.Equal(t, "states", len(states), 2)
}
