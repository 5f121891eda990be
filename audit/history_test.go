package audit_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var stories = map[string]struct{ story, want string }{
	"ordinary applies":                {"x L@1 a; x L@2 abc; x L@3 ab; x L@4 Ab", ""},
	"emptied":                         {"x L@1 ab; x empty", "x state-emptied"},
	"emptied and deleted":             {"x L@1 ab; x empty; x deleted", "x state-emptied"},
	"emptied and put back":            {"x L@1 ab; x empty; x L@1 ab", "x state-emptied resolved"},
	"emptied, then built again":       {"x L@1 ab; x empty; x M@1 AB", "x lineage-changed; x state-emptied resolved"},
	"pushed into the void":            {"x L@4 ab; x deleted; x M@1 ab", "x state-deleted resolved"},
	"deleted":                         {"x L@1 ab; x deleted", "x state-deleted"},
	"workspace deleted":               {"x L@1; x deleted", ""},
	"corrupt":                         {"x L@1 ab; x corrupt", "x not-scanned; x state-corrupt"},
	"corrupt and put back":            {"x L@1 ab; x corrupt; x L@2 ab", "x state-corrupt resolved"},
	"lineage":                         {"x L@1 ab; x M@5 cd", "x lineage-changed"},
	"lineage alone":                   {"x L@1 ab; x M@2 ab", "x lineage-changed"},
	"lineage and back":                {"x L@1 ab; x M@5 cd; x L@1 ab", "x lineage-changed resolved"},
	"lineage of nothing":              {"x L@1; x M@1 cd", "x lineage-changed info"},
	"backwards":                       {"x L@2 ab; x L@1 a; x L@0", "x serial-regressed; x serial-regressed"},
	"on from a regression":            {"x L@1 a; x L@2 ab; x L@3 abc; x L@1 a; x L@2 ad; x L@3 ade", "x serial-regressed"},
	"forked":                          {"x L@1 a; x L@2 ab; x L@2 ac", "x serial-forked"},
	"one serial, one run":             {"x L@1 a; x lock ann; x L@2 ab; x L@2 ac; x unlock", ""},
	"one serial, back to the start":   {"x L@3 ab; x L@4 a; x L@4 ab", ""},
	"lost":                            {"x L@1 abc; x L@2", "x resources-lost"},
	"half lost":                       {"x L@1 abcd; x L@2 ab", ""},
	"lost within a run":               {"x L@1 abc; x lock ann; x L@2 a; x L@3 aBC; x unlock", ""},
	"lost and put back":               {"x L@1 abc; x L@2; x L@1 abc", "x resources-lost resolved"},
	"lost and made again":             {"x L@1 abc; x L@2; x L@3 ABC", "x resources-lost"},
	"moved to a new state":            {"x L@1 abcd; x L@2 a; y M@1 bcd", "x resources-lost info"},
	"moved to an old state":           {"y M@1 efgh; x L@1 abcd; y M@2 bcdefgh; x L@2 a", "x resources-lost info"},
	"a part split off":                {"x L@1 abcd; y M@1 d; x L@2 abc", ""},
	"managed twice":                   {"x L@1 abcd; y M@3 defg", "x object-managed-twice"},
	"migrated":                        {"x L@3 ab; y M@1 ab; y M@2 abc", "y state-migrated"},
	"migrated, source emptied":        {"x L@3 ab; x empty; y M@1 ab", "y state-migrated"},
	"migrated, source deleted":        {"x L@3 ab; y M@1 ab; y M@2 abc; x deleted", "y state-migrated"},
	"migrated, then lost":             {"x L@3 abc; y M@1 abc; x empty; y M@2", "y resources-lost; y state-migrated"},
	"migrated twice":                  {"x L@3 ab; y M@1 ab; y M@2 abc; z N@1 abc", "y state-migrated; z state-migrated"},
	"migrated and back":               {"x L@3 ab; y M@1 ab; y M@2 abc; x M@3 abc; x M@4 abcd", "x state-migrated; y state-migrated"},
	"migrated and back, one lineage":  {"x L@3 ab; y L@3 ab; y L@4 abc; x L@4 abc; x L@5 abcd", "x state-migrated; y state-migrated"},
	"a spare copy":                    {"x L@3 ab; y L@3 ab; x L@4 abc", ""},
	"a spare copy is deleted":         {"x L@3 ab; y L@3 ab; x L@4 abc; y deleted", ""},
	"a deleted spare excuses nothing": {"x L@3 abc; x L@4; y L@3 abc; y deleted", "x resources-lost; y state-migrated"},
	"a later copy excuses nothing":    {"x L@3 abc; x L@4; x L@5 abc; y M@1 abc", "x resources-lost resolved; y state-migrated"},
	"a spare copy excuses nothing":    {"x L@3 ab; y L@3 ab; x L@4", "x resources-lost; y state-migrated"},
	"incomplete":                      {"x L@3 abc; y M@1 ab", "y migration-incomplete; y state-migrated"},
	"completed":                       {"x L@3 abc; y M@1 ab; y M@2 abc", "y migration-incomplete resolved; y state-migrated"},
	"split brain":                     {"x L@3 ab; y M@1 ab; y M@2 abc; x L@4 abd", "y split-brain; y state-migrated"},
	"overwritten by a copy":           {"y M@9 efg; x L@3 ab; y L@4 ab", "y lineage-changed; y state-migrated"},
	"errored":                         {"x L@1 a; errored.tfstate L@2 ab; errored.tfstate deleted", "errored.tfstate errored-state"},
	"errored and pushed":              {"x L@1 a; errored.tfstate L@2 ab; x L@3 ab", "errored.tfstate errored-state resolved"},
	"errored, pushed, and less":       {"x L@1 a; errored.tfstate L@2 ab; x L@3 ab; x L@4 abc; x L@5 ac", "errored.tfstate errored-state resolved"},
	"mended late, and less":           {"x L@5 abc; x L@1 a; x L@2 ad; x L@3 ade; x L@4 adef; x L@6 abcdef; x L@7 acdef", "x serial-regressed resolved"},
	"errored, moved on":               {"x L@1 a; errored.tfstate L@2 ab; x L@2 ac", "errored.tfstate errored-state"},
	"without the lock":                {"x lock ann; x L@1 a; x unlock; x L@2 ab; x L@3 abc", "x write-without-lock"},
	"never locked":                    {"x L@1 a; x L@2 ab; x lock ann; x L@3 abc; x unlock", ""},
	"broken lock": {
		"x lock ann; x L@1 a; x unlock; x lock ann; x unlock; x lock bob; x L@2 ab; x unlock; x L@2 ac",
		"x lock-broken; x serial-forked",
	},
	"broken lock, overtaken":   {"x lock ann; x L@1 a; x unlock; x lock ann; x unlock; x lock bob; x L@2 ac; x L@2 ab; x unlock", "x lock-broken"},
	"an apply with no changes": {"x lock ann; x L@1 a; x unlock; x lock ann; x unlock; x lock bob; x L@2 ab; x unlock", ""},
}

