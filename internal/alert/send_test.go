package alert

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tfblackbox/tfblackbox/audit"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func TestFailuresNameTheCauseAndNotTheURL(t *testing.T) {
	token := rand.Text()
	answering := func(handler http.HandlerFunc) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	elsewhere := answering(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	failures := map[string]string{
		"404 Not Found":   answering(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) }),
		"the final URL":   answering(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP),
		"not trusted":     untrusted.URL,
		"scheme and port": strings.Replace(elsewhere, "http:", "https:", 1),
	}
	down := httptest.NewServer(nil)
	down.Close()
	failures["connection refused"] = down.URL
	for want, url := range failures {
		err := Webhook{url: url + "/" + token, format: asJSON}.send(t.Context(), Event{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("got %v, want %q and no address", err, want)
		}
	}
}

func TestWrongSettingsNameTheLineAndNotTheValue(t *testing.T) {
	token, dir := rand.Text()[:12], bt.NewDir(t)
	dir.Put("short", []byte(token))
	dir.Put("windows", []byte("\xef\xbb\xbfhttp://127.0.0.1:1/"+token+"\r\n"))
	for settings, want := range map[string]string{ //nolint:gosec // TOKEN is replaced below.
		`url = "hooks.example.com/TOKEN"`:                     "c.hcl:3,.*write a URL",
		`url_file = "https://hooks.example.com/TOKEN"`:        "c.hcl:3,.*no such file",
		"url_file = \"windows\"\nsecret_file = \"short\"":     "c.hcl:4,.*at least 16",
		"url_file = \"windows\"\nsecret = \"whsec_TOKEN!\"":   "c.hcl:4,.*base64",
		"url_file = \"windows\"\nmin_severity = \"terrible\"": "c.hcl:4,.*one of info, low",
	} {
		dir.Put("c.hcl", []byte("webhook \"w\" {\nformat = \"slack\"\n"+strings.ReplaceAll(settings, "TOKEN", token)+"\n}"))
		c, err := config.Load(dir.Name("c.hcl"))
		bt.Must(t, err)
		if _, err := Open(c.Webhooks); err == nil || !regexp.MustCompile(`^\S*`+want+`.*$`).MatchString(err.Error()) || strings.Contains(err.Error(), token) {
			t.Errorf("%s gave %v, want only %s", settings, err, want)
		}
	}
}

func TestUsersTextStaysTextInSlack(t *testing.T) {
	text := "<!channel> <https://example.com|click> @here *x* & :fire:\nRESOLVED" + strings.Repeat("<é", 3000)
	f := audit.Finding{Location: text, Message: text, Fix: text, Status: audit.Open}
	for _, e := range []Event{{Type: Opened, Finding: &f}, {Type: Resolved, Finding: &f}, {Summary: summarise([]string{text}, []audit.Finding{f})}} {
		m, _ := forSlack(e).(slackMessage)
		if m.Markup || strings.ContainsAny(m.Text, "<>") || strings.Contains(m.Text, "@here") || strings.Contains(m.Text, "\nRESOLVED") || !strings.Contains(m.Text, "&lt;!channel&gt;") {
			t.Errorf("the text is %.200q", m.Text)
		}
		for _, b := range m.Blocks {
			if b.Text.Type != "plain_text" || strings.ContainsAny(b.Text.Text, "<>") || len(b.Text.Text) > 3000 {
				t.Errorf("a %s block of %d bytes: %.200q", b.Text.Type, len(b.Text.Text), b.Text.Text)
			}
		}
	}
}

// deliver runs an Alerter with one webhook, once prepare has filled its archive.
// It returns what the webhook has taken so far.
func deliver(t *testing.T, refuses func(Event) bool, prepare func(*Alerter)) (taken func() string) {
	archive, err := snapshot.Open(t.Context(), snapshot.Options{Dir: filepath.Join(t.TempDir(), "a"), Create: true, MinFree: 1})
	bt.Must(t, err)
	var mu sync.Mutex
	var log bytes.Buffer
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var e Event
		if body, _ := io.ReadAll(r.Body); json.Unmarshal(body, &e) != nil || refuses(e) {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		fmt.Fprintf(&log, "%s %s %s;", e.Type, e.Finding.Location, e.Finding.Status)
	}))
	a := New(&audit.Auditor{Archive: archive}, slog.New(slog.NewTextHandler(t.Output(), nil)), Webhook{Name: "w", url: server.URL, format: asJSON})
	prepare(a)
	var running sync.WaitGroup
	running.Go(func() { a.Deliver(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		server.Close()
		bt.Must(t, archive.Close())
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return log.String()
	}
}

func told(t *testing.T, a *Alerter, n news) {
	bt.Must(t, a.archive.Write(t.Context(), func(tx *snapshot.Tx) error { return a.tell(tx, "w", n, nil) }))
}

func TestRefusedAlertHoldsUpOnlyItsOwnEnd(t *testing.T) {
	t.Parallel()
	one, two := audit.Finding{ID: "1", Location: "one", Status: audit.Resolved}, audit.Finding{ID: "2", Location: "two", Status: audit.Resolved}
	twoIsOver := false
	taken := deliver(t, func(e Event) bool {
		twoIsOver = twoIsOver || e.Finding.ID == "2" && e.Type == Resolved
		return e.Finding.ID == "1" && e.Type == Opened && !twoIsOver
	}, func(a *Alerter) {
		told(t, a, news{opened: []audit.Finding{one, two}, closed: []audit.Finding{one, two}})
	})
	bt.Eventually(t, "four alerts", func() bool { return strings.Count(taken(), ";") == 4 })
	bt.Equal(t, "alerts", taken(), "finding.opened two resolved;finding.resolved two resolved;finding.opened one resolved;finding.resolved one resolved;")
}

func TestFindingThatVanishesIsWithdrawnOnce(t *testing.T) {
	t.Parallel()
	taken := deliver(t, func(Event) bool { return false }, func(a *Alerter) {
		told(t, a, news{opened: []audit.Finding{{ID: "1", Location: "one", Status: audit.Open}}})
		bt.Must(t, a.Review(t.Context(), nil))
		bt.Must(t, a.Review(t.Context(), nil))
		queues, err := a.archive.AlertQueues(t.Context())
		bt.Must(t, err)
		bt.Equal(t, "queued", queues[0].Length, 2)
	})
	bt.Eventually(t, "two alerts", func() bool { return strings.Count(taken(), ";") == 2 })
	bt.Equal(t, "alerts", taken(), "finding.opened one open;finding.resolved one withdrawn;")
}
