package snapshot

import (
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

const (
	// chunkSize is how many new bytes go into one chunk. Chunks bound the memory
	// of compression and let both cores work on a full copy.
	chunkSize = 1 << 20
	// maxModel keeps a dictionary within the compressor's window.
	maxModel = chunkSize / 2
)

// span is a run of a base document's pieces.
type span struct{ start, count int }

// step is a new piece, or else a run of pieces copied from the base.
type step struct {
	literal *tfstate.Piece
	copied  span
}

// delta describes a stretch of a document in terms of a base document.
type delta struct {
	steps   []step
	models  []span // pieces that the literals resemble: the compressor's dictionary
	literal int    // bytes in the literals
	model   int    // bytes in the models
}

// planner walks a document beside its base.
type planner struct {
	base   *tfstate.Document
	old    []*tfstate.Piece
	cursor int // the base piece that is expected next
	deltas []delta

	openings map[tfstate.ResourceAddress]int // see likeResource
}

// plan describes doc as deltas against base, one for each chunk. Against an
// empty base, they make a full copy.
func plan(doc, base *tfstate.Document) []delta {
	p := &planner{base: base, old: base.Pieces()}
	for _, piece := range doc.Pieces() {
		if i, ok := p.find(piece); ok {
			p.addCopy(i)
		} else {
			p.addLiteral(piece)
		}
	}
	return p.deltas
}

func (p *planner) find(piece *tfstate.Piece) (int, bool) {
	if p.cursor < len(p.old) && p.old[p.cursor].Equal(piece) {
		return p.cursor, true
	}
	if !piece.Landmark() {
		return 0, false
	}
	return p.base.Find(piece)
}

func (p *planner) current() *delta {
	if n := len(p.deltas); n == 0 || p.deltas[n-1].literal >= chunkSize || p.deltas[n-1].model >= maxModel {
		p.deltas = append(p.deltas, delta{})
	}
	return &p.deltas[len(p.deltas)-1]
}

func (p *planner) addCopy(i int) {
	p.cursor = i + 1
	d := p.current()
	if n := len(d.steps); n == 0 || d.steps[n-1].literal != nil || !d.steps[n-1].copied.extend(i) {
		d.steps = append(d.steps, step{copied: span{i, 1}})
	}
}

func (p *planner) addLiteral(piece *tfstate.Piece) {
	d := p.current()
	d.steps = append(d.steps, step{literal: piece})
	d.literal += len(piece.Text())

	i, ok := p.modelFor(piece)
	if !ok {
		return
	}
	p.cursor = i + 1
	size, n := len(p.old[i].Text()), len(d.models)
	if size > maxModel || n > 0 && d.models[n-1].end() == i+1 {
		return
	}
	d.model += size
	if n == 0 || !d.models[n-1].extend(i) {
		d.models = append(d.models, span{i, 1})
	}
}

// modelFor picks the piece that a new one replaces, or else one of its kind.
func (p *planner) modelFor(piece *tfstate.Piece) (int, bool) {
	if piece.Role() == tfstate.Opening && len(p.old) > 0 {
		if i, ok := p.likeResource(piece.Header().ResourceAddress); ok {
			return i, true
		}
	}
	for _, i := range []int{p.cursor, p.cursor - 1} {
		if 0 <= i && i < len(p.old) && p.old[i].Role() == piece.Role() {
			return i, true
		}
	}
	return 0, false
}

// likeResource finds the base's resource with the same type and name, as after
// a module is renamed, or else one of the same type.
func (p *planner) likeResource(a tfstate.ResourceAddress) (int, bool) {
	keys := func(a tfstate.ResourceAddress) [2]tfstate.ResourceAddress {
		return [2]tfstate.ResourceAddress{{Type: a.Type, Name: a.Name}, {Type: a.Type}}
	}
	if p.cursor < len(p.old) && p.old[p.cursor].Role() == tfstate.Opening && keys(p.old[p.cursor].Header().ResourceAddress) == keys(a) {
		return p.cursor, true
	}
	if p.openings == nil {
		p.openings = map[tfstate.ResourceAddress]int{}
		for i, piece := range p.old {
			if piece.Role() == tfstate.Opening {
				for _, key := range keys(piece.Header().ResourceAddress) {
					p.openings[key] = i
				}
			}
		}
	}
	for _, key := range keys(a) {
		if i, ok := p.openings[key]; ok {
			return i, true
		}
	}
	return 0, false
}

func (s span) end() int { return s.start + s.count }

// extend adds piece i to the span if it comes next.
func (s *span) extend(i int) bool {
	if s.end() != i {
		return false
	}
	s.count++
	return true
}

// Edit is a stretch of a document: new text, or else bytes of a base document.
type Edit struct {
	Text           string
	Offset, Length int64
}

// Edits describes doc in terms of base, for a reader that knows nothing of pieces.
func Edits(doc, base *tfstate.Document) (edits []Edit) {
	offsets := make([]int64, len(base.Pieces())+1)
	for i, p := range base.Pieces() {
		offsets[i+1] = offsets[i] + int64(len(p.Text()))
	}
	for _, d := range plan(doc, base) {
		for _, s := range d.steps {
			if s.literal != nil {
				edits = append(edits, Edit{Text: s.literal.Text()})
			} else {
				edits = append(edits, Edit{Offset: offsets[s.copied.start], Length: offsets[s.copied.end()] - offsets[s.copied.start]})
			}
		}
	}
	return edits
}
