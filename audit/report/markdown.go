package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/page"
)

// WriteMarkdown writes the findings for a pull request or a job's summary.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# Terraform state audit\n\n**%s**\n\nCovers %s\n", r.Verdict(), prose(r.Scope()))
	for _, g := range r.Groups() {
		fmt.Fprintf(&b, "\n## %s (%s)\n", g.Summary, g.Rule)
		for _, f := range g.Findings {
			fmt.Fprintf(&b, "\n**%s**, %s, %s: %s\n\n%s\n", f.Severity, f.Status, f.ID, literal(f.Where()), prose(f.Message))
			if f.Acceptance != nil {
				fmt.Fprintf(&b, "\nAccepted by %s: %s\n", literal(f.Acceptance.Who), prose(f.Acceptance.Reason))
			} else if f.Fails(audit.Low) {
				for _, step := range f.Steps() {
					fmt.Fprintf(&b, "\n%s\n", cmp.Or(prose(step.Advice), Fenced("sh", step.Command)))
				}
			}
		}
	}
	var leaks, inventory, uncovered [][]any
	for _, story := range r.Leaks() {
		for _, s := range story.Sightings {
			leaks = append(leaks, []any{story.ID, cell(s.Location), cell(s.Place), page.When(s.Since), s.Outcome()})
		}
	}
	for _, stock := range r.Inventory() {
		inventory = append(inventory, []any{cell(stock.State), stock.Current, stock.Unmarked, stock.Former, stock.InOldVersions})
	}
	for _, f := range r.Uncovered {
		uncovered = append(uncovered, []any{cell(f.Where()), prose(f.Message), f.Status})
	}
	table(&b, "Exposed secrets", "Secret | Where | Place | Since (UTC) | Now", leaks)
	table(&b, "Secrets in states", "State | Current | Not marked sensitive | Former | Former, still in the bucket", inventory)
	table(&b, "Not covered", "Where | Why | Status", uncovered)
	if r.Head.Seq > 0 {
		fmt.Fprintf(&b, "\n`tfblackbox verify --anchor %s` proves that the history up to this report is unchanged.\n", r.Head)
	}
	_, err := b.WriteTo(w)
	return err
}

func table(b *bytes.Buffer, title, header string, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	columns := len(rows[0])
	fmt.Fprintf(b, "\n## %s\n\n| %s |\n%s|\n", title, header, strings.Repeat("|---", columns))
	for _, row := range rows {
		fmt.Fprintf(b, strings.Repeat("| %v ", columns)+"|\n", row...)
	}
}

var backticks = regexp.MustCompile("`+")

// fence returns more backticks than text has in a row, and at least n.
func fence(text string, n int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		n = max(n, len(run)+1)
	}
	return strings.Repeat("`", n)
}

// plain is a word that Markdown, and a forge's links to @names and addresses, leave alone.
var plain = regexp.MustCompile(`^\(?[\pL\d][\pL\d'-]*\)?[.,;:]?$`)

// prose puts in code every word of a sentence that is not plain.
func prose(text string) string {
	words := strings.Fields(text)
	for i, word := range words {
		startsList := i == 0 && unicode.IsDigit(rune(word[0])) && strings.ContainsAny(word, ".)")
		if !plain.MatchString(word) || startsList {
			code := cmp.Or(strings.TrimRight(word, ".,;"), word)
			words[i] = cell(code) + word[len(code):]
		}
	}
	return strings.Join(words, " ")
}

// literal puts text in a code span.
func literal(text string) string {
	ticks := fence(text, 1)
	if text = strings.Join(strings.Fields(text), " "); len(ticks) > 1 || text == "" {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

func cell(text string) string { return strings.ReplaceAll(literal(text), "|", `\|`) }

// Fenced puts text in a Markdown code block that nothing in it can end.
func Fenced(language, text string) string {
	ticks := fence(text, 3)
	return ticks + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + ticks
}
