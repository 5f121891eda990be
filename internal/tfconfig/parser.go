package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Limits on a file. Brackets nest at most tfstate.MaxDepth levels.
const (
	MaxSize      = 16 << 20
	maxOperators = 10_000 // in one expression

	// HCL takes hundreds of bytes for each token, and quadratic time for the
	// digits of a number and for joining the lines of a string.
	maxTokens = 1_000_000
	maxDigits = 1000
	maxJoined = 4 << 30 // bytes copied; one heredoc of 10,000 ordinary lines fits
)

// parser reads one file in either syntax, and holds the first error in it.
type parser struct {
	name      string
	text      []byte
	firstLine int
	err       error
}

func (p *parser) fail(line int, why string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s:%d: %s", p.name, line, why)
	}
}

// check keeps a diagnostic's summary. Its detail may quote the text.
func (p *parser) check(diags hcl.Diagnostics) {
	for _, d := range diags {
		if d.Severity == hcl.DiagError {
			line := p.firstLine
			if d.Subject != nil {
				line = d.Subject.Start.Line
			}
			p.fail(line, "it does not parse: "+strings.ToLower(d.Summary))
		}
	}
}

func (p *parser) result(f *File) (*File, error) {
	if p.err != nil {
		return nil, p.err
	}
	return f, nil
}

// parse returns the file's body, or an empty one after an error.
func (p *parser) parse() hcl.Body {
	start := hcl.Pos{Line: p.firstLine, Column: 1}
	var file *hcl.File
	var diags hcl.Diagnostics
	switch {
	case len(p.text) > MaxSize:
		p.err = fmt.Errorf("%s: it is larger than the limit of %d MiB", p.name, MaxSize>>20)
	case IsGarbled(p.text):
		p.fail(p.firstLine, "it has zero bytes, as in UTF-16 saved without a byte order mark; save it as UTF-8")
	case wordsAndSigns(p.text) > maxTokens:
		p.err = fmt.Errorf("%s: it has more than the limit of %d words and signs", p.name, maxTokens)
	case strings.HasSuffix(p.name, ".json"):
		if p.checkJSONNesting(); p.err == nil {
			file, diags = hcljson.ParseWithStartPos(p.text, "", start)
		}
	default:
		if p.checkNesting(start); p.err == nil {
			file, diags = hclsyntax.ParseConfig(p.text, "", start)
		}
	}
	if p.check(diags); p.err != nil {
		return hcl.EmptyBody()
	}
	return file.Body
}

func (p *parser) content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	content, _, diags := body.PartialContent(schema)
	p.check(diags)
	return content
}

// argument returns the expression of one argument, or nil.
func (p *parser) argument(body hcl.Body, name string) hcl.Expression {
	if a := p.content(body, &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}}).Attributes[name]; a != nil {
		return a.Expr
	}
	return nil
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace: hclsyntax.TokenCBrace, hclsyntax.TokenOBrack: hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen: hclsyntax.TokenCParen, hclsyntax.TokenOQuote: hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:       hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// checkNesting refuses what would overflow the stack of HCL's parser, which no
// program can recover from. The parser recurses at brackets and at some operators.
func (p *parser) checkNesting(start hcl.Pos) {
	type level struct {
		closer    hclsyntax.TokenType
		inherited int // operators pending outside it
	}
	levels, operators := []level{{}}, 0
	tokens, _ := hclsyntax.LexConfig(p.text, "", start) // The parser reports these errors again.
	p.checkLiterals(tokens)
	for _, token := range tokens {
		switch inner := levels[len(levels)-1]; token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl:
			operators++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators = inner.inherited
		case inner.closer:
			levels, operators = levels[:len(levels)-1], inner.inherited
		default:
		}
		if closer, opens := closers[token.Type]; opens {
			levels = append(levels, level{closer, operators})
		}
		if len(levels) > tfstate.MaxDepth || operators > maxOperators {
			p.fail(token.Range.Start.Line, fmt.Sprintf("it nests deeper than the limit of %d brackets or %d operators", tfstate.MaxDepth, maxOperators))
			return
		}
	}
}

// wordsAndSigns estimates the number of tokens without making any.
func wordsAndSigns(text []byte) (n int) {
	inWord := false
	for _, c := range text {
		word := c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
		if c != ' ' && (!word || !inWord) {
			n++
		}
		inWord = word
	}
	return n
}

var longNumber = fmt.Sprintf("a number is longer than the limit of %d digits", maxDigits)

func (p *parser) checkLiterals(tokens hclsyntax.Tokens) {
	const partSize = 16
	// Joining two parts of a string copies the text so far, and shifts all later parts.
	type template struct{ text, joins int }
	open, copied := []template{{}}, 0
	for _, token := range tokens {
		switch inner := &open[len(open)-1]; token.Type {
		case hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			open = append(open, template{})
		case hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			open = open[:max(1, len(open)-1)]
		case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit:
			copied += inner.text + inner.joins*partSize
			inner.text, inner.joins = inner.text+len(token.Bytes), inner.joins+1
		case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			inner.text, copied = 0, copied+inner.joins*partSize
		case hclsyntax.TokenNumberLit:
			if len(token.Bytes) > maxDigits {
				p.fail(token.Range.Start.Line, longNumber)
			}
		default:
		}
		if copied > maxJoined {
			p.fail(token.Range.Start.Line, "its strings are over the limit, which is about one heredoc of 10,000 lines")
		}
	}
}

// checkJSONNesting does the same for JSON, and finds any error of syntax too.
func (p *parser) checkJSONNesting() {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(p.text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	failAt := func(offset int64, why string) { p.fail(p.firstLine+bytes.Count(p.text[:offset], []byte("\n")), why) }
	for p.err == nil {
		var syntax *jsontext.SyntacticError
		switch token, err := decoder.ReadToken(); {
		case errors.As(err, &syntax):
			failAt(syntax.ByteOffset, "it does not parse: invalid JSON")
		case err != nil:
			return
		case token.Kind() == '0' && len(token.String()) > maxDigits:
			failAt(decoder.InputOffset(), longNumber)
		case decoder.StackDepth() > tfstate.MaxDepth:
			failAt(decoder.InputOffset(), fmt.Sprintf("it nests deeper than the limit of %d brackets", tfstate.MaxDepth))
		}
	}
}
