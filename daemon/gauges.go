package daemon

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// gauges reads the metrics that are facts of the moment, at each scrape.
type gauges struct{ *Health }

// Describe describes none, as which there are depends on the configuration.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect fails the scrape rather than show a zero that it could not read.
func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, s := context.Background(), scrape(metrics)
	s.gauge("build_info", "The version that is running.", 1, "version", g.version)
	s.gauge("config_reload_failed", "Whether the last reload was refused.", oneIf(g.reloadFailed.Load()))
	if d := g.daemon.Load(); d != nil {
		if err := errors.Join(s.sources(ctx, d), s.findings(ctx, d), s.alerts(ctx, d), s.mirror(ctx, d)); err != nil {
			metrics <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		}
	}
}

type scrape chan<- prometheus.Metric

// gauge takes labels as pairs of a name and a value.
func (s scrape) gauge(name, help string, value float64, pairs ...string) {
	labels := prometheus.Labels{}
	for pair := range slices.Chunk(pairs, 2) {
		labels[pair[0]] = strings.ToValidUTF8(pair[1], "?")
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("tfblackbox_"+name, help, nil, labels), prometheus.GaugeValue, value)
}

func (s scrape) sources(ctx context.Context, d *Daemon) error {
	sources, err := d.sourceHealth(ctx)
	s.gauge("healthy", "Whether /healthz succeeds.", oneIf(len(d.ailments(sources, err)) == 0))
	done, found := d.Recorder.Progress()
	s.gauge("capture_backlog", "Versions that were found and are yet to be read.", float64(max(0, found-done)))
	for _, source := range sources {
		var succeeded, failures float64
		if !source.Succeeded.IsZero() {
			succeeded = float64(source.Succeeded.Unix())
		}
		for _, p := range source.Problems {
			failures += oneIf(p.Kind.Failure())
		}
		labels := []string{"source", source.Name, "store", source.Store}
		s.gauge("source_up", "Whether the source's last scan worked, and the next is not overdue.", oneIf(source.up()), labels...)
		s.gauge("source_last_success_timestamp_seconds", "When the source was last scanned whole; 0 for never.", succeeded, labels...)
		s.gauge("source_failures", "Files, objects and versions that cannot be read or stored.", failures, labels...)
	}
	return err
}

func (s scrape) findings(ctx context.Context, d *Daemon) error {
	findings, err := d.Auditor.Findings(ctx, audit.Query{OnlyOpen: true, Brief: true})
	var open [audit.Critical + 1]float64
	for _, f := range findings {
		open[f.Severity]++
	}
	for severity, n := range open {
		s.gauge("open_findings", "Findings that are neither resolved nor accepted.", n, "severity", audit.Severity(severity).String())
	}
	return err
}

func (s scrape) alerts(ctx context.Context, d *Daemon) error {
	if d.Alerter == nil {
		return nil
	}
	queues, err := d.Auditor.Archive.AlertQueues(ctx)
	for _, webhook := range d.Alerter.Webhooks() {
		var length, lag float64
		if i := slices.IndexFunc(queues, func(q snapshot.AlertQueue) bool { return q.Webhook == webhook }); i >= 0 {
			length, lag = float64(queues[i].Length), time.Since(queues[i].Oldest).Seconds()
		}
		s.gauge("alerts_queued", "Alerts that the webhook has not taken yet.", length, "webhook", webhook)
		s.gauge("alert_lag_seconds", "How long the oldest of them has waited.", lag, "webhook", webhook)
	}
	return err
}

func (s scrape) mirror(ctx context.Context, d *Daemon) error {
	if d.Mirror == nil {
		return nil
	}
	lag, err := d.Mirror.Lag(ctx)
	s.gauge("mirror_lag_seconds", "How long the oldest thing that is yet to be pushed has waited.", lag.Seconds())
	return err
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
