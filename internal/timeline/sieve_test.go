package timeline

import (
	"crypto/rand"
	"testing"

	"pgregory.net/rapid"
)

func TestASieveHoldsEveryPartOfWhatWentIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, text := newSieve(1), rapid.String().Draw(t, "text")
		s.add(text)
		start := rapid.IntRange(0, len(text)).Draw(t, "start")
		if part := text[start:rapid.IntRange(start, len(text)).Draw(t, "end")]; !s.mayHold(part) {
			t.Fatalf("it rules out %q", part)
		}
	})
}

func TestASieveRulesOutOtherTextUntilItIsFull(t *testing.T) {
	s := newSieve(1)
	if s.add("vpc-0a1b2c3d4e5f67890"); s.useful() == nil || s.mayHold("subnet-0f9e8d7c6b5a43210") {
		t.Error("it is of no use")
	}
	for range 5000 {
		s.add(rand.Text())
	}
	if s.useful() != nil {
		t.Error("it is kept although it is full")
	}
}
