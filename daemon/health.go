package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// A source is overdue once it has missed two polls, and had this long for a scan.
const scanTime = 5 * time.Minute

// Health serves /healthz and /metrics for whichever Daemon is running. Neither
// shows more of the archive than counts, and the names of sources and webhooks.
type Health struct {
	http.ServeMux

	version      string
	started      time.Time
	daemon       atomic.Pointer[Daemon]
	reloadFailed atomic.Bool
	recorded     prometheus.Counter
	lag          prometheus.Histogram
}

// NewHealth returns a Health for a Service to serve.
func NewHealth(version string) *Health {
	h := &Health{version: version, started: time.Now()}
	h.recorded = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "tfblackbox_snapshots_recorded_total", Help: "Snapshots that this process has made durable.",
	})
	h.lag = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tfblackbox_capture_lag_seconds", Help: "Time from a write, by the backend's clock, until its snapshot was durable.",
		Buckets: []float64{.01, .025, .05, .1, .25, 1, 2.5, 10, 30, 60, 120, 300, 1800},
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(h.recorded, h.lag, gauges{h}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	h.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true}))
	h.HandleFunc("GET /healthz", h.healthz)
	return h
}

// Recorded counts a snapshot that has just become durable.
func (h *Health) Recorded(s *snapshot.Snapshot) {
	h.recorded.Inc()
	// The age of what was written before we started says nothing of our pace.
	if s.Via == snapshot.ViaBackend && s.Written.After(h.started) {
		h.lag.Observe(max(0, time.Since(s.Written).Seconds()))
	}
}

func (h *Health) healthz(w http.ResponseWriter, r *http.Request) {
	report := struct {
		Healthy  bool     `json:"healthy"`
		Problems []string `json:"problems,omitempty"`
	}{Problems: []string{"starting"}}
	if d := h.daemon.Load(); d != nil {
		report.Problems = d.ailments(d.sourceHealth(r.Context()))
	}
	w.Header().Set("Content-Type", "application/json")
	if report.Healthy = len(report.Problems) == 0; !report.Healthy {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(report) // It fails only if the client has left.
}

// sourceHealth is how a watched source is doing.
type sourceHealth struct {
	snapshot.Source

	overdue bool
}

func (s sourceHealth) has(kind snapshot.ProblemKind) bool {
	return slices.ContainsFunc(s.Problems, func(p snapshot.Problem) bool { return p.Kind == kind })
}

func (s sourceHealth) up() bool { return !s.overdue && !s.has(snapshot.Unreachable) }

func (d *Daemon) sourceHealth(ctx context.Context) (sources []sourceHealth, err error) {
	stored, err := d.Auditor.Archive.Sources(ctx)
	for _, w := range d.Watches {
		s := sourceHealth{Source: snapshot.Source{Location: w.Source.Backend().Location(), Problems: w.Source.Problems()}}
		if i := slices.IndexFunc(stored, func(other snapshot.Source) bool { return other.Location == s.Location }); i >= 0 {
			s.Succeeded = stored[i].Succeeded
		}
		s.overdue = min(time.Since(s.Succeeded), time.Since(d.started)) > 2*cmp.Or(w.PollInterval, config.DefaultPollInterval)+scanTime
		sources = append(sources, s)
	}
	return sources, err
}

// ailments returns the reasons why a write to a source might not be recorded now.
func (d *Daemon) ailments(sources []sourceHealth, err error) (reasons []string) {
	if err != nil {
		reasons = append(reasons, "the archive cannot be read")
	}
	if d.stalled() {
		reasons = append(reasons, "writes to the archive have stalled")
	}
	if d.Auditor.Archive.CheckSpace() != nil {
		reasons = append(reasons, snapshot.ErrLowSpace.Error())
	}
	for _, s := range sources {
		switch {
		case s.has(snapshot.Unreachable):
			reasons = append(reasons, s.Name+" cannot be read")
		case s.has(snapshot.Unrecorded):
			reasons = append(reasons, "a version from "+s.Name+" could not be stored")
		case s.overdue:
			reasons = append(reasons, "a scan of "+s.Name+" is overdue")
		}
	}
	return reasons
}