func TestStories(t *testing.T) {
	for name, tt := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.record(parseStory(tt.story)...)
			if got := l.verdicts(); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
			for _, f := range l.findings(audit.Query{}) {
				if f.Fix == "" || !strings.HasSuffix(f.Message, ".") || f.At.IsZero() {
					t.Errorf("incomplete finding %+v", f)
				}
			}
		})
	}
}

// Whether a passing cause was ever seen does depend on when we looked.
func lasting(findings []audit.Finding) []audit.Finding {
	return slices.DeleteFunc(findings, func(f audit.Finding) bool {
		return f.Status == audit.Resolved && slices.Contains([]audit.Rule{audit.CaptureGap, audit.SplitBrain, audit.ObjectManagedTwice, audit.NotScanned}, f.Rule)
	})
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	var lines []string
	for _, tt := range stories {
		lines = append(lines, tt.story)
	}
	slices.Sort(lines)
	rapid.Check(t, func(rt *rapid.T) {
		writes := parseStory(strings.Join(rapid.SliceOfN(rapid.SampledFrom(lines), 1, 2).Draw(rt, "stories"), ";"))
		atOnce, shuffled := newLab(t), newLab(t)
		atOnce.record(writes...)
		for batch := range slices.Chunk(rapid.Permutation(writes).Draw(rt, "order"), rapid.IntRange(1, 4).Draw(rt, "batch")) {
			shuffled.record(batch...)
		}
		want := lasting(atOnce.findings(audit.Query{}))
		if d := cmp.Diff(want, lasting(shuffled.findings(audit.Query{}))); d != "" {
			rt.Fatal(d)
		}
		check(rt, shuffled.Archive.Write(t.Context(), (*snapshot.Tx).Forget))
		shuffled.record()
		if d := cmp.Diff(want, lasting(shuffled.findings(audit.Query{}))); d != "" {
			rt.Fatal("made again: ", d)
		}
	})
}

