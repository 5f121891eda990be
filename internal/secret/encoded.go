package secret

import (
	"compress/gzip"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

const gzipMagic = "\x1f\x8b\x08"

// appendEncoded finds the secrets in base64 text, which may be gzipped.
func (s *scanner) appendEncoded(spans []span, text string) []span {
	const minLength = 16
	for start, end := range base64Runs(text, minLength) {
		decoded, complete := s.decode(text[start:end])
		if !complete {
			spans = append(spans, unscanned(start, end))
		}
		s.layers++
		for _, found := range s.text(decoded) {
			found.start, found.end = start, end
			spans = append(spans, found)
		}
		s.layers--
	}
	return spans
}

// decode returns the text that a run of base64 holds, or "" if it holds none.
// If a limit stops it, it returns what it has and false.
func (s *scanner) decode(run string) (text string, complete bool) {
	// A look at the start rules out nearly every name and id.
	const probe = 16
	var buffer [probe]byte
	head := appendBase64(buffer[:0], run[:min(probe, len(run))])
	zipped := strings.HasPrefix(string(head), gzipMagic)
	if !zipped && !isText(head) {
		return "", true
	}
	if s.layers >= maxLayers {
		return "", false
	}
	if text = string(appendBase64(nil, run)); zipped {
		return s.inflate(text)
	}
	return text, true
}

func (s *scanner) inflate(zipped string) (text string, complete bool) {
	const readerCost = 1 << 10 // or thousands of empty streams would be free
	if s.inflatable -= readerCost; s.inflatable <= 0 {
		return "", false
	}
	reader, err := gzip.NewReader(strings.NewReader(zipped))
	if err != nil {
		return "", true
	}
	var inflated strings.Builder
	_, _ = io.CopyN(&inflated, reader, int64(s.inflatable)) // what precedes any damage is still worth reading
	s.inflatable -= inflated.Len()
	return inflated.String(), s.inflatable > 0
}

// isText reports whether data, which may end in mid-character, is printable.
func isText(data []byte) bool {
	for len(data) > 0 && utf8.FullRune(data) {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError || r < ' ' && classOf(data[0]) != space {
			return false
		}
		data = data[size:]
	}
	return true
}

const notBase64 = 0xff

// sextets holds the value of each character in either alphabet.
var sextets = func() (table [256]byte) {
	for i := range table {
		table[i] = notBase64
	}
	for _, alphabet := range [...]string{upperCase + lowerCase + digits + "+/", upperCase + lowerCase + digits + "-_"} {
		for value := range byte(64) {
			table[alphabet[value]] = value
		}
	}
	return table
}()

func isBase64(c byte) bool { return sextets[c] != notBase64 }

// base64Runs yields the bounds of each stretch of either base64 alphabet, with
// its padding. A run goes on across the line breaks of PEM and MIME.
func base64Runs(text string, minLength int) iter.Seq2[int, int] {
	const pemLine, mimeLine = 64, 76
	return func(yield func(int, int) bool) {
		for start := 0; start+minLength <= len(text); {
			// As in runs; minLength is less than a line.
			end := start + minLength - 1
			for end >= start && isBase64(text[end]) {
				end--
			}
			if end >= start {
				start = end + 1
				continue
			}
			for line := start; ; {
				i := line
				for i < len(text) && isBase64(text[i]) {
					i++
				}
				if i > line {
					end = i
				}
				if i-line != pemLine && i-line != mimeLine || !hasAnyPrefix(text[i:], "\n", "\r\n") {
					break
				}
				line = skip(text, i, space)
			}
			for end < len(text) && text[end] == '=' {
				end++
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// appendBase64 decodes as much of a run as it can.
func appendBase64(decoded []byte, run string) []byte {
	decoded = slices.Grow(decoded, len(run)*6/8)
	var pending, bits uint
	for i := range len(run) {
		if value := sextets[run[i]]; value != notBase64 {
			if pending, bits = pending<<6|uint(value), bits+6; bits >= 8 {
				bits -= 8
				decoded = append(decoded, byte(pending>>bits&0xff))
			}
		}
	}
	return decoded
}

// wholeBase64 decodes a value that is nothing but base64.
func wholeBase64(value string) ([]byte, bool) {
	for start, end := range base64Runs(value, 2) {
		if start == 0 && end == len(value) {
			return appendBase64(nil, value), true
		}
		break
	}
	return nil, false
}
