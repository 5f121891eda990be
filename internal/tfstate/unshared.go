package tfstate

import "slices"

// Unshared returns the resources of each state, cut down to the instances that
// the other does not have, byte for byte, under the same header. It may return
// more than that, as when resources were reordered, but never less. For
// neighbouring versions its cost is little more than comparing pointers.
func Unshared(before, after *State) (gone, come []Resource) {
	inBefore, inAfter := before.doc.finder(), after.doc.finder()
	old, next := before.doc.pieces, after.doc.pieces
	for {
		old, next = skipShared(old, next)
		b, oldRest := nextResource(old)
		a, nextRest := nextResource(next)
		switch {
		case b.Opening == nil && a.Opening == nil:
			return gone, come
		case a.Opening == nil:
			gone, old = append(gone, b), oldRest
		case b.Opening == nil:
			come, next = append(come, a), nextRest
		case b.Header() == a.Header():
			if b.Instances, a.Instances = unsharedPieces(b.Instances, a.Instances); len(b.Instances)+len(a.Instances) > 0 {
				gone, come = append(gone, b), append(come, a)
			}
			old, next = oldRest, nextRest
		case nearby(oldRest, a.named()):
			gone, old = append(gone, b), oldRest
		case nearby(nextRest, b.named()), !inBefore(a.named()):
			come, next = append(come, a), nextRest
		case !inAfter(b.named()):
			gone, old = append(gone, b), oldRest
		default:
			gone, come, old, next = append(gone, b), append(come, a), oldRest, nextRest
		}
	}
}

// named returns the piece that holds the resource's name.
func (r Resource) named() *Piece {
	if r.Opening.Header().Name == "" && r.Closing != nil {
		return r.Closing
	}
	return r.Opening
}

// skipShared drops the whole resources at the start that are the same.
func skipShared(old, next []*Piece) (_, _ []*Piece) {
	const stride = 16
	same, n := 0, min(len(old), len(next))
	for same < n && old[same].Equal(next[same]) {
		same++
		for same+stride <= n && [stride]*Piece(old[same:]) == [stride]*Piece(next[same:]) {
			same += stride
		}
	}
	for same > 0 && old[same-1].role != Closing {
		same--
	}
	return old[same:], next[same:]
}

// nearby reports whether p is among the first few of pieces.
func nearby(pieces []*Piece, p *Piece) bool { return slices.Contains(pieces[:min(len(pieces), 64)], p) }

func unsharedPieces(old, next []*Piece) (gone, come []*Piece) {
	for len(old) > 0 && len(next) > 0 && old[0].Equal(next[0]) {
		old, next = old[1:], next[1:]
	}
	for len(old) > 0 && len(next) > 0 && old[len(old)-1].Equal(next[len(next)-1]) {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	if len(old) < 2 || len(next) < 2 {
		return old, next
	}
	without := func(pieces, others []*Piece) []*Piece {
		byHash := make(map[uint64]*Piece, len(others))
		for _, p := range others {
			byHash[p.hash()] = p
		}
		return slices.DeleteFunc(slices.Clone(pieces), func(p *Piece) bool { return byHash[p.hash()] != nil && byHash[p.hash()].Equal(p) })
	}
	return without(old, next), without(next, old)
}

// finder returns a test for d having a piece. It builds the index only once
// that is cheaper than searching.
func (d *Document) finder() func(*Piece) bool {
	searches := 0
	return func(p *Piece) bool {
		if searches++; searches < 8 {
			return slices.ContainsFunc(d.pieces, p.Equal)
		}
		_, ok := d.Find(p)
		return ok
	}
}
