package leak

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Repos tells which files of a source git tracks. It reads a repository's index
// and runs nothing, since a repository can configure commands for git to run.
// It is safe for concurrent use.
type Repos struct {
	root string // the checkout that the source lies in, or else the source
	home string // that checkout's git directory, the one place outside root that is read

	mutex   sync.Mutex
	indexes map[string]stampedIndex // by path
}

type stampedIndex struct {
	gitIndex

	stamp fs.FileInfo
}

// maxIndexes bounds the cache on a machine where checkouts come and go.
const maxIndexes = 64

// NewRepos returns one for the source at an absolute path without links. The
// user chose the source, and so the repository that it lies in, even if that is
// a worktree or a submodule whose index is elsewhere.
func NewRepos(source string) *Repos {
	top, ok := Checkout(source)
	if !ok {
		return &Repos{root: source}
	}
	r := &Repos{root: top}
	if t, err := openTree(top); err == nil { // Tracked meets any error again.
		defer t.Close()
		r.home, _ = t.gitDir(".")
	}
	return r
}

// Checkout returns the root of the git checkout that an absolute path lies in.
func Checkout(path string) (string, bool) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
			return path, true
		}
	}
	return "", false
}

// Tracked reports whether the nearest repository above path tracks it. An error
// means that it cannot tell.
func (r *Repos) Tracked(path string) (bool, error) {
	for dir := filepath.Dir(path); r.holds(dir); dir = filepath.Dir(dir) {
		index, err := r.indexOf(dir)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			if dir == r.root { // which is its own parent if it is "/"
				break
			}
			continue
		}
		tracked := false
		if err == nil {
			tracked, err = index.has(strings.TrimPrefix(path, dir+"/"))
		}
		if err != nil {
			return false, fmt.Errorf("cannot tell what git tracks in %s: %w", dir, err)
		}
		return tracked, nil
	}
	return false, nil
}

// Below returns the paths under dir that the repository which the source lies in
// tracks, as far as its index can be read.
func (r *Repos) Below(dir string) (paths []string) {
	index, _ := r.indexOf(r.root) // Tracked reports it, of each file that matters.
	for _, name := range index.names {
		// Join cleans, so that no name leads out.
		if path := filepath.Join(r.root, name); strings.HasPrefix(path, dir+"/") {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r *Repos) holds(path string) bool {
	name, err := filepath.Rel(r.root, path)
	return err == nil && filepath.IsLocal(name)
}

// indexOf returns the index of the checkout that starts at dir.
func (r *Repos) indexOf(dir string) (gitIndex, error) {
	if dir == r.root && r.home != "" {
		home, err := openTree(r.home)
		if err != nil {
			return gitIndex{}, err
		}
		defer home.Close()
		return r.load(home, "index")
	}
	t, err := openTree(r.root)
	if err != nil {
		return gitIndex{}, err
	}
	defer t.Close()
	gitDir, err := t.gitDir(r.relative(dir))
	if err != nil {
		return gitIndex{}, err
	}
	if !r.holds(gitDir) {
		return gitIndex{}, errors.New("its .git leads out of the source, and is not followed; name that directory itself")
	}
	return r.load(t, filepath.Join(r.relative(gitDir), "index"))
}

// relative is for a path that r holds.
func (r *Repos) relative(path string) string {
	return filepath.Join(".", strings.TrimPrefix(path, r.root))
}

func (r *Repos) load(t tree, name string) (gitIndex, error) {
	f, info, err := t.open(name)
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

// gitDir returns the absolute path of the directory where the checkout at dir
// keeps its index. In a worktree or a submodule, .git is a file that points there.
func (t tree) gitDir(dir string) (string, error) {
	const maxPointer = 8 << 10
	dotGit := filepath.Join(dir, ".git")
	if info, err := t.Stat(dotGit); err != nil {
		return "", err
	} else if info.IsDir() {
		return filepath.Join(t.Name(), dotGit), nil
	}
	pointer, err := t.read(dotGit, maxPointer)
	if err != nil {
		return "", err
	}
	pointer, ok := bytes.CutPrefix(bytes.TrimSpace(pointer), []byte("gitdir: "))
	if !ok {
		return "", errors.New("its .git is neither a directory nor a pointer to one")
	}
	if filepath.IsAbs(string(pointer)) {
		return filepath.Clean(string(pointer)), nil
	}
	return filepath.Join(t.Name(), dir, string(pointer)), nil
}
