// Package tfstate reads Terraform and OpenTofu state files.
//
// A Document is a file's exact bytes, whatever they are, held as pieces that
// successive versions share. A State is what a readable Document means.
package tfstate

import (
	"bufio"
	"crypto/sha256"
	"io"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Document is the exact content of a file. It is immutable and safe for
// concurrent use.
type Document struct {
	pieces []*Piece

	size    func() int64
	index   func() map[uint64]int // piece hash to first position
	summary func() Summary
}

// Parse returns data as a Document. It never fails: Summary says what the
// bytes turned out to be. It keeps no reference to data.
//
// previous may be nil. If it is a recent version of the same state, Parse
// shares its pieces and parses only what changed.
func Parse(data []byte, previous *Document) *Document {
	if previous == nil {
		previous = Assemble(nil)
	}
	if pieces, ok := split(data, previous, new(budgetFor(int64(len(data))))); ok {
		return Assemble(pieces)
	}
	return Assemble(splitOpaque(data, previous))
}

// Assemble returns the Document that had these pieces.
func Assemble(pieces []*Piece) *Document {
	d := &Document{pieces: pieces}
	d.size = sync.OnceValue(func() (size int64) {
		for _, p := range pieces {
			size += int64(len(p.text))
		}
		return size
	})
	d.summary = sync.OnceValue(d.summarise)
	d.index = sync.OnceValue(func() map[uint64]int {
		index := make(map[uint64]int, len(pieces)*2/3)
		for i, p := range slices.Backward(pieces) {
			index[p.hash()] = i
		}
		return index
	})
	return d
}

// Pieces returns the document's pieces in order. Callers must not modify it.
func (d *Document) Pieces() []*Piece { return d.pieces }

// Size returns the length of the file in bytes.
func (d *Document) Size() int64 { return d.size() }

// Summary returns what kind of file this is and its headline facts.
func (d *Document) Summary() Summary { return d.summary() }

// Find returns the position of a piece equal to p.
func (d *Document) Find(p *Piece) (int, bool) {
	i, ok := d.index()[p.hash()]
	return i, ok && d.pieces[i].Equal(p)
}

// Bytes returns a copy of the file.
func (d *Document) Bytes() []byte {
	data := make([]byte, 0, d.size())
	for _, p := range d.pieces {
		data = append(data, p.text...)
	}
	return data
}

// WriteTo writes the file to w.
func (d *Document) WriteTo(w io.Writer) (int64, error) {
	buffered := bufio.NewWriterSize(w, int(min(d.size(), 256<<10)))
	var written int64
	for _, p := range d.pieces {
		n, err := buffered.WriteString(p.text)
		if written += int64(n); err != nil {
			return written, err
		}
	}
	return written, buffered.Flush()
}

// SHA256 hashes the file.
func (d *Document) SHA256() (sum [sha256.Size]byte) {
	h := sha256.New()
	for _, p := range d.pieces {
		h.Write(unsafe.Slice(unsafe.StringData(p.text), len(p.text))) //nolint:gosec // A hash only reads its input.
	}
	h.Sum(sum[:0])
	return sum
}

func (d *Document) opaque() bool { return len(d.pieces) == 0 || d.pieces[0].role == Opaque }

// UTF8 returns text as UTF-8 without a byte order mark. Editors add one, and
// PowerShell redirects output as UTF-16.
func UTF8(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // it replaces bad input rather than failing
	return decoded
}
