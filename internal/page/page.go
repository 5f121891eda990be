// Package page holds what the HTML report and the web pages have in common:
// the style sheet, the pictures and the parts that show findings and runs.
package page

import (
	_ "embed"
	"html/template"
	"io/fs"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/tfblackbox/tfblackbox/audit"
)

// Style is the style sheet, for light, dark and paper.
//
//go:embed style.css
var Style string

//go:embed parts.html
var parts string

// Templates returns the templates in files, together with the shared parts.
// Those call "links" for what can be followed, and it is for the caller to say
// where those lead: with none, they are plain text.
func Templates(files fs.FS, links Links, more template.FuncMap) *template.Template {
	t := template.New("").Funcs(more).Funcs(template.FuncMap{
		"links":  func() Links { return links },
		"count":  func(n int, noun string) string { return english.Plural(n, noun, "") },
		"number": func(n int) string { return humanize.Comma(int64(n)) },
		"when":   When,
		"join":   strings.Join,
		"describe": func(r audit.Rule) audit.Description {
			d, _ := r.Describe()
			return d
		},
	})
	return template.Must(template.Must(t.Parse(parts)).ParseFS(files, "*.html"))
}

// When writes a time as every page does: in UTC, as pages get passed around.
func When(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateTime)
}