func TestLastGoodIsBeforeTheEarliestOpenFinding(t *testing.T) {
	l := newLab(t)
	l.record(parseStory("x L@1 a; x empty; x L@2 abc; x lock ann; x L@3 ab; x L@4; x unlock; x L@5 d; x corrupt")...)
	h, err := l.Archive.HistoryAt(t.Context(), backend.Location{Name: "s3://b/x"})
	check(t, err)
	for _, want := range []int64{2, 5} {
		good, err := l.LastGood(t.Context(), h)
		if check(t, err); good.Serial != want {
			t.Errorf("got serial %d, want %d", good.Serial, want)
		}
		for _, f := range l.findings(audit.Query{OnlyOpen: true}) {
			if f.Evidence.LastGood == good.ID {
				_, err = l.Accept(t.Context(), f.ID, "meant", time.Time{})
				check(t, err)
			}
		}
	}
	if _, err := l.LastGood(t.Context(), h); err == nil {
		t.Error("there is a last good version without an open finding")
	}
}

func TestStaleLocksGoByTheLastLook(t *testing.T) {
	l := newLab(t)
	l.record(parseStory("x L@1 a; x lock ann")...)
	for _, tt := range []struct {
		looked time.Duration
		want   string
	}{{30 * time.Minute, ""}, {2 * time.Hour, "x lock-stale"}} {
		check(t, l.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
			at := epoch.Add(tt.looked)
			check(t, tx.PutSource(snapshot.Source{Location: backend.Location{Name: "s3://b"}, Attempted: at, Succeeded: at}))
			return tx.Forget()
		}))
		if l.record(); l.verdicts() != tt.want {
			t.Errorf("after %s: got %q, want %q", tt.looked, l.verdicts(), tt.want)
		}
	}
	if l.record(parseStory("x L@1 a; x lock ann; x unlock")...); l.verdicts() != "x lock-stale resolved" {
		t.Errorf("after the release: got %q", l.verdicts())
	}
}

func TestEveryRuleIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/rules.md")
	check(t, err)
	for _, d := range audit.Rules {
		if !strings.Contains(string(manual), "| `"+string(d.Rule)+"` | "+d.Severity.String()+" |") {
			t.Errorf("docs/rules.md lacks %s, %s", d.Rule, d.Severity)
		}
	}
}

func TestLastGoodPassesOverAWipedCheckout(t *testing.T) {
	l, writes := newLab(t), parseStory("x L@7 ab; x wiped; x M@1 cd; x M@2 cde; x empty")
	l.record(writes...)
	h, err := l.Archive.HistoryAt(t.Context(), writes[0].state)
	check(t, err)
	good, err := l.LastGood(t.Context(), h)
	if check(t, err); good.Lineage != "M" || good.Serial != 2 {
		t.Errorf("got %s@%d, want M@2", good.Lineage, good.Serial)
	}
}

func TestAProcessWithoutThePassphraseUndoesNothing(t *testing.T) {
	const passphrase = "fake-passphrase-for-tests"
	sealed, err := os.ReadFile("../internal/tfstate/testdata/encrypted.tfstate")
	check(t, err)
	right := tfstate.NewKeyring(passphrase)
	writes := parseStory("x empty; x empty")
	for i := range writes {
		writes[i].data, err = right.EncryptLike(sealed, statetest.JSON("L", i+1, `t.a={"id":"a","tags":{"db_password":"Kq2Lm7Pw4Zr8T"}}`))
		check(t, err)
	}
	l := newLab(t)
	for _, step := range []struct {
		keys   *tfstate.Keyring
		writes []write
		want   string
	}{
		{right, writes[:1], "x secret-in-state; x secret-unmarked"},
		{nil, writes[1:], "x not-scanned; x secret-in-state; x secret-unmarked"},
		{tfstate.NewKeyring("wrong"), nil, "x not-scanned; x secret-in-state; x secret-unmarked"},
		{right, nil, "x not-scanned resolved; x secret-in-state; x secret-unmarked"},
	} {
		l.Auditor = &audit.Auditor{Archive: l.Archive, Keys: step.keys}
		if l.record(step.writes...); l.verdicts() != step.want {
			t.Errorf("got %q, want %q", l.verdicts(), step.want)
		}
	}
}
