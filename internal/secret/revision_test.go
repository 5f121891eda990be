package secret

import (
	"crypto/sha256"
	"fmt"
	goscanner "go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// revisions holds the fingerprint of the rules at each revision, from 1 on.
// Once a release has stored marks under one, it never changes.
var revisions = []string{
	"33f16119fbcab110",
}

func TestRulesChangeOnlyWithTheRevision(t *testing.T) {
	if got := fingerprintRules(t); len(revisions) != Revision || revisions[Revision-1] != got {
		t.Errorf("the rules have changed, so stored marks may be wrong: raise Revision in mark.go and add %q to revisions", got)
	}
}

// fingerprintRules hashes gitleaks' rules and the code that a mark depends on,
// without its comments and layout.
func fingerprintRules(t *testing.T) string {
	t.Helper()
	unrelated := []string{"hit.go", "mask.go", "known.go", "disguise.go"}
	names, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	hash := sha256.New()
	hash.Write([]byte(gitleaks.DefaultConfig))
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") || slices.Contains(unrelated, name) {
			continue
		}
		source, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		var s goscanner.Scanner
		s.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
		for _, kind, text := s.Scan(); kind != token.EOF; _, kind, text = s.Scan() {
			hash.Write(fmt.Appendln(nil, kind, text))
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}
