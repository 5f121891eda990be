package testlab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const stopTimeout = 30 * time.Second

// Process is a long-running child. It is killed when the context that it was
// started with ends.
type Process struct {
	cmd    *exec.Cmd
	stderr bytes.Buffer // safe to read once exited is closed
	exited chan struct{}
	err    error // likewise
}

// start starts cmd, copying its standard error to log.
func start(cmd *exec.Cmd, log io.Writer) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = io.MultiWriter(log, &p.stderr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop sends SIGTERM and waits. It fails unless the process exits cleanly, and
// may be called again.
func (p *Process) Stop() error {
	if err := p.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return explain(p.cmd, p.err, p.stderr.Bytes())
	case <-time.After(stopTimeout):
		return errors.Join(fmt.Errorf("%s ignored SIGTERM for %s", p.cmd.Path, stopTimeout), p.Kill())
	}
}

// Kill ends the process as a crash would, and waits until it is gone.
func (p *Process) Kill() error {
	if err := p.signal(syscall.SIGKILL); err != nil {
		return err
	}
	<-p.exited
	return nil
}

func (p *Process) signal(sig os.Signal) error {
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// await polls until done reports true, and gives up if the process exits first.
func (p *Process) await(ctx context.Context, done func() bool) error {
	const interval = 5 * time.Millisecond
	for !done() {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
			if done() {
				return nil
			}
			return explain(p.cmd, fmt.Errorf("ended early (%s)", p.cmd.ProcessState), p.stderr.Bytes())
		}
	}
	return nil
}
