package artifact

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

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
