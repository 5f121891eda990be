package secret

import "iter"

// class is a set of kinds of byte.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	joiner    // joins words in names and paths
	symbol    // other punctuation, and all that is not ASCII
	delimiter // punctuation that no token holds
	space

	alphanumeric = lower | upper | digit
)

// classes is written out so that the compiler builds it, not the program's start.
var classes = [256]class{
	' ': space, '\t': space, '\n': space, '\r': space,
	'-': joiner, '_': joiner, '.': joiner, '/': joiner,
	'"': delimiter, '\'': delimiter, '`': delimiter, ',': delimiter, ';': delimiter, '&': delimiter, '\\': delimiter, '?': delimiter,
	'(': delimiter, ')': delimiter, '[': delimiter, ']': delimiter, '{': delimiter, '}': delimiter, '<': delimiter, '>': delimiter,
	'0': digit, '1': digit, '2': digit, '3': digit, '4': digit, '5': digit, '6': digit, '7': digit, '8': digit, '9': digit,
	'a': lower, 'b': lower, 'c': lower, 'd': lower, 'e': lower, 'f': lower, 'g': lower, 'h': lower, 'i': lower,
	'j': lower, 'k': lower, 'l': lower, 'm': lower, 'n': lower, 'o': lower, 'p': lower, 'q': lower, 'r': lower,
	's': lower, 't': lower, 'u': lower, 'v': lower, 'w': lower, 'x': lower, 'y': lower, 'z': lower,
	'A': upper, 'B': upper, 'C': upper, 'D': upper, 'E': upper, 'F': upper, 'G': upper, 'H': upper, 'I': upper,
	'J': upper, 'K': upper, 'L': upper, 'M': upper, 'N': upper, 'O': upper, 'P': upper, 'Q': upper, 'R': upper,
	'S': upper, 'T': upper, 'U': upper, 'V': upper, 'W': upper, 'X': upper, 'Y': upper, 'Z': upper,
}

func classOf(c byte) class {
	if found := classes[c]; found != 0 {
		return found
	}
	return symbol
}

// is reports whether text has a byte of the given classes at i.
func is(text string, i int, wanted class) bool {
	return i >= 0 && i < len(text) && classOf(text[i])&wanted != 0
}

// skip returns the first position from i on that is not of the given classes.
func skip(text string, i int, skipped class) int {
	for is(text, i, skipped) {
		i++
	}
	return i
}

func only(text string, allowed class) bool { return skip(text, 0, allowed) == len(text) }

func toLower(c byte) byte {
	if classes[c] == upper {
		return c + 'a' - 'A'
	}
	return c
}

func isHexDigit(c byte) bool { return classes[c] == digit || c|0x20 >= 'a' && c|0x20 <= 'f' }

func isHex(text string) bool {
	for i := range len(text) {
		if !isHexDigit(text[i]) {
			return false
		}
	}
	return true
}

// runs yields the bounds of each stretch of at least minLength bytes of the
// given classes.
func runs(text string, of class, minLength int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start+minLength <= len(text); {
			end := skip(text, start, of)
			if end-start >= minLength && !yield(start, end) {
				return
			}
			start = end + 1
		}
	}
}
