package restore

import (
	"os"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
)

// Access is what a person said about how to reach and lock a state.
type Access struct {
	Config *config.Config
	Dirs   []*workdir.Dir // working directories that the person named or stands in

	NoLock   bool
	Lockfile bool
	Table    string
	NoTable  bool // whatever a recorded backend cache says
}

// Enter adds the directories among what a person typed, and then the current
// one. It returns why any of them could not be read.
func (a *Access) Enter(typed ...string) (unread []error) {
	for _, path := range append(typed, ".") {
		if !isDir(path) {
			continue
		}
		if dir, err := workdir.Read(path); err == nil {
			a.Dirs = append(a.Dirs, dir)
		} else {
			unread = append(unread, err)
		}
	}
	return unread
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
