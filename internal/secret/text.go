package secret

import (
	"cmp"
	"encoding/base64"
	"iter"
	"net/url"
	"slices"
	"strings"
)

// span is a secret in a text.
type span struct {
	start, end int    // of the text to hide
	value      string // the secret, which that text may encode
	kind       string
	certain    bool
}

func spanOf(text string, start, end int, kind string, v verdict) span {
	return span{start, end, text[start:end], kind, v == certain}
}

// unscanned gives up on a stretch of text.
func unscanned(start, end int) span { return span{start: start, end: end, kind: KindUnscanned} }

// text finds the secrets in free text.
func (s *scanner) text(text string) []span {
	if len(text) < len("pw=abc") {
		return nil
	}
	if holdsJSON(text) {
		return s.jsonText(text)
	}
	if only(text, alphanumeric|joiner) { // as most values are; all other rules need punctuation or a space
		return distinct(s.appendEncoded(s.appendTokens(nil, text), text))
	}
	// The more specific a rule, the earlier it runs, and so names the kind.
	spans := appendPrivateKeys(nil, text)
	spans = s.appendTokens(spans, text)
	spans = appendPasswordHashes(spans, text)
	spans = appendUserinfo(spans, text)
	spans = appendAssignments(spans, text)
	spans = appendBasicLogins(spans, text)
	spans = s.appendEncoded(spans, text)
	return distinct(spans)
}

// jsonText scans JSON that no path leads into.
func (s *scanner) jsonText(text string) []span {
	if s.layers >= maxLayers {
		return []span{unscanned(0, len(text))}
	}
	before := len(s.hits)
	s.layers++
	s.document(text, place{})
	s.layers--
	var spans []span
	for _, hit := range s.hits[before:] {
		spans = append(spans, span{0, len(text), hit.Value, hit.Kind, hit.Certain})
	}
	s.hits = s.hits[:before]
	return spans
}

// distinct sorts spans and keeps one of those that several rules found. Where
// one secret wraps another, only the inner one stays certain.
func distinct(spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	kept := spans[:0]
	for _, next := range spans {
		if len(kept) > 0 {
			last := &kept[len(kept)-1]
			if last.start == next.start && last.value == next.value {
				last.certain = last.certain || next.certain && last.kind != KindPasswordHash
				continue
			}
			if next.certain && next.end <= last.end && len(last.value) >= last.end-last.start {
				last.certain = false
			}
		}
		kept = append(kept, next)
	}
	return kept
}

// occurrences yields each position of needle in text.
func occurrences(text, needle string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; from += len(needle) {
			i := strings.Index(text[from:], needle)
			if from += i; i < 0 || !yield(from) {
				return
			}
		}
	}
}

// indexOrEnd returns the position of the first of chars in text[from:], or the
// end of text.
func indexOrEnd(text string, from int, chars string) int {
	if i := strings.IndexAny(text[from:], chars); i >= 0 {
		return from + i
	}
	return len(text)
}

// appendPrivateKeys finds PEM blocks, also those that have lost their end.
func appendPrivateKeys(spans []span, text string) []span {
	const begin, dashes, maxLabel, minBody = "-----BEGIN ", "-----", 64, 40
	end := 0
	for start := range occurrences(text, begin) {
		labelStart := start + len(begin)
		label, _, ok := strings.Cut(text[labelStart:min(labelStart+maxLabel, len(text))], dashes)
		if start < end || !ok || !strings.Contains(label, "PRIVATE KEY") {
			continue
		}
		footer := "-----END " + label + dashes
		body, _, closed := strings.Cut(text[labelStart+len(label)+len(dashes):], footer)
		if end = len(text); closed {
			end = labelStart + len(label) + len(dashes) + len(body) + len(footer)
		}
		v := doubtful
		for range base64Runs(body, minBody) {
			v = certain
			break
		}
		spans = append(spans, spanOf(text, start, end, KindPrivateKey, v))
	}
	return spans
}

