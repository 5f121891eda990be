package alert

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/tfblackbox/tfblackbox/audit"
)

// A slackMessage is all plain text. Jobs choose the names in a finding, and
// must not be able to ping a channel or to dress up a link.
type slackMessage struct {
	Text        string       `json:"text"` // for notifications, and for servers that know no blocks
	Blocks      []slackBlock `json:"blocks"`
	Markup      bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

const maxSlackText = 3000 // of one block

func forSlack(e Event) any {
	var m slackMessage
	var paragraphs []string
	switch f := e.Finding; {
	case f == nil:
		paragraphs = summaryParagraphs(e.Host, e.Summary)
	case e.Type == Opened:
		paragraphs = []string{headline(f.Severity, *f), oneLine(f.Message), "On " + e.Host + ", for " + f.ID + ":\n" + f.Fix}
	default:
		paragraphs = []string{headline(f.Status, *f), fmt.Sprintf("On %s, %s was: %s", e.Host, f.ID, oneLine(f.Message))}
	}
	for _, p := range paragraphs {
		if p != "" {
			m.Blocks = append(m.Blocks, slackBlock{"section", slackText{Type: "plain_text", Text: slackEscape(p)}})
		}
	}
	// Other servers that take this format ping at a bare mention.
	m.Text = slackEscape(mention.ReplaceAllString(paragraphs[0]+"\n"+paragraphs[1], "@\u200b$1"))
	return m
}

var mention = regexp.MustCompile(`\B@(\w)`)

func headline(label any, f audit.Finding) string {
	return fmt.Sprintf("%s: %s in %s", strings.ToUpper(fmt.Sprint(label)), f.Rule, oneLine(f.Where()))
}

func summaryParagraphs(host string, s *Summary) []string {
	title := "SUMMARY: earlier findings"
	if len(s.Sources) > 0 {
		title += " in " + oneLine(strings.Join(s.Sources, ", "))
	}
	var counts, listed []string
	for severity := audit.Critical; severity >= audit.Info; severity-- {
		if n := s.BySeverity[severity]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, severity))
		}
	}
	open := fmt.Sprintf("%d open", s.Open)
	if len(counts) > 0 {
		open += " (" + strings.Join(counts, ", ") + ")"
	}
	for _, f := range s.Findings {
		listed = append(listed, headline(f.Severity, f))
	}
	return []string{title, fmt.Sprintf("%s and %d resolved. On %s, tfblackbox audit lists them.", open, s.Resolved, host), strings.Join(listed, "\n")}
}

// oneLine keeps a name from passing for a line of ours.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackEscape also cuts text down to what a block may hold.
func slackEscape(text string) string {
	const more = "…"
	var b strings.Builder
	for _, r := range text {
		escaped := slackEntities.Replace(string(r))
		if b.Len()+len(escaped)+len(more) > maxSlackText {
			return b.String() + more
		}
		b.WriteString(escaped)
	}
	return b.String()
}
