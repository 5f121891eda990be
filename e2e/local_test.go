package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

func resources(n int) []byte {
	return fmt.Appendf(nil, "resource \"terraform_data\" \"item\" {\n  count = %d\n  input = count.index\n}\n", n)
}

func TestLargeApplyIsOneRunWithItsGapsStated(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			l := newLab(t, tool)
			l.write("main.tf", resources(500))
			w := l.watch()
			l.run(tool, "init")
			l.run(tool, "apply", "-auto-approve")
			final := l.read("terraform.tfstate")
			l.awaitRecorded(w, final)
			must(t, w.Stop())

			log := report[logReport](l, "log")
			last := log.Snapshots[0]
			if !bytes.Equal(l.run(binary, "export", last.ID), final) {
				t.Error("the newest snapshot is not what the apply left")
			}
			if last.Lock.Operation != tfstate.OperationApply || last.Lock.Who == "" {
				t.Errorf("the newest snapshot has lock %+v, want the apply's", last.Lock)
			}
			captured := map[int]bool{}
			for i, s := range log.Snapshots {
				captured[s.Serial] = true
				if s.Format != "v4" || s.Lock != last.Lock || s.Intermediate != (i > 0) {
					t.Errorf("snapshot %+v is torn, or not part of the one run", s)
				}
			}
			missed := map[int]bool{}
			for _, gap := range log.Gaps {
				for serial := gap.First; serial <= gap.Last; serial++ {
					missed[serial] = true
				}
			}
			for serial := 1; serial <= last.Serial; serial++ {
				if captured[serial] == missed[serial] {
					t.Errorf("serial %d: captured is %t, and in a gap is too", serial, captured[serial])
				}
			}
			t.Logf("captured %d of %d serials", len(captured), last.Serial)
			l.run(binary, "verify")
		})
	}
}

func TestStateInsideTerragruntsCache(t *testing.T) {
	l := newLab(t, "terragrunt", "terraform").with("TG_TF_PATH=terraform", "TG_NON_INTERACTIVE=true")
	l.write("main.tf", resources(2))
	l.write("terragrunt.hcl", []byte(`terraform { source = "./" }`))
	w := l.watch()
	l.run("terragrunt", "apply", "-auto-approve")
	written, err := fs.Glob(os.DirFS(l.Dir), ".terragrunt-cache/*/*/terraform.tfstate")
	if len(written) != 1 {
		t.Fatalf("found states %v in the cache: %v", written, err)
	}
	l.awaitRecorded(w, l.read(written[0]))
	must(t, w.Stop())

	if states := report[statusReport](l, "status").States; len(states) != 1 || states[0].Name != filepath.Join(l.Dir, written[0]) {
		t.Errorf("recorded %v, want only %v", states, written)
	}
}
