package wrapper

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// spread is the time that a sender has to signal processes one by one.
const spread = 50 * time.Millisecond

// A witness tells whether a signal has reached the command already. Terraform
// stops cleanly on the first, but abandons its state on the second.
//
// Terminals, GitLab and systemd signal the whole group, while GitHub Actions and
// Docker signal one process, and a receiver cannot tell which. So an idle `cat`
// stands in the group beside the command, and dies if the signal was for all.
type witness struct {
	cmd *exec.Cmd
	in  io.Writer
	out io.Reader
}

// startWitness returns nil if there can be none.
func startWitness(ctx context.Context) *witness {
	// The shell keeps SIGQUIT from leaving a core in the working directory.
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", "ulimit -c 0; exec cat")
	cmd.Env = []string{}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if inErr != nil || outErr != nil || cmd.Start() != nil {
		return nil
	}
	if w := (&witness{cmd, in, out}); w.answers() {
		return w
	}
	_ = cmd.Wait() // It has ended.
	return nil
}

// answers is certain where a wait would not be: a process acts on a pending
// signal before it does anything else.
func (w *witness) answers() bool {
	_, err := w.in.Write([]byte{'\n'})
	if err == nil {
		_, err = w.out.Read(make([]byte, 1))
	}
	return err == nil
}

// saw reports whether a signal that we have just had went to the whole group.
func (w *witness) saw(sig os.Signal) bool {
	if w == nil { // The likelier guess.
		return sig == syscall.SIGINT || sig == syscall.SIGQUIT
	}
	time.Sleep(spread)
	return !w.answers()
}

func (w *witness) stop() {
	if w != nil {
		_ = w.cmd.Process.Kill() // It may be dead already,
		_ = w.cmd.Wait()         // and either way did not exit cleanly.
	}
}
