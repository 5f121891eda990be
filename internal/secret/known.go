package secret

import (
	"cmp"
	"slices"
	"strings"
)

// A shorter value would match by chance.
const (
	minWhole = 4  // to be recognised as a whole text
	minPart  = 6  // to be recognised within one
	minPlain = 12 // for a plain word or a number to be recognised within a longer word
)

// valueSet finds any of many values in a text in one pass.
type valueSet struct {
	shortest int // of the values' lengths
	all      map[string]struct{}
	lengths  map[string][]int // of the values that begin with these minPart bytes
	starts   *[1 << 10]uint64 // a bit for the first two bytes of each
}

func (v *valueSet) has(value string) bool {
	_, ok := v.all[value]
	return ok
}

func (v *valueSet) add(value string) {
	if v.all == nil {
		v.all, v.lengths, v.starts = map[string]struct{}{}, map[string][]int{}, new([1 << 10]uint64)
	}
	v.all[value], v.shortest = struct{}{}, min(cmp.Or(v.shortest, len(value)), len(value))
	if len(value) < minPart {
		return
	}
	word, bit := startBit(value)
	v.starts[word] |= bit
	lengths := v.lengths[value[:minPart]]
	if i, found := slices.BinarySearch(lengths, len(value)); !found {
		v.lengths[value[:minPart]] = slices.Insert(lengths, i, len(value))
	}
}

func startBit(text string) (word int, bit uint64) {
	pair := int(text[0])<<8 | int(text[1])
	return pair >> 6, 1 << (pair & 63)
}

// find returns the places of the values, of which there are some, in text.
func (v *valueSet) find(text string) []span {
	if v.has(strings.TrimSpace(text)) {
		return []span{{end: len(text)}}
	}
	return v.findParts(text)
}

// holds reports whether find would find anything.
func (v *valueSet) holds(text string) bool {
	return v.shortest < minPart && v.has(strings.TrimSpace(text)) || len(v.findParts(text)) > 0
}

// findParts hides all that is left once it has spent a fixed effort, since values
// and text can be made to agree at every position.
func (v *valueSet) findParts(text string) []span {
	const effortPerByte, minEffort, lookupCost = 256, 64 << 10, 64
	effort := minEffort + effortPerByte*len(text)
	var spans []span
	for i := 0; i+minPart <= len(text); i++ {
		if word, bit := startBit(text[i:]); v.starts[word]&bit == 0 {
			continue
		}
		for _, length := range v.lengths[text[i:i+minPart]] {
			end := i + length
			if end > len(text) {
				break
			}
			if effort -= lookupCost + length; effort < 0 {
				return append(spans, unscanned(i, len(text)))
			}
			if !v.has(text[i:end]) || withinWord(text, i, end) {
				continue
			}
			if last := len(spans) - 1; last >= 0 && spans[last].end >= i {
				spans[last].end = max(spans[last].end, end)
			} else {
				spans = append(spans, span{start: i, end: end})
			}
		}
	}
	return spans
}

// withinWord reports whether a short plain value is only part of a longer word.
func withinWord(text string, start, end int) bool {
	plain := classOf(text[start]) & (lower | digit)
	return end-start < minPlain && only(text[start:end], plain) && (is(text, start-1, plain) || is(text, end, plain))
}
