package leak

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/index"
)

// The limits allow for a million files.
const (
	maxIndexSize = 128 << 20
	maxNamesSize = 128 << 20
)

// gitIndex holds the paths that a repository tracks.
type gitIndex struct {
	names []string // sorted; a sparse index has a directory as "dir/"
	err   error    // why names may be incomplete
}

var (
	errIndexFormat = errors.New("its index is damaged, or is that of a SHA-256 repository")
	errIndexSplit  = errors.New("its index is split, or needs an extension that this release does not know; `git update-index --no-split-index` joins it")
	errIndexSparse = errors.New("the file lies outside its sparse checkout")
	errIndexNames  = errors.New("the names in its index are together longer than the limit of 128 MiB")
)

func decodeIndex(data []byte) gitIndex {
	const hashSize, sparseExtension = 20, "sdir\x00\x00\x00\x00"
	var decoded index.Index
	var x gitIndex
	// Entries come before extensions and the checksum, so they survive both errors.
	switch err := index.NewDecoder(&nameLimiter{Reader: bytes.NewReader(data), index: &decoded}).Decode(&decoded); {
	case err == nil:
	case errors.Is(err, index.ErrInvalidChecksum) && bytes.HasSuffix(data, make([]byte, hashSize)): // index.skipHash
	case errors.Is(err, index.ErrUnknownExtension) && bytes.Contains(data, []byte(sparseExtension)):
	case errors.Is(err, index.ErrUnknownExtension):
		x.err = errIndexSplit
	case errors.Is(err, errIndexNames):
		return gitIndex{err: errIndexNames}
	default:
		return gitIndex{err: errIndexFormat}
	}
	for _, entry := range decoded.Entries {
		x.names = append(x.names, entry.Name)
	}
	slices.Sort(x.names)
	return x
}

func (x gitIndex) has(name string) (bool, error) {
	if _, found := slices.BinarySearch(x.names, name); found {
		return true, nil
	}
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if _, found := slices.BinarySearch(x.names, name[:i+1]); found {
			return false, errIndexSparse
		}
	}
	return false, x.err
}

// nameLimiter feeds the decoder an entry or so at a time, and stops once the
// names are too long. In version 4 each can repeat all of the one before, so a
// small index could fill the memory.
type nameLimiter struct {
	io.Reader

	index         *index.Index
	entries, size int
}

func (l *nameLimiter) Read(p []byte) (int, error) {
	const minEntrySize = 64
	for ; l.entries < len(l.index.Entries); l.entries++ {
		l.size += len(l.index.Entries[l.entries].Name)
	}
	if l.size > maxNamesSize {
		return 0, errIndexNames
	}
	return l.Reader.Read(p[:min(len(p), minEntrySize)])
}
