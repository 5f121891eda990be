package artifact

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/leak"
)

var remoteName = regexp.MustCompile(`(?m)^\s*url\s*=.*[/:]([\w.-]+?)(\.git)?/?\s*$`)

// seat returns Facts.Seat for a working directory.
func seat(dir string) string {
	top, ok := leak.Checkout(dir)
	if !ok {
		return filepath.Base(dir)
	}
	repository := filepath.Base(top)
	if name := remoteName.FindSubmatch(gitConfig(top)); name != nil {
		repository = string(name[1])
	}
	return repository + dir[len(top):]
}

// gitConfig returns nothing if it cannot be read.
func gitConfig(top string) []byte {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil
	}
	defer root.Close()
	f, err := root.OpenFile(".git/config", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(f, 64<<10))
	return text
}

// Deleted returns the states, plans and backend caches, known by their names,
// that are gone from the source although the repository that it lies in tracks
// them. Inspect takes each without data.
func (in *Inspector) Deleted() []string {
	if in.repos == nil {
		return nil
	}
	return slices.DeleteFunc(in.repos.Below(in.source), func(name string) bool { return !in.isDeleted(name) })
}

func (in *Inspector) isDeleted(name string) bool {
	if in.repos == nil || committable(name) == "" {
		return false
	}
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	tracked, _ := in.repos.Tracked(name) // With an error, it is not known to be.
	return tracked
}

// committable returns the kind of a file whose name shows that it does not belong
// in git, or "".
func committable(name string) Kind {
	if backend.NamedAsState(strings.TrimSuffix(name, ".backup")) {
		return State
	}
	if kind := Named(name); kind == SavedPlan || kind == Cache {
		return kind
	}
	return ""
}
