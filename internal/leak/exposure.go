package leak

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"
)

// ReadableByOthers reports whether any user of the machine can read a file: its
// mode allows it, and every directory above lets them through.
func ReadableByOthers(path string) bool {
	const othersRead, othersSearch = 0o004, 0o001
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return false
	}
	for needed := fs.FileMode(othersRead); ; path, needed = filepath.Dir(path), othersSearch {
		if info, err := os.Stat(path); err != nil || info.Mode()&needed == 0 {
			return false
		}
		if path == filepath.Dir(path) {
			return true
		}
	}
}

// Repos tells which files git tracks. It reads a repository's index and runs
// nothing, since a repository can configure commands for git to run. The zero
// value is ready to use, and is safe for concurrent use.
type Repos struct {
	mutex   sync.Mutex
	indexes map[string]stampedIndex // by path
}

type stampedIndex struct {
	gitIndex

	stamp fs.FileInfo
}

// maxIndexes bounds the cache on a machine where checkouts come and go.
const maxIndexes = 64

// Tracked reports whether the nearest repository above path tracks it. It reads
// nothing outside root, so it does not see a repository that starts above root.
// An error means that it cannot tell.
func (r *Repos) Tracked(root, path string) (bool, error) {
	t, err := openTree(root)
	if err != nil {
		return false, err
	}
	defer t.Close()
	name, err := t.name(path)
	if err != nil {
		return false, err
	}
	for dir := name; dir != "."; {
		dir = filepath.Dir(dir)
		index, err := r.indexOf(t, dir)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		tracked := false
		if err == nil {
			tracked, err = index.has(strings.TrimPrefix(name, dir+"/"))
		}
		if err != nil {
			return false, fmt.Errorf("cannot tell what git tracks in %s: %w", filepath.Join(t.Name(), dir), err)
		}
		return tracked, nil
	}
	return false, nil
}

// indexOf returns the index of the checkout that starts at dir.
func (r *Repos) indexOf(t tree, dir string) (gitIndex, error) {
	gitDir, err := t.gitDir(dir)
	if err != nil {
		return gitIndex{}, err
	}
	f, info, err := t.open(filepath.Join(gitDir, "index"))
	if err != nil {
		return gitIndex{}, err
	}
	defer f.Close()

	r.mutex.Lock()
	defer r.mutex.Unlock()
	if known, ok := r.indexes[f.Name()]; ok && sameStamp(known.stamp, info) {
		return known.gitIndex, nil
	}
	data, err := readAtMost(f, info, maxIndexSize)
	if err != nil {
		return gitIndex{}, err
	}
	if r.indexes == nil || len(r.indexes) >= maxIndexes {
		r.indexes = map[string]stampedIndex{}
	}
	index := decodeIndex(data)
	r.indexes[f.Name()] = stampedIndex{index, info}
	return index, nil
}

func sameStamp(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// tree is a directory that reads cannot leave.
type tree struct{ *os.Root }

func openTree(root string) (tree, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return tree{}, err
	}
	opened, err := os.OpenRoot(root)
	return tree{opened}, err
}

// name returns a path relative to the tree.
func (t tree) name(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if t.Name() == "/" { // No link leads out of this one, but os.Root refuses absolute links.
		path = resolved(path)
	}
	for _, root := range []string{t.Name(), resolved(t.Name())} { // git writes resolved paths
		if name, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("it leads out of %s, and is not followed; name the path itself", t.Name())
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolved(dir), filepath.Base(path))
	}
	return path
}

// gitDir returns where the checkout at dir keeps its index. In a worktree or a
// submodule, .git is a file that points there.
func (t tree) gitDir(dir string) (string, error) {
	const maxPointer = 8 << 10
	dotGit, err := t.name(filepath.Join(t.Name(), dir, ".git"))
	if err != nil {
		return "", err
	}
	if info, err := t.Stat(dotGit); err != nil || info.IsDir() {
		return dotGit, err
	}
	f, info, err := t.open(dotGit)
	if err != nil {
		return "", err
	}
	defer f.Close()
	pointer, err := readAtMost(f, info, maxPointer)
	if err != nil {
		return "", err
	}
	pointer, ok := bytes.CutPrefix(bytes.TrimSpace(pointer), []byte("gitdir: "))
	if !ok {
		return "", errors.New("its .git is neither a directory nor a pointer to one")
	}
	if filepath.IsAbs(string(pointer)) {
		return t.name(string(pointer))
	}
	return t.name(filepath.Join(t.Name(), dir, string(pointer)))
}

// open opens a regular file, and nothing else: opening a device can have effects.
func (t tree) open(name string) (*os.File, fs.FileInfo, error) {
	notRegular := fmt.Errorf("its %s is not a regular file", filepath.Base(name))
	if info, err := t.Stat(name); err != nil {
		return nil, nil, err
	} else if !info.Mode().IsRegular() {
		return nil, nil, notRegular
	}
	// Without O_NONBLOCK, a FIFO put in its place since would hang us.
	f, err := t.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(notRegular, err, f.Close())
	}
	return f, info, nil
}

func readAtMost(f *os.File, info fs.FileInfo, limit int64) ([]byte, error) {
	if info.Size() > limit {
		return nil, fmt.Errorf("its %s is larger than the limit of %s", info.Name(), humanize.IBytes(uint64(limit))) //nolint:gosec // Limits are positive.
	}
	data := make([]byte, info.Size())
	_, err := io.ReadFull(f, data)
	return data, err
}