// appendPasswordHashes finds the hashes of crypt(3) and its successors.
func appendPasswordHashes(spans []span, text string) []span {
	const minLength = 26
	end := 0
	for start := range occurrences(text, "$") {
		if start < end || !hasAnyPrefix(text[start+1:], "2a$", "2b$", "2y$", "1$", "5$", "6$", "y$", "apr1$", "argon2", "scrypt$", "pbkdf2") {
			continue
		}
		if end = indexOrEnd(text, start, " \t\r\n\"'\\:;"); end-start >= minLength {
			spans = append(spans, spanOf(text, start, end, KindPasswordHash, doubtful))
		}
	}
	return spans
}

// maxUserinfo bounds the search for the two ends of user:password@.
const maxUserinfo = 2048

// appendUserinfo finds the credentials of scheme://user:password@host, of Go's
// user:password@tcp(host) and of curl -u user:password.
func appendUserinfo(spans []span, text string) []span {
	if strings.IndexByte(text, '@') >= 0 {
		for i := range occurrences(text, "://") {
			start := i + len("://")
			rest, _, _ := strings.Cut(text[start:min(start+maxUserinfo, len(text))], "://")
			if n := userinfoLength(rest[:indexOrEnd(rest, 0, " \t\r\n\"")]); n > 0 {
				spans = appendLogin(spans, text, start, start+n)
			}
		}
		from := 0
		for end := range occurrences(text, "@tcp(") {
			spans = appendLogin(spans, text, from+strings.LastIndexAny(text[from:end], " \t\n\"'=")+1, end)
			from = end
		}
	}
	if strings.Contains(text, "curl ") {
		for _, flag := range [...]string{" -u ", " --user "} {
			for i := range occurrences(text, flag) {
				start := i + len(flag)
				if hasAnyPrefix(text[start:], `"`, "'") {
					start++
				}
				spans = appendLogin(spans, text, start, indexOrEnd(text, start, " \t\r\n\"'"))
			}
		}
	}
	return spans
}

// userinfoLength returns how much of a URL after "://" is userinfo. A password
// that Terraform interpolated is often unescaped, and may hold "/" or "@".
func userinfoLength(rest string) int {
	at, colon, slash := strings.IndexByte(rest, '@'), indexOrEnd(rest, 0, ":"), indexOrEnd(rest, 0, "/?#")
	if at < 0 || strings.HasPrefix(rest, "[") || slash < at && (slash < colon || colon+1 < slash && only(rest[colon+1:slash], digit)) {
		return 0
	}
	for {
		// What follows the true "@" is a host, and then no other "@" before a path.
		next := indexOrEnd(rest, at+1, "@")
		host := rest[at+1 : indexOrEnd(rest[:next], at+1, "/?")]
		if next == len(rest) || at+1+len(host) < next && strings.ContainsAny(host, ".:") {
			return at
		}
		at = next
	}
}

func appendLogin(spans []span, text string, start, end int) []span {
	user, password, _ := strings.Cut(text[start:end], ":")
	c := clue{KindPassword, strong}
	if password == "" || password == "x-oauth-basic" { //nolint:gosec // GitHub's filler when the user is a token.
		c, end = clue{KindToken, weak}, start+len(user)
	} else {
		start = end - len(password)
	}
	if v := c.judge(text[start:end]); v != harmless {
		found := spanOf(text, start, end, c.kind, v)
		found.value = unescaped(found.value)
		spans = append(spans, found)
	}
	return spans
}

// unescaped decodes a part of a URL, unless its "%" seems to stand for itself.
func unescaped(part string) string {
	if decoded, err := url.PathUnescape(part); err == nil && url.QueryEscape(decoded) != decoded && !strings.ContainsAny(part, "<>#") {
		return decoded
	}
	return part
}

// appendBasicLogins finds the password in HTTP's Basic scheme.
func appendBasicLogins(spans []span, text string) []span {
	const scheme = "Basic "
	for i := range occurrences(text, scheme) {
		start := i + len(scheme)
		end := indexOrEnd(text, start, " \t\r\n\"'\\,;")
		login, err := base64.StdEncoding.DecodeString(text[start:end])
		if err != nil || !isText(login) || !slices.Contains(login, ':') {
			continue
		}
		for _, found := range appendLogin(nil, string(login), 0, len(login)) {
			spans = append(spans, span{start, end, string(login[found.start:found.end]), found.kind, found.certain})
		}
	}
	return spans
}
