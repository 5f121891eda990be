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

// auditor opens the archive, and returns an Auditor whose findings are up to date.
func (a *app) auditor(ctx context.Context) (*audit.Auditor, error) {
	if err := a.open(ctx); err != nil {
		return nil, err
	}
	auditor, err := a.newAuditor()
	if err != nil {
		return nil, err
	}
	auditor.LookAround = func(ctx context.Context) { awaitDaemon(ctx, a.archive) }
	_, err = auditor.Refresh(ctx)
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
