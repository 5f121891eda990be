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

// byteSet is a set of bytes that takes no branch to ask.
type byteSet [256]bool

func setOf(members string) (set byteSet) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits    = "0123456789"
)

var classes = func() (table [256]class) {
	for i := range table {
		table[i] = symbol
	}
	for c, members := range map[class]string{
		lower: lowerCase, upper: upperCase, digit: digits, joiner: "-_./", delimiter: "\"'`,;&\\?()[]{}<>", space: " \t\n\r",
	} {
		for i := range len(members) {
			table[members[i]] = c
		}
	}
	return table
}()

func classOf(c byte) class { return classes[c] }

// is reports whether text has a byte of the given classes at i.
func is(text string, i int, wanted class) bool {
	return i >= 0 && i < len(text) && classOf(text[i])&wanted != 0
}

// skip returns the first position from i on that is not of the given classes.
func skip(text string, i int, skipped class) int {
	for uint(i) < uint(len(text)) && classes[text[i]]&skipped != 0 {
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
			// Read backwards, one byte of another class rules out all before it.
			end := start + minLength - 1
			for end >= start && classes[text[end]]&of != 0 {
				end--
			}
			if end < start {
				if end = skip(text, start+minLength, of); !yield(start, end) {
					return
				}
			}
			start = end + 1
		}
	}
}
