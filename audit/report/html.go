package report

import (
	"embed"
	"html/template"
	"io"
	"sync"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/page"
)

//go:embed report.html
var files embed.FS

// inFull is how many findings of a rule are shown whole. The rest get a row each.
const inFull = 10

var htmlTemplate = sync.OnceValue(func() *template.Template {
	return page.Templates(files, page.NoLinks, template.FuncMap{
		"style": func() template.CSS { return template.CSS(page.Style) }, //nolint:gosec // It is our own.
		"first": func(list []audit.Finding) []audit.Finding { return list[:min(len(list), inFull)] },
		"rest":  func(list []audit.Finding) []audit.Finding { return list[min(len(list), inFull):] },
	})
})

// WriteHTML writes one file that loads nothing and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	return htmlTemplate().ExecuteTemplate(w, "report.html", r)
}
