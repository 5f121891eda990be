package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

// The files in testdata/format-1 must never be made again: they stand for what
// users have stored. They hold real runs, a restore, an acceptance and a purge,
// and their keys protect nothing.
func TestFormat1OpensWhole(t *testing.T) {
	const anchor = "19:4c90de071421f41c0cb6229150cfaa94cdfcf63421f845c5574dcd9b99814917"
	l := newLab(t)
	must(t, os.CopyFS(l.Dir, os.DirFS("testdata/format-1")))
	must(t, os.Chmod(filepath.Join(l.Dir, "archive"), 0o700)) //nolint:gosec // It is a directory.
	stored, pulled := l.with("TFBLACKBOX_ARCHIVE=archive", "TFBLACKBOX_KEY=the key of the format 1 test archive"), l.with("TFBLACKBOX_ARCHIVE=pulled")
	l.write("identity", fmt.Appendf(nil, "AGE-SECRET-KEY-%s", l.read("identity-suffix")))
	pulled.run(binary, "mirror", "pull", "mirror", "--identity", "identity")
	stored.run(binary, "verify", "--anchor", anchor)
	stored.exits(2, "made up for tests", binary, "audit", "--all")

	for _, archive := range []lab{stored, pulled} {
		backendtest.Equal(t, "snapshots", report[struct{ Snapshots int }](archive, "verify").Snapshots, 12)
		for line := range strings.Lines(string(l.read("snapshots.txt"))) {
			id, sum, _ := strings.Cut(strings.TrimSpace(line), " ")
			backendtest.Equal(t, id, digest(archive.run(binary, "export", id)), sum)
		}
		for _, text := range []string{"ci-bot", "commit 0123456789ab", "state-rm", "restored 713ea93d0368", "resources-lost (resolved)"} {
			archive.exits(0, text, binary, "log", "infra/app/terraform.tfstate")
		}
		archive.exits(2, "secret-in-plan", binary, "audit", "--all")
	}
}
