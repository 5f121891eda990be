package tfstate

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// Role says where in a file's grammar a piece stands. The numbers are part of
// the archive format.
type Role uint8

// A split file reads: Syntax Field* (Opening Instance* Closing)* Field* Syntax.
const (
	Opaque   Role = iota // a slice of a file that could not be split
	Syntax               // brackets and space that belong to nothing else
	Field                // a top-level member; for "resources", only up to its "["
	Opening              // a resource, up to the "[" of its instances
	Instance             // one element of a resource's instances
	Closing              // the rest of a resource
)

// Mark is a byte that a higher layer derives from a piece's text and leaves on
// the piece, so that the work is done once however many versions share it.
// Zero means unmarked.
type Mark uint8

// Piece is an immutable stretch of a file. It ends with the separator that
// follows it, so no piece is a prefix of another in the same role. Versions of
// a state share the pieces that did not change.
type Piece struct {
	text   string
	hashed atomic.Uint64 // zero until it is needed
	header atomic.Pointer[Header]
	mark   atomic.Uint32
	role   Role
}

var pieceSeed = maphash.MakeSeed()

// NewPiece returns a piece that an earlier split produced.
func NewPiece(role Role, text string, mark Mark) *Piece {
	p := &Piece{role: role, text: text}
	p.SetMark(mark)
	return p
}

func (p *Piece) hash() uint64 {
	h := p.hashed.Load()
	if h == 0 {
		h = maphash.String(pieceSeed, p.text)
		p.hashed.Store(h)
	}
	return h
}

// Role returns the piece's place in the grammar.
func (p *Piece) Role() Role { return p.role }

// Text returns the piece's exact bytes.
func (p *Piece) Text() string { return p.text }

// Mark returns what SetMark left on the piece.
func (p *Piece) Mark() Mark { return Mark(p.mark.Load() & 0xff) }

// SetMark leaves m on the piece. It is safe for concurrent use.
func (p *Piece) SetMark(m Mark) { p.mark.Store(uint32(m)) }

// Equal reports whether two pieces have the same role and bytes.
func (p *Piece) Equal(q *Piece) bool {
	return p == q || p.role == q.role && p.text == q.text
}

// Landmark reports whether finding this piece in another version says where in
// that version we are. Brackets repeat everywhere, so they do not.
func (p *Piece) Landmark() bool { return p.role != Syntax && p.role != Closing }

// Header returns the members of a resource that an Opening or Closing holds.
// Terraform puts them all in the Opening; a tool that sorts keys does not.
func (p *Piece) Header() *Header {
	if h := p.header.Load(); h != nil {
		return h
	}
	members := p.text
	if p.role == Closing {
		members = "{" + members
	}
	h := new(Header)
	gjson.Parse(members).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "module":
			h.Module = value.Str
		case "mode":
			h.Data = value.Str == "data"
		case "type":
			h.Type = value.Str
		case "name":
			h.Name = value.Str
		case "provider":
			h.Provider = value.Str
		}
		return true
	})
	p.header.Store(h)
	return h
}

// Member returns the name and value of a Field.
func (p *Piece) Member() (string, gjson.Result) {
	text := p.body()
	name := gjson.Parse(text)
	_, value, _ := strings.Cut(text[len(name.Raw):], ":")
	return name.Str, gjson.Parse(value)
}

// body returns the text without its closing separator and outer space.
func (p *Piece) body() string {
	return strings.Trim(p.text[:len(p.text)-1], jsonSpace)
}
