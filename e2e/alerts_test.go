package e2e

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

type alertJSON struct {
	Type    string
	Finding struct{ ID, Rule, Status, Location string }
	Summary struct{ Open int }
}

// webhook takes the alerts that are signed with its key, unless it is down.
type webhook struct {
	url, key string
	down     atomic.Bool

	mu     sync.Mutex
	alerts []alertJSON
}

func newWebhook(t *testing.T) *webhook {
	h := &webhook{key: rand.Text()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.down.Load() {
			http.Error(w, "cannot serve "+r.URL.Path, http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body) // The signature tells if it was cut short.
		mac := hmac.New(sha256.New, []byte(h.key))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		var alert alertJSON
		if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || json.Unmarshal(body, &alert) != nil {
			t.Errorf("a wrong alert: %v %s", r.Header, body)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.alerts = append(h.alerts, alert)
	}))
	t.Cleanup(server.Close)
	h.url = server.URL + "/" + rand.Text()
	return h
}

func (h *webhook) block(name, severity string) string {
	return fmt.Sprintf("webhook %q {\n url = %q\n secret = \"whsec_%s\"\n min_severity = %q\n}\n", name, h.url, base64.StdEncoding.EncodeToString([]byte(h.key)), severity)
}

// await waits for as many alerts as are wanted, and compares all that have come.
func (h *webhook) await(t *testing.T, want ...string) []alertJSON {
	t.Helper()
	var alerts []alertJSON
	backendtest.Eventually(t, fmt.Sprint("alerts ", want), func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		alerts = slices.Clone(h.alerts)
		return len(alerts) >= len(want)
	})
	var got []string
	for _, a := range alerts {
		if got = append(got, a.Type+" "+a.Finding.Rule); a.Finding.Rule == "" {
			got[len(got)-1] += fmt.Sprint(a.Summary.Open)
		}
	}
	backendtest.Equal(t, "alerts", got, want)
	return alerts
}

func (l lab) awaitLogged(w *testlab.Watch, message, key, value string) testlab.Event {
	l.t.Helper()
	var found testlab.Event
	backendtest.Eventually(l.t, message+" "+value, func() bool {
		return slices.ContainsFunc(w.Events(), func(e testlab.Event) bool {
			found = e
			return e.Is(message) && strings.Contains(fmt.Sprint(e.Attrs[key]), value)
		})
	})
	return found
}

func TestAlertsOutlastAnOutageAndARestart(t *testing.T) {
	s, dir, hook, pager := newService(t), backendtest.NewDir(t), newWebhook(t), newWebhook(t)
	// One that never answers must hold up neither recording nor the others.
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or it would not notice the client leave
		<-r.Context().Done()
	}))
	t.Cleanup(hung.Close)
	s.configure("source %q {}\n%s%s%s", dir.Name(""), (&webhook{url: hung.URL, key: rand.Text()}).block("hung", "high"), hook.block("hook", "high"), pager.block("pager", "critical"))
	for _, name := range []string{"a", "b"} {
		dir.Put(name+".tfstate", statetest.JSON(name, 5, "t.x="+name, "t.y=other-"+name))
	}
	hook.down.Store(true)
	first := s.start()
	dir.Put("a.tfstate", statetest.JSON("a", 2, "t.x=a"))
	s.awaitLogged(first, "cannot deliver an alert", "reason", "503")
	dir.Put("b.tfstate", statetest.JSON("another", 1, "t.z=z"))
	pager.await(t, "finding.opened lineage-changed")
	s.awaitLogged(first, "alert delivered", "webhook", "pager")

	// The recorder has not waited, and a reload sends nothing again.
	s.reload(first)
	dir.Put("b.tfstate", statetest.JSON("b", 6, "t.x=b", "t.y=other-b"))
	pager.await(t, "finding.opened lineage-changed", "finding.resolved lineage-changed")
	must(t, first.Kill())

	second := s.start()
	s.awaitLogged(second, "cannot deliver an alert", "webhook", "hook")
	hook.down.Store(false)
	want := []string{"finding.opened serial-regressed", "finding.opened lineage-changed", "finding.resolved lineage-changed"}
	alerts := hook.await(t, want...)

	s.run(binary, "accept", alerts[0].Finding.ID, "--reason", "meant")
	alerts = hook.await(t, append(want, "finding.resolved serial-regressed")...)
	backendtest.Equal(t, "status", alerts[3].Finding.Status, "accepted")

	must(t, second.Stop())
	database, err := os.ReadFile(s.etc.Name("archive/archive.db"))
	must(t, err)
	seen := fmt.Sprint(first.Events(), second.Events(), string(database))
	for _, secret := range []string{path.Base(hook.url), hook.key, base64.StdEncoding.EncodeToString([]byte(hook.key))} {
		if strings.Contains(seen, secret) {
			t.Errorf("%s is in the log or the archive", secret)
		}
	}
}

func TestOldBucketMakesOneSummary(t *testing.T) {
	s, hook := newService(t, "minio"), newWebhook(t)
	server := s.minio()
	s.lab = s.with(server.Env()...)
	put := func(key, lineage string) {
		must(t, server.Put(t.Context(), bucket, key+".tfstate", statetest.JSON(key+lineage, 1, "t.x="+key+lineage)))
	}
	for i := range 30 {
		put(fmt.Sprint(i), "first")
		put(fmt.Sprint(i), "second")
	}
	put("sound", "first")
	s.configure("source \"s3://%s\" {}\n%s", bucket, hook.block("hook", "high"))
	w := s.start()
	hook.await(t, "findings.summary 30")
	s.awaitLogged(w, "alert delivered", "type", "summary")
	must(t, w.Stop())

	// What happens while we are stopped is no part of the first copy.
	put("sound", "second")
	s.start()
	hook.await(t, "findings.summary 30", "finding.opened lineage-changed")
}
