package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
)

const (
	// The rules wait for a lull in recording, but no longer than maxAuditDelay.
	auditLull     = 300 * time.Millisecond
	maxAuditDelay = 15 * time.Second
	// auditEvery catches what time alone changes, and what other processes store.
	auditEvery     = 5 * time.Second
	lookAroundTime = 10 * time.Second
)

// audit keeps the findings up to date until ctx ends.
func (d *Daemon) audit(ctx context.Context) {
	var open map[string]audit.Finding
	for ctx.Err() == nil {
		changed, err := d.Auditor.Refresh(ctx)
		if err == nil && (changed || open == nil) {
			open, err = d.logFindings(ctx, open)
		}
		if err != nil && ctx.Err() == nil {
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

// logFindings logs those that have opened or closed since before, and returns the open ones.
func (d *Daemon) logFindings(ctx context.Context, before map[string]audit.Finding) (map[string]audit.Finding, error) {
	findings, err := d.Auditor.Findings(ctx, audit.Query{OnlyOpen: true, AtLeast: audit.Medium})
	if err != nil {
		return before, err
	}
	open := map[string]audit.Finding{}
	for _, f := range findings {
		if open[f.ID] = f; before[f.ID].ID == "" {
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
