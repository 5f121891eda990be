package tfstate

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// MaxDepth is how deeply one instance or output may nest. Custom resource
// definitions, the deepest values in real states, stay under a hundred.
const MaxDepth = 256

// MaxValues is how many names and values one instance, or the outputs, may hold.
// Comparing them takes hundreds of bytes for each.
const MaxValues = 1_000_000

const (
	jsonSpace  = " \t\r\n"
	opaqueSize = 256 << 10
)

// Terraform's own decoder accepts both, and checking for them costs time.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// splitter cuts a file into pieces and validates it on the way. Where the file
// goes on exactly as the previous version did, it takes that version's piece
// unparsed, so the work follows the size of the change. The result depends on
// the bytes alone, never on the previous version.
type splitter struct {
	data   []byte
	start  int // of the piece being scanned
	pos    int
	failed bool
	pieces []*Piece
	budget budget

	previous *Document
	cursor   int // the piece of previous that is expected next

	buffer  bytes.Buffer
	decoder jsontext.Decoder
}

// split returns the pieces of a JSON object whose "resources" and their
// "instances" are lists of objects. It spends from b, and fails if that runs out.
func split(data []byte, previous *Document, b *budget) ([]*Piece, bool) {
	s := &splitter{data: data, previous: previous, budget: *b, pieces: make([]*Piece, 0, len(previous.pieces)+16)}
	s.syntax("{")
	for last := byte(','); last == ','; {
		s.spend(0)
		if last = s.take(Field, s.field); last == '[' {
			s.list(s.resource)
			last = s.syntax(",}")
		}
	}
	if s.skipSpace(); s.pos > s.start {
		s.cut(Syntax)
	}
	*b = s.budget
	return s.pieces, !s.failed && s.pos == len(data)
}

// splitOpaque cuts data into slices of equal size.
func splitOpaque(data []byte, previous *Document) []*Piece {
	s := &splitter{data: data, previous: previous}
	for slice := range slices.Chunk(data, opaqueSize) {
		s.pos += len(slice)
		s.cut(Opaque)
	}
	return s.pieces
}

// list splits a list whose "[" ended the last piece. Each call of element
// returns the separator after one element.
func (s *splitter) list(element func() byte) {
	if s.peek() == ']' {
		s.syntax("]")
		return
	}
	for last := byte(','); last == ','; {
		last = element()
	}
}

func (s *splitter) resource() byte {
	s.spend(0)
	start := s.start
	last := s.take(Opening, s.opening)
	if last != '[' {
		return last
	}
	header, instances := s.start-start, 0
	s.list(func() byte {
		instances++
		s.spend(header)
		return s.take(Instance, s.instance)
	})
	start = s.start
	last = s.take(Closing, s.closing)
	if s.budget -= budget(instances) * budget(s.start-start); s.budget < 0 { // The address may be there instead.
		s.failed = true
	}
	return last
}

func (s *splitter) spend(repeated int) { s.failed = s.failed || !s.budget.spend(repeated) }

// take adds the next piece and returns its last byte, or zero after a failure.
func (s *splitter) take(role Role, scan func()) byte {
	if s.failed {
		return 0
	}
	if p := s.expected(role); p != nil && hasPrefix(s.data[s.start:], p.text) {
		s.pieces = append(s.pieces, p)
		s.cursor++
		s.start += len(p.text)
		s.pos = s.start
		return s.data[s.pos-1]
	}
	scan()
	return s.cut(role)
}

func (s *splitter) syntax(oneOf string) byte {
	s.expect(oneOf)
	return s.cut(Syntax)
}

// cut ends the scanned piece and finds our place in the previous version again.
func (s *splitter) cut(role Role) byte {
	if s.failed {
		return 0
	}
	text := s.data[s.start:s.pos]
	s.start = s.pos
	if s.expected(role) != nil {
		s.cursor++
	}
	var p *Piece
	if i, ok := s.previous.index()[maphash.Bytes(pieceSeed, text)]; ok {
		if old := s.previous.pieces[i]; old.role == role && old.text == string(text) {
			if p = old; p.Landmark() {
				s.cursor = i + 1
			}
		}
	}
	if p == nil {
		p = NewPiece(role, string(text), 0)
	}
	s.pieces = append(s.pieces, p)
	return text[len(text)-1]
}

func (s *splitter) expected(role Role) *Piece {
	if old := s.previous.pieces; s.cursor < len(old) && old[s.cursor].role == role {
		return old[s.cursor]
	}
	return nil
}

func (s *splitter) field() {
	if !s.member("resources") {
		s.expect(",}")
	}
}

// opening scans up to a resource's instances, or all of one that has none.
func (s *splitter) opening() {
	s.expect("{")
	for next := byte(','); next == ','; next = s.expect(",}") {
		if s.member("instances") {
			return
		}
	}
	s.expect(",]")
}

func (s *splitter) instance() {
	s.failed = s.peek() != '{'
	s.value()
	s.expect(",]")
}

func (s *splitter) closing() {
	for s.expect(",}") == ',' {
		s.name()
		s.value()
	}
	s.expect(",]")
}

// member scans one member of an object. If that is the named list, it stops
// after the "[" and reports true.
func (s *splitter) member(list string) bool {
	if s.name() == list && s.peek() != 'n' {
		s.expect("[")
		return true
	}
	s.value()
	return false
}

func (s *splitter) name() string {
	s.failed = s.failed || s.peek() != '"'
	name := s.value()
	s.expect(":")
	return gjson.ParseBytes(name).Str
}

func (s *splitter) value() []byte {
	if s.failed {
		return nil
	}
	s.buffer = *bytes.NewBuffer(s.data[s.pos:]) // the decoder reads a Buffer in place
	s.decoder.Reset(&s.buffer, lenient...)
	value, err := s.decoder.ReadValue()
	if err != nil {
		s.failed = true
		return nil
	}
	end := s.pos + int(s.decoder.InputOffset())
	value = s.data[end-len(value) : end]
	if holdsMore(value, MaxValues) {
		s.budget = -1
	}
	s.pos, s.failed = end, s.budget < 0 || nestsDeeper(value, MaxDepth)
	return value
}

func (s *splitter) expect(oneOf string) byte {
	c := s.peek()
	if s.failed || c != oneOf[0] && c != oneOf[len(oneOf)-1] {
		s.failed = true
		return 0
	}
	s.pos++
	return c
}

func (s *splitter) peek() byte {
	if s.skipSpace(); s.pos == len(s.data) {
		return 0
	}
	return s.data[s.pos]
}

func (s *splitter) skipSpace() {
	s.pos = len(s.data) - len(bytes.TrimLeft(s.data[s.pos:], jsonSpace))
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// holdsMore reports whether JSON text has more than limit names and values.
func holdsMore(text []byte, limit int) bool {
	if len(text) < 2*limit {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	for limit >= 0 {
		if token, err := decoder.ReadToken(); err != nil {
			return false
		} else if token.Kind() != '}' && token.Kind() != ']' {
			limit--
		}
	}
	return true
}

// nestsDeeper reports whether JSON text opens more than limit levels.
func nestsDeeper(text []byte, limit int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= limit {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	for decoder.StackDepth() <= limit {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
