// Package testlab runs the real tfblackbox binary and real servers for
// benchmarks and end-to-end tests, cut off from the user's configuration and
// credentials.
package testlab

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Build compiles tfblackbox into dir and returns the binary's path. The
// current directory must be inside the module.
func Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "tfblackbox")
	//nolint:gosec // Only the output path varies.
	return binary, Run(exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/tfblackbox/tfblackbox/cmd/tfblackbox"))
}

// Lab is a place to run child processes.
type Lab struct {
	Binary string   // tfblackbox
	Dir    string   // their working and home directory
	Env    []string // their whole environment
}

// New returns a lab in dir, which must exist. Of the caller's environment it
// passes on only PATH, and it turns off the tools' calls home.
func New(binary, dir string) Lab {
	return Lab{Binary: binary, Dir: dir, Env: []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + dir,
		"AWS_EC2_METADATA_DISABLED=true",
		"CHECKPOINT_DISABLE=1",
		"GIT_CONFIG_NOSYSTEM=1",
		"MINIO_UPDATE=off",
	}}
}

// With returns a copy of the lab with more KEY=value variables.
func (l Lab) With(env ...string) Lab {
	l.Env = slices.Concat(l.Env, env)
	return l
}

// Command prepares a program to run in the lab.
func (l Lab) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // Running the caller's program is the point.
	cmd.Dir, cmd.Env = l.Dir, slices.Clone(l.Env)
	return cmd
}

// Run runs cmd to its end. A failure quotes the last of its standard error.
func Run(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	return explain(cmd, cmd.Run(), stderr.Bytes())
}

// Output is Run that also returns the standard output.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	err := Run(cmd)
	return stdout.Bytes(), err
}

// explain adds to a command's error, if any, its name and its last words.
func explain(cmd *exec.Cmd, err error, stderr []byte) error {
	if err == nil {
		return nil
	}
	const quoted = 500
	stderr = bytes.TrimSpace(stderr[max(0, len(stderr)-quoted):])
	return fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, stderr)
}
