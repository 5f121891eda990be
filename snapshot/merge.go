package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/times"
)

// Every account of a snapshot that was worth keeping is a row, in the order of
// arrival. The functions here make one history of them. They depend only on
// which rows there are, and none of them hides or reorders what this archive
// read itself.

// merge returns each snapshot once, oldest first. rows are in that order too.
func merge(rows []*Snapshot) []*Snapshot {
	if !slices.ContainsFunc(rows, func(s *Snapshot) bool { return s.Origin != "" }) {
		return rows
	}
	own, pulled := distinct(rows)
	slices.SortFunc(pulled, func(a, b *Snapshot) int {
		return cmp.Or(a.Compare(b.Position), cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.ID, b.ID))
	})
	merged := withoutRepeats(interleave(own, pulled))
	for i := 1; i < len(merged); i++ { // Ties from different archives are not in order yet.
		if previous := merged[i-1]; merged[i].Compare(previous.Position) <= 0 {
			merged[i].Tie = previous.Tie + 1
		}
	}
	return merged
}

// distinct keeps the best account of each snapshot.
func distinct(rows []*Snapshot) (own, pulled []*Snapshot) {
	best, read := map[ID]*Snapshot{}, map[string]*Snapshot{}
	for _, s := range rows {
		if s.Origin == "" {
			own, best[s.ID], read[s.Version] = append(own, s), s, s
		} else if rival := best[s.ID]; rival == nil || s.outranks(rival) {
			best[s.ID] = s
		}
	}
	delete(read, "")
	for _, s := range rows {
		if s.Origin == "" {
			continue
		}
		if kept := cmp.Or(read[s.Version], best[s.ID]); kept != s {
			kept.absorb(s)
		} else {
			pulled = append(pulled, s)
		}
	}
	return own, pulled
}

// outranks reports whether s, which was pulled, is the better account of one
// snapshot. The later place is the more exact: it has the fraction of a second,
// or allows for more that came before.
func (s *Snapshot) outranks(other *Snapshot) bool {
	return other.Origin != "" && cmp.Or(s.Compare(other.Position), other.Seen.Compare(s.Seen), cmp.Compare(other.Origin, s.Origin)) > 0
}

func (s *Snapshot) absorb(other *Snapshot) {
	s.copies, other.copies = append(s.copies, other.Accounts()...), nil
}

// Accounts returns s, and what other archives gave for it.
func (s *Snapshot) Accounts() []*Snapshot { return append([]*Snapshot{s}, s.copies...) }

// interleave goes by the clock, and within one tick of it by the serial.
func interleave(own, pulled []*Snapshot) []*Snapshot {
	merged := make([]*Snapshot, 0, len(own)+len(pulled))
	for len(own) > 0 && len(pulled) > 0 {
		if cmp.Or(pulled[0].Written.Compare(own[0].Written), cmp.Compare(pulled[0].Tie, own[0].Serial)) <= 0 {
			merged, pulled = append(merged, pulled[0]), pulled[1:]
		} else {
			merged, own = append(merged, own[0]), own[1:]
		}
	}
	return slices.Concat(merged, own, pulled)
}

// withoutRepeats applies to pulled snapshots without a version id what Add does
// on one machine: the same content again is no new snapshot, nor is a backup of
// content that is known. Each `run` begins by finding what the last one left.
func withoutRepeats(list []*Snapshot) (kept []*Snapshot) {
	for _, s := range withoutSpareBackups(list) {
		n := len(kept)
		switch repeats := n > 0 && kept[n-1].SHA256 == s.SHA256 && kept[n-1].Removed == s.Removed; {
		case repeats && s.unversioned():
			kept[n-1].absorb(s)
		case repeats && kept[n-1].unversioned():
			s.absorb(kept[n-1])
			kept[n-1] = s
		default:
			kept = append(kept, s)
		}
	}
	return kept
}

func withoutSpareBackups(list []*Snapshot) []*Snapshot {
	backup := func(s *Snapshot) bool { return s.unversioned() && s.Via == ViaBackup }
	holders := map[Digest]*Snapshot{}
	for _, s := range list {
		if holder := holders[s.SHA256]; s.Removed == "" && (holder == nil || backup(holder) && !backup(s)) {
			holders[s.SHA256] = s
		}
	}
	return slices.DeleteFunc(list, func(s *Snapshot) bool {
		spare := backup(s) && s.Removed == "" && holders[s.SHA256] != s
		if spare {
			holders[s.SHA256].absorb(s)
		}
		return spare
	})
}

// unversioned reports whether s was pulled, and has no id from its backend.
func (s *Snapshot) unversioned() bool { return s.Origin != "" && s.Version == "" }

// mergeLocks keeps the best account of each lock. rows are oldest first.
func mergeLocks(rows []Lock, snapshots []*Snapshot) []Lock {
	if !slices.ContainsFunc(rows, func(l Lock) bool { return l.Origin != "" }) {
		return rows
	}
	lastWritten := map[Origin]time.Time{}
	for _, s := range snapshots {
		lastWritten[s.Origin] = s.Written
	}
	best := map[string]int{}
	for i := range rows {
		l := &rows[i]
		// Whoever saw it held may be gone, and will not tell us of its release.
		if l.Origin != "" && l.Until.Equal(UntilFurtherNotice) {
			l.Until = times.Latest(l.Acquired, lastWritten[l.Origin])
		}
		if rival, found := best[l.Key]; !found || l.outranks(&rows[rival]) {
			best[l.Key] = i
		}
	}
	var merged []Lock
	for i, l := range rows {
		if best[l.Key] == i {
			merged = append(merged, l)
		}
	}
	return merged
}

// outranks prefers our own, then the one that was followed furthest.
func (l *Lock) outranks(other *Lock) bool {
	return l.Origin == "" || other.Origin != "" && cmp.Or(l.Until.Compare(other.Until), cmp.Compare(l.Status, other.Status)) > 0
}

// byAuthority puts last the events that have the last word: this archive's own.
func byAuthority(a, b Event) int {
	if a.Origin == "" || b.Origin == "" {
		return cmp.Compare(b.Origin, a.Origin)
	}
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Origin, b.Origin))
}
