// Package web serves the history to a browser. It only reads, and asks the same
// packages as the command line does, so that it can show nothing they would mask.
package web

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/audit/report"
	"github.com/tfblackbox/tfblackbox/internal/page"
	"github.com/tfblackbox/tfblackbox/internal/timeline"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets/site.css
	siteStyle string
	//go:embed assets/site.js
	script string
	//go:embed assets/icon.svg
	icon string
)

const links = page.Served

// Options is what a Handler needs.
type Options struct {
	Auditor *audit.Auditor
	Token   string
	Hosts   []string // the names that it may be reached by, besides loopback's
	Version string
	Log     *slog.Logger
}

type server struct {
	Options

	archive   *snapshot.Archive
	templates *template.Template
}

// view is a page that is ready to be written.
type view struct {
	Template string
	Section  string // of the navigation
	Title    string
	Data     any
	Query    string // what the search box holds

	Body template.HTML // set by render
}

// Handler returns the whole site.
func Handler(opts Options) http.Handler {
	files, _ := fs.Sub(templateFiles, "templates") // The name is valid.
	s := &server{opts, opts.Auditor.Archive, page.Templates(files, links, template.FuncMap{"ago": humanize.Time, "clip": clip})}
	site := http.NewServeMux()
	for path, show := range map[string]func(*http.Request) (view, error){
		"/{$}": s.overview, "/state": s.state, "/resources": s.resources, "/resource": s.resource, "/compare": s.compare,
		"/search": s.search, "/locks": s.locks, "/findings": s.findings, "/finding": s.finding,
	} {
		site.HandleFunc("GET "+path, s.page(show))
	}
	site.HandleFunc("GET /report", s.report)
	site.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, notFound(errors.New("there is no such page")))
	})

	open := http.NewServeMux()
	open.Handle("/", s.authenticated(site))
	for name, content := range map[string]string{"site.css": page.Style + siteStyle, "site.js": script, "icon.svg": icon} {
		started := time.Now()
		open.HandleFunc("GET /assets/"+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeContent(w, r, name, started, strings.NewReader(content))
		})
	}
	return s.guarded(open)
}

// clip keeps a value of megabytes from stalling the browser, and makes an empty one visible.
func clip(value string) string {
	const most = 4000
	if len(value) > most {
		return strings.ToValidUTF8(value[:most], "") + "… (" + humanize.Bytes(uint64(len(value))) + " in all)"
	}
	return cmp.Or(value, `""`)
}

func (s *server) timeline() *timeline.Timeline { return timeline.New(s.archive, s.Auditor.Keys) }

func (s *server) page(show func(*http.Request) (view, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var v view
		_, err := s.Auditor.Refresh(r.Context())
		if err == nil {
			v, err = show(r)
		}
		if err != nil {
			s.fail(w, r, err)
			return
		}
		s.render(w, http.StatusOK, v)
	}
}

func (s *server) report(w http.ResponseWriter, r *http.Request) {
	var text bytes.Buffer
	var compiled *report.Report
	_, err := s.Auditor.Refresh(r.Context())
	if err == nil {
		compiled, err = report.OfArchive(r.Context(), s.Auditor, audit.Filter{}, s.Version)
	}
	if err == nil {
		err = compiled.AddRecord(r.Context(), s.Auditor)
	}
	if err == nil {
		err = compiled.WriteHTML(&text)
	}
	if err != nil {
		s.fail(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="tfblackbox-audit-`+compiled.Generated.Format(time.DateOnly)+`.html"`)
	_, _ = text.WriteTo(w) // A reader who has left needs no answer.
}

// requestError is a fault of the request, not of the archive.
type requestError struct {
	error

	status int
}

func notFound(err error) error { return requestError{err, http.StatusNotFound} }

// unanswerable marks a query's error as the asker's to read, unless it is damage.
func unanswerable(err error) error {
	if err == nil || errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, context.Canceled) {
		return err
	}
	return requestError{err, http.StatusUnprocessableEntity}
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	if fault, ok := errors.AsType[requestError](err); ok {
		status = fault.status
	} else if r.Context().Err() == nil {
		s.Log.Error("cannot show a page", "path", r.URL.Path, "reason", err)
	}
	title := map[int]string{
		http.StatusNotFound: "Not found", http.StatusUnprocessableEntity: "This cannot be shown", http.StatusInternalServerError: "The archive could not be read",
	}[status]
	s.render(w, status, view{Template: "error.html", Title: title, Data: struct{ Title, Message string }{title, err.Error()}})
}

// render writes nothing until it has the whole page.
func (s *server) render(w http.ResponseWriter, status int, v view) {
	var body strings.Builder
	var whole bytes.Buffer
	err := s.templates.ExecuteTemplate(&body, v.Template, v.Data)
	if err == nil {
		v.Body = template.HTML(body.String()) //nolint:gosec // A template has just escaped it.
		err = s.templates.ExecuteTemplate(&whole, "layout.html", v)
	}
	if err != nil {
		s.Log.Error("cannot write a page", "page", v.Template, "reason", err)
		http.Error(w, "The page could not be written; the server's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = whole.WriteTo(w) // A reader who has left needs no answer.
}
