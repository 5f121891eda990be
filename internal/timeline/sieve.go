package timeline

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// A sieve is a Bloom filter of the text that a small state has ever held. It lets
// a search of a fleet pass over the states that cannot match without decoding
// them. A nil sieve rules nothing out.
type sieve []byte

const (
	gramSize = 6 // bytes that are hashed together
	// Only a gram whose hash is one in this many is entered. Which those are
	// depends on the gram alone, so a query picks the same ones.
	gramShare = 2

	bytesPerSieveByte  = 32 // of a state's first version
	minSieve, maxSieve = 1 << 10, 32 << 10
)

// newSieve returns nil for a state that would fill the largest.
func newSieve(stateSize int64) sieve {
	if size := max(minSieve, 1<<bits.Len64(uint64(stateSize/bytesPerSieveByte))); size <= maxSieve { //nolint:gosec // A size is not negative.
		return make(sieve, size)
	}
	return nil
}

// grams yields the hashes of those that are entered.
func grams(text string) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		var gram uint64
		for i := range len(text) {
			gram = gram<<8 | uint64(text[i])
			hash := uint32((gram << (64 - 8*gramSize) >> (64 - 8*gramSize)) * 0x9e3779b97f4a7c15 >> 32)
			if hash < 1<<32/gramShare && i >= gramSize-1 && !yield(hash) {
				return
			}
		}
	}
}

func (s sieve) add(text string) {
	if s == nil {
		return
	}
	for hash := range grams(text) {
		s[int(hash>>3)&(len(s)-1)] |= 1 << (hash & 7)
	}
}

func (s sieve) mayHold(text string) bool {
	for hash := range grams(text) {
		if len(s) > 0 && s[int(hash>>3)&(len(s)-1)]&(1<<(hash&7)) == 0 {
			return false
		}
	}
	return true
}

// useful returns nil for a sieve that has filled up.
func (s sieve) useful() sieve {
	set := 0
	for i := 0; i < len(s); i += 8 {
		set += bits.OnesCount64(binary.LittleEndian.Uint64(s[i:]))
	}
	if 4*set > 3*8*len(s) {
		return nil
	}
	return s
}
