package secret

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxEscapings is how many times over a value may have been escaped.
const maxEscapings = 3

// known finds the mask's values in text, in any disguise. It decodes the text
// rather than encoding the values, since no two encoders escape alike.
func (m *Mask) known(s *scanner, text string) []span {
	if len(m.values.all) == 0 {
		return nil
	}
	spans := m.unescaped(text, maxEscapings)
	// A run encodes less than its length, unless it is long enough for a hash or gzip.
	const minHexDigest, minEncoded, maxPassedOver = 32, 6, 16
	for start, end := range runs(text, alphanumeric, minHexDigest) {
		if m.digests.has(text[start:end]) {
			spans = append(spans, span{start: start, end: end})
		}
	}
	for start, end := range base64Runs(text, max(minEncoded, min(m.values.shortest, maxPassedOver))) {
		if m.encodedIn(s, text[start:end]) {
			spans = append(spans, span{start: start, end: end})
		}
	}
	return spans
}

func (m *Mask) encodedIn(s *scanner, run string) bool {
	if _, unlabelled, _ := strings.Cut(run, "-"); m.digests.has(run) || m.digests.has(unlabelled) { // as in sha256-...
		return true
	}
	// The run may start with a prefix that is not part of the encoding.
	for offset := 0; offset < 4 && (len(run)-offset)*6/8 >= m.values.shortest; offset++ {
		var buffer [128]byte
		if m.values.holds(string(appendBase64(buffer[:0], run[offset:]))) {
			return true
		}
	}
	decoded, complete := s.decode(run)
	s.layers++
	defer func() { s.layers-- }()
	return !complete && !s.literal || decoded != "" && len(m.known(s, decoded)) > 0
}

// unescaped finds the values in text as it is and with its escapes undone.
func (m *Mask) unescaped(text string, escapings int) []span {
	spans := m.values.find(text)
	if escapings == 0 || !mayBeEscaped(text) {
		return spans
	}
	for _, next := range [...]unescaper{unquoteNext, percentDecodeNext} {
		if plain := next.all(text); len(plain) < len(text) {
			spans = append(spans, next.locate(text, m.unescaped(plain, escapings-1))...)
		}
	}
	return spans
}

// mayBeEscaped makes three searches, which together beat one of ContainsAny.
func mayBeEscaped(text string) bool {
	return strings.Contains(text, `\`) || strings.Contains(text, "%") || strings.Contains(text, "$${")
}

// unescaper appends what the start of text stands for, and returns the rest.
type unescaper func(plain []byte, text string) ([]byte, string)

func (next unescaper) all(text string) string {
	plain := make([]byte, 0, len(text))
	for text != "" {
		plain, text = next(plain, text)
	}
	return string(plain)
}

// locate turns spans of next.all(text) into spans of text.
func (next unescaper) locate(text string, spans []span) []span {
	if len(spans) == 0 {
		return nil
	}
	origins := make([]int, 0, len(text)+1)
	var plain []byte
	for rest := text; rest != ""; {
		origin := len(text) - len(rest)
		plain, rest = next(plain[:0], rest)
		for range plain {
			origins = append(origins, origin)
		}
	}
	origins = append(origins, len(text))
	for i, found := range spans {
		spans[i].start, spans[i].end = origins[found.start], origins[found.end]
	}
	return spans
}

// unquoteNext undoes an escape of JSON, HCL or a shell.
func unquoteNext(plain []byte, text string) ([]byte, string) {
	switch {
	case text[0] == '\\' && len(text) > 1:
		if r, _, rest, err := strconv.UnquoteChar(text, '"'); err == nil {
			return utf8.AppendRune(plain, r), rest
		}
		return append(plain, text[1]), text[2:]
	case strings.HasPrefix(text, "$${") || strings.HasPrefix(text, "%%{"):
		return append(plain, text[0]), text[2:]
	}
	return append(plain, text[0]), text[1:]
}

func percentDecodeNext(plain []byte, text string) ([]byte, string) {
	if text[0] == '%' && len(text) >= 3 && isHex(text[1:3]) {
		b, _ := strconv.ParseUint(text[1:3], 16, 8) // checked above
		return append(plain, byte(b)), text[3:]
	}
	return append(plain, text[0]), text[1:]
}

// Traces returns what a Mask must know to go on hiding value within text: value
// itself if text gives it away, or else the hashes of it that text has.
func Traces(value, text string) (traces []string) {
	var m Mask
	m.Add(Hits{{Value: value}})
	s := newScanner(len(text))
	defer s.finish()
	s.literal = true
	for _, found := range m.known(s, text) {
		traces = append(traces, text[found.start:found.end])
	}
	if m.digests = (digestSet{}); len(traces) > 0 && m.Knows(text) {
		return []string{value}
	}
	return traces
}
