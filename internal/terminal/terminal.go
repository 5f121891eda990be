// Package terminal prints for people. States are written by untrusted jobs, so
// everything that it is given to print is treated as text: no argument can move
// the cursor, start a line or change a colour.
package terminal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Styled is text to be printed in a style, where styles are on.
type Styled struct {
	Style Style
	Text  string
}

// Of returns v in style s.
func (s Style) Of(v any) Styled { return Styled{s, fmt.Sprint(v)} }

// Printer writes to a stream. It buffers, and keeps the first error for Flush.
type Printer struct {
	w      *bufio.Writer
	colour bool
}

// NewPrinter returns a Printer that uses colour if w is a terminal that wants it.
func NewPrinter(w io.Writer) *Printer {
	return &Printer{w: bufio.NewWriterSize(w, 64<<10), colour: Is(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Is reports whether stream is a terminal.
func Is(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Linef prints one line. The format is ours; the arguments are escaped.
func (p *Printer) Linef(format string, args ...any) {
	safe := make([]any, 0, 8)
	for _, arg := range args {
		safe = append(safe, p.render(arg))
	}
	fmt.Fprintf(p.w, format, safe...)
	fmt.Fprintln(p.w)
}

// Line prints one line of parts. It is for lines that come by the thousand.
func (p *Printer) Line(parts ...Styled) {
	line := p.w.AvailableBuffer()
	for _, part := range parts {
		line = append(line, p.styled(part)...)
	}
	_, _ = p.w.Write(append(line, '\n')) // Flush reports it.
}

// Lines prints text that has line breaks of its own.
func (p *Printer) Lines(text string) {
	for line := range strings.Lines(text) {
		p.Line(Styled{Text: strings.TrimSuffix(line, "\n")})
	}
}

func (p *Printer) styled(s Styled) string {
	if p.colour && s.Style != Plain && s.Text != "" {
		return "\x1b[" + string(s.Style) + "m" + Escape(s.Text) + "\x1b[0m"
	}
	return Escape(s.Text)
}

func (p *Printer) render(arg any) any {
	switch arg := arg.(type) {
	case string:
		return Escape(arg)
	case Styled:
		return p.styled(arg)
	case fmt.Stringer:
		return Escape(arg.String())
	case error:
	default:
		if v := reflect.ValueOf(arg); v.CanInt() || v.CanUint() || v.CanFloat() {
			return arg
		}
	}
	return Escape(fmt.Sprint(arg))
}

// JSON prints v as an indented document.
func (p *Printer) JSON(v any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// JSON allows some control characters in its strings.
	_, err := p.w.WriteString(replaceUnsafe(text.String(), func(r rune) (escaped string) {
		if r == '\n' {
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	return err
}

// Flush writes what is buffered.
func (p *Printer) Flush() error { return p.w.Flush() }

// Escape spells out the characters that a terminal would act on or hide.
func Escape(text string) string {
	return replaceUnsafe(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func replaceUnsafe(text string, replace func(rune) string) string {
	var b strings.Builder
	for {
		i := strings.IndexFunc(text, func(r rune) bool { return (r < ' ' || r > '~') && (r == utf8.RuneError || !unicode.IsGraphic(r)) })
		if i < 0 && b.Len() == 0 {
			return text
		} else if i < 0 {
			return b.String() + text
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		b.WriteString(text[:i])
		b.WriteString(replace(r))
		text = text[i+size:]
	}
}
