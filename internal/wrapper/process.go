package wrapper

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// The exit codes that shells use.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128
)

func codeOf(sig os.Signal) int {
	number, _ := sig.(syscall.Signal)
	return exitSignalled + int(number)
}

// catchSignals keeps the signals that are meant for the command from ending us.
func catchSignals() <-chan os.Signal {
	// Otherwise a note to a closed pipe would be fatal. To ignore the signal
	// instead would make the command ignore it too.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) { // as under nohup, which the command must inherit
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// execute runs the command to its end, and calls signalled for each signal. An
// error means that it could not be started.
func execute(ctx context.Context, args []string, signals <-chan os.Signal, signalled func()) (int, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...) //nolint:gosec // Running the user's command is the point.
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdin, os.Stdout, os.Stderr, environment()
	w := startWitness(ctx)
	defer func() { w.stop() }()
	if err := cmd.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, fmt.Errorf("%s: command not found", commandName(args[0]))
	} else if err != nil {
		return exitCannotRun, fmt.Errorf("%s: %w", commandName(args[0]), backend.Cause(err))
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			if signalled(); !w.saw(sig) {
				_ = cmd.Process.Signal(sig) // It fails only if the command has ended.
				continue
			}
			w.stop()
			w = startWitness(ctx)
		case <-exited:
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return codeOf(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

// environment returns ours without what opens the archive, or more variables
// that start with any of the prefixes. Providers and provisioners inherit it.
func environment(prefixes ...string) []string {
	prefixes = append(prefixes, "TFBLACKBOX_KEY", "TFBLACKBOX_PASSPHRASE")
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}
