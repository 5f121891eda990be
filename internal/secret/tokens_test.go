package secret

import (
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// The index cuts the configuration up by its layout, which a release of
// gitleaks could change, so compare it with what a TOML decoder reads.
func TestIndexAgreesWithTheRules(t *testing.T) {
	var config struct {
		Rules []struct {
			ID, Regex, Path string
			Keywords        []string
			Allowlists      []struct{ Regexes []string }
		}
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		t.Fatal(err)
	}
	used := 0
	for _, rule := range config.Rules {
		if rule.Path != "" || !isShapeRule(`id = "`+rule.ID+`"`+rule.Regex) {
			continue
		}
		used++
		examples := 0
		for _, list := range rule.Allowlists {
			examples += len(list.Regexes)
		}
		for _, word := range rule.Keywords {
			if word != ignoredKeyword && !slices.ContainsFunc(tokenRules().matching(strings.ToUpper(word)), func(r *tokenRule) bool {
				s := r.compiled()
				return s.id == rule.ID && s.pattern.String() == rule.Regex && len(s.allowed()) == examples
			}) {
				t.Errorf("keyword %q does not lead to rule %s", word, rule.ID)
			}
		}
	}
	if t.Logf("%d of %d rules are used", used, len(config.Rules)); used < 100 {
		t.Error("most rules are left out")
	}
}

func BenchmarkIndexRules(b *testing.B) {
	for b.Loop() {
		indexRules(gitleaks.DefaultConfig)
	}
}
