package cli

import (
	"cmp"

	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
)

// backendJSON is the backend that Terraform would use in the current directory.
type backendJSON struct {
	Type      string `json:"type"`
	State     string `json:"state"`
	Workspace string `json:"workspace"`
	Locking   string `json:"locking,omitempty"` // of S3
}

// backendHere returns nil outside of a working directory.
func backendHere() *backendJSON {
	dir, err := workdir.Read(".")
	if err != nil || !dir.Chosen() {
		return nil
	}
	b := &backendJSON{Type: dir.Backend.Type, Workspace: dir.Workspace}
	if b.State, err = dir.State(); err != nil {
		b.State = dir.PulledName()
	}
	if s := dir.Backend.S3(); b.Type == "s3" {
		if s.UseLockfile {
			b.Locking = "use_lockfile"
		}
		if s.DynamoDBTable != "" {
			b.Locking = joinNotes(b.Locking, "DynamoDB table "+s.DynamoDBTable)
		}
		b.Locking = cmp.Or(b.Locking, "none")
	}
	return b
}

func (a *app) printBackend(b *backendJSON) {
	if b == nil {
		return
	}
	details := []string{b.Type + " backend", "workspace " + b.Workspace}
	if b.Locking != "" {
		details = append(details, "locking: "+b.Locking)
	}
	a.out.Linef("This directory uses %s (%s)\n", terminal.Bold.Of(b.State), joinNotes(details...))
}
