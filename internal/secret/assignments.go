package secret

import "strings"

// assignment is a name and its value in YAML, HCL, INI, XML, a shell script, a
// header, a query or a connection string. Such text is often a template or a
// fragment that no parser would take, so one lenient reader serves them all.
type assignment struct {
	name      string
	nameStart int
	operator  byte // '=', ':', '>' after an XML tag, or ' ' after a flag
	start     int  // of the value
}

// maxLabelGap is how far "value:" may stand from the "name:" that it goes with.
const maxLabelGap = 160

// Spaces are everywhere, and assign only after a flag or a scheme.
var punctuationOperators, allOperators = setOf("=:>"), setOf("=:> ")

func appendAssignments(spans []span, text string) []span {
	start := 0
	for end := range occurrences(text, "\n---") {
		spans, start = appendDocument(spans, text[:end], start), end
	}
	return appendDocument(spans, text, start)
}

// appendDocument reads one YAML document, which is all of any other text.
func appendDocument(spans []span, text string, from int) []span {
	// A value may hold more assignments, so some text is read again.
	const maxRereadings = 8
	effort := minAllowance + maxRereadings*(len(text)-from)
	around := surroundings{secretManifest: isSecretManifest(text[from:])}
	operators := &punctuationOperators
	if strings.Contains(text[from:], "--") || strings.Contains(text[from:], "Bearer ") {
		operators = &allOperators
	}
	for i := from; i < len(text); i++ {
		if !operators[text[i]] {
			continue
		}
		a, ok := assignmentAt(text, i)
		if !ok {
			continue
		}
		c := around.clue(text, a)
		if c.strength < faint {
			continue
		}
		start, end, quoted := a.value(text)
		if effort -= end - start; effort < 0 {
			return append(spans, unscanned(start, len(text)))
		}
		if c.kind != KindPassword {
			start += schemeLength(text[start:end])
		}
		v := around.judge(a, c, text[start:end], quoted)
		if v != harmless {
			found := spanOf(text, start, end, c.kind, v)
			if !quoted && a.inQuery(text) {
				found.value = unescaped(found.value)
			}
			spans = append(spans, found)
		}
		if v == certain {
			i = end - 1
		}
	}
	return spans
}

// surroundings is what earlier lines of a document say about later ones.
type surroundings struct {
	label    clue // in the last "name:", for the "value:" that follows
	labelEnd int

	secretManifest bool
	secretDataEnd  int
}

func (s *surroundings) clue(text string, a assignment) clue {
	c := clueIn(a.name)
	switch {
	case a.start < s.secretDataEnd:
		return stronger(c, clue{KindSecret, fair})
	case s.secretManifest && (a.name == "data" || a.name == "stringData"):
		s.secretDataEnd = a.blockEnd(text)
	case isLabel(a.name):
		s.labelEnd = min(a.start+maxName, len(text))
		start, end, _ := a.value(text[:s.labelEnd])
		s.label = clueIn(text[start:end])
	case isLabelled(a.name) && a.start < s.labelEnd+maxLabelGap:
		c, s.label = s.label, clue{}
	}
	return c
}

func (s *surroundings) judge(a assignment, c clue, value string, quoted bool) verdict {
	v := c.judge(value)
	switch {
	case !quoted && isExpression(value):
		return harmless
	case a.start < s.secretDataEnd && value != "":
		return max(v, doubtful)
	case !quoted && strings.Contains(value, " "): // as likely to be prose
		return min(v, doubtful)
	}
	return v
}

// isSecretManifest reports whether YAML text is a Kubernetes secret.
func isSecretManifest(text string) bool {
	const kind = "kind: Secret"
	for i := range occurrences(text, kind) {
		if !is(text, i+len(kind), alphanumeric) {
			return true
		}
	}
	return strings.Contains(text, `"kind": "Secret"`) // as yamlencode writes it
}

