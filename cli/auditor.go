package cli

import (
	"context"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// newAuditor returns one for the open archive.
func (a *app) newAuditor() (*audit.Auditor, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	auditor := &audit.Auditor{Archive: a.archive, Keys: keys, StaleLock: a.config.StaleLock, Ignores: a.config.Ignores}
	return auditor, auditor.Ignores.Check()
}

// openAuditor opens the archive, and returns an Auditor for a query.
func (a *app) openAuditor(ctx context.Context) (*audit.Auditor, error) {
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	auditor, err := a.newAuditor()
	if err == nil {
		auditor.LookAround = func(ctx context.Context) { awaitDaemon(ctx, a.archive) }
	}
	return auditor, err
}

// auditor is openAuditor, with the findings brought up to date.
func (a *app) auditor(ctx context.Context) (*audit.Auditor, error) {
	auditor, err := a.openAuditor(ctx)
	if err == nil {
		_, err = auditor.Refresh(ctx)
	}
	return auditor, err
}

// awaitDaemon gives a running daemon the time to look at its other sources.
func awaitDaemon(ctx context.Context, archive *snapshot.Archive) {
	for start := time.Now(); daemon.Running(archive.Dir()) && time.Since(start) < 3*time.Second; time.Sleep(25 * time.Millisecond) {
		if due, err := archive.Due(ctx, time.Time{}); err != nil || len(due) == 0 {
			return
		}
	}
}
