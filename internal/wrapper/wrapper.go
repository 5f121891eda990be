// Package wrapper records around one command, for machines with no daemon.
//
// The command comes first. It gets the streams, the signals and the process
// group that it would have had alone, and nothing that goes wrong in recording
// changes its exit code or holds it up for longer than the Timeout.
package wrapper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// DefaultTimeout suits states of up to some tens of megabytes.
const DefaultTimeout = 30 * time.Second

// lastWords is how long we go on after a signal that comes when the command has
// ended. GitHub Actions kills a job 2.5 s after its last signal.
const lastWords = 2 * time.Second

// Wrapper runs a command.
type Wrapper struct {
	// Open prepares the recording. If it fails, the command runs unrecorded.
	Open func(context.Context) (*Setup, error)
	// Timeout bounds each of the snapshot before, the snapshot after and the push.
	Timeout time.Duration
	// Note tells the user something. It is not called while the command runs.
	Note func(string)
}

// Setup is what a recording needs.
type Setup struct {
	Archive *snapshot.Archive // the Wrapper closes it
	Config  *config.Config
	Keys    *tfstate.Keyring

	Mirror config.Mirror // with no URL, there is none
	// Temporary says that the archive's directory is to be deleted once the mirror has it all.
	Temporary bool
}

// Run runs the command and returns its exit code, as a shell would give it.
func (w *Wrapper) Run(ctx context.Context, args []string) int {
	signals := catchSignals()
	// A signal is the command's to act on, and what it leaves is worth recording.
	ctx = context.WithoutCancel(ctx)

	// The recording is never waited for without a limit, as a disk or a lock
	// can hang where no context reaches.
	r := newRecording(parseCommand(args), w.Timeout)
	go r.run(ctx, w.Open)

	code := 0
	select {
	case sig := <-signals:
		code = codeOf(sig)
	case <-r.ready:
	case <-time.After(w.Timeout):
		r.trouble(fmt.Errorf("the command started before the first snapshot was complete, after %s", w.Timeout))
	}
	if code == 0 {
		r.begin()
		var err error
		if code, err = execute(ctx, args, signals, r.interrupt); err != nil {
			w.Note(err.Error())
		}
	}
	r.end()
	if !await(r.done, signals, 2*w.Timeout+lastWords) {
		r.trouble(errors.New("recording did not finish, so what the command wrote last may be missing"))
	}
	for _, note := range r.report() {
		w.Note(note)
	}
	return code
}

func await(done <-chan struct{}, signals <-chan os.Signal, limit time.Duration) bool {
	for deadline := time.After(limit); ; {
		select {
		case <-done:
			return true
		case <-deadline:
			return false
		case <-signals:
			deadline, signals = time.After(lastWords), nil
		}
	}
}
