package daemon

import (
	"context"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/alert"
)

const (
	// The rules wait for a lull in recording, but no longer than maxAuditDelay.
	auditLull     = 300 * time.Millisecond
	maxAuditDelay = 15 * time.Second
	// auditEvery catches what time alone changes, and what other processes store.
	auditEvery = 5 * time.Second
	// announceEvery catches acceptances that expire, and outages that last.
	announceEvery  = 30 * time.Second
	longAudit      = time.Second
	lookAroundTime = 10 * time.Second
)

// audit keeps the findings up to date, and announces them, until ctx ends.
func (d *Daemon) audit(ctx context.Context) {
	var last announcement
	for ctx.Err() == nil {
		if err := d.refresh(ctx, &last); err != nil && ctx.Err() == nil {
			d.Log.Error("cannot bring the findings up to date", "reason", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(auditEvery):
		case <-d.Recorder.Committed():
			d.awaitLull(ctx)
		}
	}
}

// announcement is how things stood when the findings were last announced.
type announcement struct {
	at            time.Time
	foreignWrites int64
	caughtUp      int // sources
	open          map[string]audit.Finding
}

func (d *Daemon) refresh(ctx context.Context, last *announcement) error {
	// First, so that all that a source has caught up on is audited below.
	now, sources := announcement{at: time.Now()}, make([]alert.Source, len(d.watchers))
	for i, w := range d.watchers {
		b := w.Source.Backend()
		if sources[i] = (alert.Source{Location: b.Location(), Covers: b.Covers, CaughtUp: w.caughtUp.Load()}); sources[i].CaughtUp {
			now.caughtUp++
		}
	}
	changed, err := d.Auditor.Refresh(ctx)
	if err != nil {
		return err
	}
	if time.Since(now.at) > longAudit {
		d.Auditor.Archive.ForgetTips(time.Now().Add(-longAudit))
		defer debug.FreeOSMemory() // An idle heap is not collected for minutes.
	}
	// Another process may have derived findings before us, or accepted one.
	if now.foreignWrites, err = d.Auditor.Archive.ForeignWrites(ctx); err != nil {
		return err
	}
	if !changed && now.foreignWrites == last.foreignWrites && now.caughtUp == last.caughtUp && time.Since(last.at) < announceEvery {
		return nil
	}
	if now.open, err = d.logFindings(ctx, last.open); err != nil {
		return err
	}
	if *last = now; d.Alerter != nil {
		return d.Alerter.Review(ctx, sources)
	}
	return nil
}

func (d *Daemon) awaitLull(ctx context.Context) {
	for deadline := time.After(maxAuditDelay); ; {
		select {
		case <-d.Recorder.Committed():
			continue
		case <-ctx.Done():
		case <-deadline:
		case <-time.After(auditLull):
		}
		return
	}
}

// lookAround scans every source, as a migration empties one before we hear of the other.
func (d *Daemon) lookAround(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookAroundTime)
	defer cancel()
	var scans sync.WaitGroup
	for _, w := range d.Watches {
		scans.Go(func() { _, _ = w.Source.Scan(ctx) }) // The source reports its own problems.
	}
	scans.Wait()
}

// logFindings logs those that have opened or closed since before, and returns what names the open ones.
func (d *Daemon) logFindings(ctx context.Context, before map[string]audit.Finding) (map[string]audit.Finding, error) {
	query := audit.Query{OnlyOpen: true, AtLeast: audit.Medium, Brief: true}
	findings, err := d.Auditor.Findings(ctx, query)
	if err == nil && len(findings) == len(before) && !slices.ContainsFunc(findings, func(f audit.Finding) bool { return before[f.ID].ID == "" }) {
		return before, nil
	}
	query.Brief = false
	findings, err = d.Auditor.Findings(ctx, query)
	if err != nil {
		return before, err
	}
	open := map[string]audit.Finding{}
	for _, f := range findings {
		if open[f.ID] = (audit.Finding{ID: f.ID, Rule: f.Rule, Location: f.Location}); before[f.ID].ID == "" {
			d.Log.Log(ctx, slog.LevelWarn, "finding", "id", f.ID, "rule", f.Rule, "severity", f.Severity, "location", f.Location, "message", f.Message, "fix", f.Fix)
		}
	}
	for id, f := range before {
		if open[id].ID == "" {
			d.Log.Info("finding closed", "id", id, "rule", f.Rule, "location", f.Location)
		}
	}
	return open, nil
}
