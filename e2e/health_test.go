package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

func TestHealthAndMetrics(t *testing.T) {
	s, dir, hook := newService(t), backendtest.NewDir(t), newWebhook(t)
	hook.down.Store(true)
	base := fmt.Sprintf("source %q {\n poll_interval = \"1s\"\n}\n%s", dir.Name("work"), hook.block("hook", "high"))
	dir.Put("work/terraform.tfstate", backendtest.State(5))
	s.configure("%s", base)
	w := s.start()
	if slices.ContainsFunc(w.Events(), func(e testlab.Event) bool { return e.Is("serving health and metrics") }) {
		t.Error("it listens without being told to")
	}

	s.configure(`%shealth { listen = ":0" }`, base)
	s.reload(w)
	address := s.awaitLogged(w, "serving health and metrics", "address", "127.0.0.1:").Attrs["address"]
	awaitPage := func(page string, status int, texts ...string) {
		var body string
		t.Helper()
		defer func() {
			t.Helper()
			if t.Failed() {
				t.Log(body)
			}
		}()
		backendtest.Eventually(t, fmt.Sprint(page, texts), func() bool {
			reply, err := http.Get(fmt.Sprint("http://", address, page))
			must(t, err)
			defer reply.Body.Close()
			content, err := io.ReadAll(reply.Body)
			must(t, err)
			body = string(content)
			return reply.StatusCode == status && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(body, text) })
		})
	}
	awaitPage("/healthz", http.StatusOK, `{"healthy":true}`)

	dir.Put("work/terraform.tfstate", backendtest.State(2))
	labels := fmt.Sprintf(`{source=%q,store=""}`, dir.Name("work"))
	awaitPage("/metrics", http.StatusOK, "tfblackbox_snapshots_recorded_total 2\n", "tfblackbox_capture_lag_seconds_count 1\n",
		`tfblackbox_open_findings{severity="high"} 1`, `tfblackbox_alerts_queued{webhook="hook"} 1`,
		"tfblackbox_source_up"+labels+" 1", "tfblackbox_source_last_success_timestamp_seconds"+labels+" 1.")

	// A port that is taken is a wrong configuration like any other.
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	s.configure("%shealth { listen = %q }", base, taken.Addr())
	s.reload(w)
	awaitPage("/metrics", http.StatusOK, "tfblackbox_config_reload_failed 1")

	must(t, os.Rename(dir.Name("work"), dir.Name("away")))
	awaitPage("/healthz", http.StatusServiceUnavailable, dir.Name("work")+" cannot be read")
	awaitPage("/metrics", http.StatusOK, "tfblackbox_source_up"+labels+" 0", "tfblackbox_healthy 0")
	must(t, os.Rename(dir.Name("away"), dir.Name("work")))
	awaitPage("/healthz", http.StatusOK)
}
