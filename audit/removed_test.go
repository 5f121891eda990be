package audit_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/retention"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// longStories have enough between their incidents for a removal to mislead.
var longStories = []string{
	"x L@1 abcdefgh; x L@2 abcde; x L@3 abc; x L@4 ab; x L@5 a",
	"x L@1 ab; x L@2 a; x L@3; x deleted; x M@1 c; x M@2 cd",
	"x L@1 abc; x L@2; x L@1 abc; x L@2 ab; x L@3 a; x L@4 ae",
	"x L@1 ab; x M@5 cd; x L@1 ab; x L@2 abc; x L@3 abcd",
	"x L@1 abc; x lock ann; x L@2 a; x L@3 aBC; x unlock; x lock bob; x L@4 aBCd; x unlock",
	"x L@1 a; x L@2 ab; x L@3 abc; y M@1 abc; y M@2 abcd; y M@3 bcde; y M@4 cdef",
	"x L@1 a; x L@2 ab; y L@2 ab; x L@3 abc; x L@4 abcd",
	"x L@1 abcd; y M@1 d; x L@2 abc; y M@2 de; x L@3 abcf; y M@3 deg",
	"x L@1 a; errored.tfstate L@2 ab; x L@3 ab; x L@4 abc; x L@5 abcd",
}

func allStories() []string {
	all := slices.Clone(longStories)
	for _, tt := range stories {
		all = append(all, tt.story)
	}
	return all
}

// alarms returns the ids of the open findings that call for attention.
func (l lab) alarms() (ids []string) {
	for _, f := range l.findings(audit.Query{OnlyOpen: true}) {
		if f.Severity > audit.Info {
			ids = append(ids, string(f.Rule)+" "+f.ID)
		}
	}
	return ids
}

func TestPruningChangesNoAlarm(t *testing.T) {
	for _, story := range allStories() {
		t.Run(story, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.record(parseStory(story)...)
			want, gaps := l.alarms(), l.gaps()
			for last := uint(4); last > 0; last-- {
				states, err := l.Archive.States(t.Context())
				check(t, err)
				plan, err := (&retention.Pruner{Auditor: l.Auditor, Policy: config.Retention{Last: last}, Now: time.Now()}).Plan(t.Context(), states)
				check(t, err)
				_, _, applyErr := plan.Apply(t.Context(), l.Auditor, snapshot.Event{Action: snapshot.Prune})
				check(t, applyErr)
				if got := l.alarms(); !slices.Equal(got, want) || l.gaps() > gaps {
					t.Fatalf("keeping %d: got %v and %d gaps, want %v and %d", last, got, l.gaps(), want, gaps)
				}
			}
		})
	}
}

func TestPurgingRaisesNoAlarm(t *testing.T) {
	for _, story := range allStories() {
		t.Run(story, func(t *testing.T) {
			t.Parallel()
			writes := parseStory(story)
			for _, w := range writes {
				if w.data == nil {
					continue
				}
				l := newLab(t)
				l.record(writes...)
				before := l.alarms()
				h, err := l.Archive.HistoryAt(t.Context(), w.state)
				check(t, err)
				plan, err := retention.Chosen(t.Context(), l.Archive, slices.DeleteFunc(h.Snapshots, func(s *snapshot.Snapshot) bool { return !s.Written.Equal(w.at) }))
				check(t, err)
				_, _, applyErr := plan.Apply(t.Context(), l.Auditor, snapshot.Event{Action: snapshot.Purge})
				check(t, applyErr)
				check(t, l.Archive.Write(t.Context(), func(tx *snapshot.Tx) error {
					return tx.MarkDue(snapshot.Subject{Kind: snapshot.StateSubject, Location: w.state}, time.Time{})
				}))
				l.record() // Nor does the next audit.
				if raised := slices.DeleteFunc(l.alarms(), func(id string) bool { return slices.Contains(before, id) }); len(raised) > 0 {
					t.Errorf("without %#v: %v", w, raised)
				}
			}
		})
	}
}

func (l lab) gaps() (n int) {
	states, err := l.Archive.States(l.t.Context())
	check(l.t, err)
	for _, state := range states {
		h, err := l.Archive.History(l.t.Context(), state)
		check(l.t, err)
		n += len(h.Gaps())
	}
	return n
}

func TestAnIncidentAfterPruningIsRaised(t *testing.T) {
	l, writes := newLab(t), parseStory("x L@1 abc; x L@2; x L@1 abc; x L@2 abcd; x L@3 a")
	l.record(writes[:4]...)
	states, err := l.Archive.States(t.Context())
	check(t, err)
	plan, err := (&retention.Pruner{Auditor: l.Auditor, Policy: config.Retention{Last: 3}}).Plan(t.Context(), states)
	check(t, err)
	_, _, applyErr := plan.Apply(t.Context(), l.Auditor, snapshot.Event{Action: snapshot.Prune})
	check(t, applyErr)
	if l.record(writes[4]); l.verdicts() != "x resources-lost" {
		t.Errorf("got %q", l.verdicts())
	}
}

func TestDamageAfterPurgingTheLatestIsRaised(t *testing.T) {
	for damage, want := range map[string]string{
		"deleted": "x state-deleted", "empty": "x state-emptied", "corrupt": "x not-scanned; x state-corrupt", "M@1 z": "x lineage-changed", "L@3 abcd": "",
	} {
		for _, kept := range []int{0, 1} {
			t.Run(fmt.Sprint(damage, " keeping ", kept), func(t *testing.T) {
				t.Parallel()
				l, writes := newLab(t), parseStory("x L@1 ab; x L@2 abc; x "+damage)
				l.record(writes[:2]...)
				h, err := l.Archive.HistoryAt(t.Context(), writes[0].state)
				check(t, err)
				plan, err := retention.Chosen(t.Context(), l.Archive, h.Snapshots[kept:])
				check(t, err)
				_, _, applyErr := plan.Apply(t.Context(), l.Auditor, snapshot.Event{Action: snapshot.Purge})
				check(t, applyErr)
				if l.record(writes[2]); l.verdicts() != want {
					t.Fatalf("got %q, want %q", l.verdicts(), want)
				}
				after, err := l.Archive.History(t.Context(), h.State)
				check(t, err)
				good, err := l.LastGood(t.Context(), after)
				if exists := kept > 0 && want != ""; exists != (err == nil) || exists && good.ID != h.Snapshots[0].ID {
					t.Errorf("the last good is %v: %v", good, err)
				}
			})
		}
	}
}
