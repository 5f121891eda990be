package secret

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// A token is one word, within these bounds.
const (
	minToken = 16
	maxToken = 16 << 10
)

// appendTokens finds the tokens whose shapes gitleaks knows. Regular
// expressions are slow, so each sees only the words that hold its keyword.
func (s *scanner) appendTokens(spans []span, text string) []span {
	for start, end := range runs(text, alphanumeric|joiner|symbol, minToken) {
		if end-start > maxToken {
			continue
		}
		word := strings.TrimRight(text[start:end], ".:")
		for _, rule := range tokenRules().matching(word) {
			if s.matchable -= len(word); s.matchable < 0 {
				return append(spans, unscanned(start, len(text)))
			}
			spans = rule.compiled().appendMatches(spans, word, start)
		}
	}
	return spans
}

// tokenRule is one [[rules]] table of gitleaks' configuration.
type tokenRule struct {
	compiled func() *shape
}

type keyword struct {
	text      string
	wordStart bool // so short that it counts only at the start of a word
	rule      *tokenRule
}

// keywordIndex finds the rules that may match a word.
type keywordIndex struct {
	buckets [1 << 10][]keyword // by the first two bytes
}

func bucketOf(a, b byte) int { return int(a&31)<<5 | int(b&31) } // the same in either case

var loadedRules struct {
	once  sync.Once
	index *keywordIndex
}

func tokenRules() *keywordIndex {
	loadedRules.once.Do(func() { loadedRules.index = indexRules(gitleaks.DefaultConfig) })
	return loadedRules.index
}

// With this keyword, a rule takes any commit hash for a token.
const ignoredKeyword = "sourcegraph"

// indexRules reads only the keywords of each rule: decoding and compiling all
// of them would take longer than a whole diff.
func indexRules(config string) *keywordIndex {
	index := new(keywordIndex)
	for _, table := range strings.Split(config, "\n[[rules]]\n")[1:] {
		if !isShapeRule(table) {
			continue
		}
		rule := &tokenRule{sync.OnceValue(func() *shape { return compileShape(table) })}
		_, list, _ := strings.Cut(table, "\nkeywords = [")
		list, _, _ = strings.Cut(list, "]")
		for i, text := range strings.Split(list, `"`) {
			if i%2 == 1 && text != ignoredKeyword {
				bucket := &index.buckets[bucketOf(text[0], text[1])]
				*bucket = append(*bucket, keyword{text, len(text) <= 3 && text != "q~", rule})
			}
		}
	}
	return index
}

// isShapeRule leaves out the rules that go by a file's name, by the name beside
// a value or by several words, all of which this package judges itself.
func isShapeRule(table string) bool {
	const assignmentOperators = `(?:=|>|:{1,3}=`
	return !hasAnyPrefix(table, `id = "curl-`, `id = "private-key"`) &&
		!strings.Contains(table, "\npath = ") && !strings.Contains(table, assignmentOperators)
}

func (x *keywordIndex) matching(word string) []*tokenRule {
	var rules []*tokenRule
	for i := 0; i+1 < len(word); i++ {
		for _, k := range x.buckets[bucketOf(word[i], word[i+1])] {
			if k.startsAt(word, i) && !slices.Contains(rules, k.rule) {
				rules = append(rules, k.rule)
			}
		}
	}
	return rules
}

func (k keyword) startsAt(word string, i int) bool {
	end := i + len(k.text)
	return end <= len(word) && toLower(word[end-1]) == k.text[len(k.text)-1] &&
		(!k.wordStart || !is(word, i-1, alphanumeric)) && strings.EqualFold(word[i:end], k.text)
}

// shape is a compiled tokenRule.
type shape struct {
	id         string
	pattern    *regexp.Regexp
	minEntropy float64
	allowed    func() []*regexp.Regexp // well-known examples
}

// compileShape panics on a bad rule; a test compiles every one.
func compileShape(table string) *shape {
	var rule struct {
		ID      string
		Regex   string
		Entropy float64
		Rules   struct{ Allowlists []struct{ Regexes []string } }
	}
	if err := toml.Unmarshal([]byte(table), &rule); err != nil {
		panic(err)
	}
	return &shape{rule.ID, regexp.MustCompile(rule.Regex), rule.Entropy, sync.OnceValue(func() (allowed []*regexp.Regexp) {
		for _, list := range rule.Rules.Allowlists {
			for _, pattern := range list.Regexes {
				allowed = append(allowed, regexp.MustCompile("^(?:"+pattern+")$")) // A real token may hold one by chance.
			}
		}
		return allowed
	})}
}

func (r *shape) appendMatches(spans []span, word string, offset int) []span {
	for _, match := range r.pattern.FindAllStringSubmatchIndex(word, -1) {
		start, end := match[0], match[1]
		if len(match) > 2 && match[3]-match[2] >= minToken { // a shorter group is only a part of the token
			start, end = match[2], match[3]
		}
		token := word[start:end]
		if entropy(token) <= r.minEntropy || slices.ContainsFunc(r.allowed(), func(p *regexp.Regexp) bool { return p.MatchString(token) }) {
			continue
		}
		// A shape that starts in mid-word may be a chance match in base64.
		sure := !r.identifies() && !is(word, start-1, alphanumeric) && !isPlaceholder(token)
		spans = append(spans, span{offset + start, offset + end, token, r.id, sure})
	}
	return spans
}

// identifies reports whether the shape is the public half of a credential.
func (r *shape) identifies() bool {
	return equalsAny(r.id, "aws-access-token", "alibaba-access-key-id", "flutterwave-public-key", "twilio-api-key")
}

// entropy returns the Shannon entropy of text, in bits per byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if count > 0 {
			share := float64(count) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
