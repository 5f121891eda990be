package cli_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
)

func TestTheExampleRunsAsWritten(t *testing.T) {
	manual, err := os.ReadFile("../examples/README.md")
	bt.Must(t, err)
	_, script, _ := strings.Cut(string(manual), "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	script = strings.ReplaceAll(script, "/tmp/", t.TempDir()+"/")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(script, "tfblackbox audit", `tfblackbox audit; echo "audit: $?"`)) //nolint:gosec // Our own manual.
	cmd.Dir, cmd.Env = "..", append(os.Environ(), "TFBLACKBOX_CONFIG="+os.DevNull)
	output, err := cmd.CombinedOutput()
	rest := string(output)
	for _, want := range []string{"overwritten by a copy of", "audit: 2", "4 removed", "Restored.", "Restored.", "audit: 0", "lineage-changed (resolved)"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || err != nil {
			t.Fatalf("got %v, and no %q in its turn:\n%s", err, want, output)
		}
	}
}
