package wrapper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// maxEarlyPulls bounds the attempts at a first pull while the command runs.
const maxEarlyPulls = 5

// pull is a state in a backend that only the tool itself can read.
type pull struct {
	location  backend.Location
	tool, dir string
	attempts  int
	last      bool // the command has ended

	mu            sync.Mutex
	before, after *snapshot.Digest // nil until pulled; zero if there was no state
}

func (p *pull) wantsFirst() bool { return p.before == nil && p.attempts < maxEarlyPulls }

// result returns what the command left, if it is known to differ from what was
// there. A migration's destination cannot be pulled before, and need not be.
func (p *pull) result(migrated bool) (sum snapshot.Digest, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.after == nil {
		return sum, false
	}
	return *p.after, p.before == nil && migrated || p.before != nil && *p.before != *p.after
}

func (p *pull) record(ctx context.Context, recorder *capture.Recorder) error {
	p.attempts++
	v, err := recorder.Read(ctx, p.location, p.open)
	if err == nil {
		err = settle(&v)
	}
	if err == nil {
		_, err = recorder.Store(v)
	}
	if err != nil {
		return fmt.Errorf("%s was not recorded: `%s state pull` in %s: %w", p.location.Name, commandName(p.tool), p.dir, overdue(ctx, err))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last {
		p.after = &v.SHA256
	} else {
		p.before = &v.SHA256
	}
	return nil
}

// settle turns what the tool prints where there is no state into an absence.
func settle(v *snapshot.Version) error {
	v.Via = snapshot.ViaImport
	switch s := v.Document.Summary(); {
	case v.Document.Size() > 0 && !s.Format.Whole():
		return errors.New("what it printed is not a state; is it a wrapper that adds output of its own?")
	case s.Lineage == "" && s.Instances == 0:
		v.Document, v.SHA256 = nil, snapshot.Digest{}
	}
	return nil
}

func (p *pull) open(ctx context.Context) (*backend.Object, error) {
	cmd := exec.CommandContext(ctx, p.tool, "state", "pull") //nolint:gosec // It is the tool that the user's command runs.
	// setup-terraform's wrapper would publish the state as an output of the step.
	cmd.Env = append(environment("TF_CLI_ARGS=", "TF_LOG"), "GITHUB_OUTPUT="+os.DevNull, "PWD="+p.dir)
	cmd.Dir, cmd.WaitDelay = p.dir, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The command's signals and terminal are not for it.
	out, err := cmd.Output()
	if err != nil { // What it said can quote a credential.
		return nil, fmt.Errorf("%w; run it there to see why", err)
	}
	return &backend.Object{ReadCloser: io.NopCloser(bytes.NewReader(out)), Size: int64(len(out)), Modified: time.Now()}, nil
}
