package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
)

// findings returns all that the archive has, resolved ones too.
func (l lab) findings() []audit.Finding {
	l.t.Helper()
	out, _ := l.Command(l.t.Context(), binary, "audit", "--json").Output() // It exits 2 on findings.
	var report struct{ Findings []audit.Finding }
	must(l.t, json.Unmarshal(out, &report))
	return report.Findings
}

// alarms returns the open findings above info on histories, migrations and locks.
func alarms(findings []audit.Finding) []audit.Finding {
	return slices.DeleteFunc(findings, func(f audit.Finding) bool {
		return !f.Fails(audit.Low) || !f.Rule.Incident()
	})
}

// wantAlarms checks that exactly these rules have alarms, and returns those.
func (l lab) wantAlarms(rules ...audit.Rule) []audit.Finding {
	l.t.Helper()
	found := alarms(l.findings())
	var got []audit.Rule
	for _, f := range found {
		got = append(got, f.Rule)
	}
	if slices.Sort(got); !slices.Equal(slices.Compact(got), rules) {
		_, text := l.try(binary, "audit", "--all")
		l.t.Fatalf("got alarms %q, want %q:\n%s", got, rules, text)
	}
	return found
}

// open returns the rule's first open finding, or nil.
func (l lab) open(rule audit.Rule) *audit.Finding {
	findings := l.findings()
	if i := slices.IndexFunc(findings, func(f audit.Finding) bool { return f.Rule == rule && f.Status == audit.Open }); i >= 0 {
		return &findings[i]
	}
	return nil
}

// wantOpen returns the rule's open finding, which a daemon may still be deriving.
func (l lab) wantOpen(rule audit.Rule) audit.Finding {
	l.t.Helper()
	for range 100 {
		if f := l.open(rule); f != nil {
			return *f
		}
		time.Sleep(100 * time.Millisecond)
	}
	_, text := l.try(binary, "audit", "--all")
	l.t.Fatalf("there is no open %s:\n%s", rule, text)
	return audit.Finding{}
}

func (l lab) wantNo(rule audit.Rule) {
	l.t.Helper()
	if f := l.open(rule); f != nil {
		l.t.Fatalf("got %s: %s", rule, f.Message)
	}
}

// fix runs the first line of a finding's fix as it is written, agreeing to it.
func (l lab) fix(f audit.Finding) {
	l.t.Helper()
	line, _, _ := strings.Cut(f.Fix, "\n")
	line, _, _ = strings.Cut(line, " #")
	l.run("sh", "-c", `tfblackbox() { "$0" "$@" --yes; }; `+line, binary)
}