// assignmentAt reads the assignment whose operator is at i, if there is one.
func assignmentAt(text string, i int) (assignment, bool) {
	a := assignment{operator: text[i], start: i + 1}
	end := i
	if a.operator == '=' || a.operator == ':' {
		for end > 0 && (text[end-1] == ' ' || text[end-1] == '\t') {
			end--
		}
		if end > 0 && (text[end-1] == '"' || text[end-1] == '\'') {
			end = len(strings.TrimSuffix(text[:end-1], `\`))
		} else if a.operator == ':' && !is(text, i+1, space) && !strings.HasPrefix(text[i:], ":=") {
			return a, false // as in an ARN, a URL or a time
		}
		if hasAnyPrefix(text[i:], "=>", ":=") && is(text, i+2, space) {
			a.operator, a.start = '=', i+2
		} else if strings.HasPrefix(text[i:], "== ") {
			return a, false
		}
	}
	a.nameStart = end
	for end-a.nameStart < maxName && is(text, a.nameStart-1, alphanumeric|joiner) {
		a.nameStart--
	}
	a.name = text[a.nameStart:end]
	switch a.operator {
	case '>':
		return a, strings.HasSuffix(text[:a.nameStart], "<") && !strings.HasPrefix(a.name, "/")
	case ' ':
		return a, strings.HasPrefix(a.name, "--") && !strings.HasPrefix(text[a.start:], "-") || a.name == "Bearer"
	}
	// NAME= assigns nothing to NAME, whatever comes after the space.
	return a, a.name != "" && (a.operator == ':' || end < i || !is(text, a.start, space))
}

// inQuery reports whether a is a parameter of a URL.
func (a assignment) inQuery(text string) bool {
	return a.operator == '=' && a.nameStart > 0 && (text[a.nameStart-1] == '?' || text[a.nameStart-1] == '&')
}

// value returns the bounds of the assigned value, without its quotes.
func (a assignment) value(text string) (start, end int, quoted bool) {
	start = len(text) - len(strings.TrimLeft(text[a.start:], " \t"))
	rest := text[start:]
	for _, quote := range [...]string{`"`, "'", `\"`} {
		if strings.HasPrefix(rest, quote) {
			start += len(quote)
			return start, closingQuote(text, start, quote), true
		}
	}
	switch {
	case a.operator == '>':
		return start, indexOrEnd(text, start, "<\n"), true
	case hasAnyPrefix(rest, "${", "$(", "{{"):
		return start, start, false
	case a.operator == ':' && hasAnyPrefix(rest, "|\n", "|-\n", "|+\n", ">\n", ">-\n"):
		end = a.blockEnd(text)
		return min(skip(text, indexOrEnd(text, start, "\n"), space), end), end, true
	case a.operator == ':':
		return start, start + len(strings.TrimRight(text[start:scalarEnd(text, start)], " \t,'")), false
	}
	return start, start + len(strings.TrimRight(text[start:wordEnd(text, start)], ";,'")), false
}

func closingQuote(text string, i int, quote string) int {
	for ; i < len(text) && text[i] != '\n' && !strings.HasPrefix(text[i:], quote); i++ {
		if text[i] == '\\' && quote == `"` {
			i++
		}
	}
	return min(i, len(text))
}

// scalarEnd returns where an unquoted YAML scalar or a header's value ends.
func scalarEnd(text string, i int) int {
	for is(text, i, alphanumeric) || i < len(text) && !hasAnyPrefix(text[i:], "\n", "\r", `"`, " #", "' ", ", ", " }") {
		i++
	}
	return i
}

// wordEnd returns where an unquoted value ends. A password may hold ";" or "&",
// so they end it only before another name=.
func wordEnd(text string, i int) int {
	for ; i < len(text) && !is(text, i, space) && text[i] != '"'; i++ {
		if text[i] == ';' || text[i] == '&' {
			ahead := text[i+1 : min(i+maxName, len(text))]
			if n := skip(ahead, 0, alphanumeric|joiner|space); n > 0 && strings.HasPrefix(ahead[n:], "=") {
				break
			}
		}
	}
	return i
}

// blockEnd returns the end of the lines that are indented under the name.
func (a assignment) blockEnd(text string) int {
	const maxIndent = 256
	line := text[max(0, a.nameStart-maxIndent):a.nameStart]
	indent := len(strings.TrimSuffix(line[strings.LastIndexByte(line, '\n')+1:], `"`))
	end := indexOrEnd(text, a.start, "\n")
	for end < len(text) {
		content := skip(text, end, space)
		if content == len(text) || content-(strings.LastIndexByte(text[:content], '\n')+1) <= indent {
			break
		}
		end = indexOrEnd(text, content, "\n")
	}
	return end
}

// schemeLength measures what precedes the credential in an Authorization header.
func schemeLength(value string) int {
	if scheme, _, ok := strings.Cut(value, " "); ok && equalsAny(scheme, "bearer", "basic", "token") {
		return len(scheme) + 1
	}
	return 0
}

// isExpression reports whether an unquoted value is code that yields a secret.
func isExpression(value string) bool {
	if value == "{" || value == "[" || hasAnyPrefix(value, "var.", "local.", "data.", "module.", "each.", "self.", "os.", "process.env", "!Ref ", "!Sub ", "<<") {
		return !looksGenerated(value) || strings.Contains(value, ".")
	}
	name := value[:skip(value, 0, lower|digit|joiner)]
	isCall := len(name) >= len("try") && only(name, lower|joiner) && hasAnyPrefix(value[len(name):], "(", "[") &&
		(strings.ContainsAny(value[len(value)-1:], "()[]") || strings.Contains(value, ".")) && !looksGenerated(value)
	isAttribute := name == value && strings.Count(name, ".") >= 2 && strings.Contains(name, "_")
	return isCall || isAttribute
}
