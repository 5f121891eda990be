package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/tfblackbox/tfblackbox/internal/diff"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Changes returns the counts as +2 ~1 -0, or "".
func (l Logged) Changes() string {
	if l.Counts == nil {
		return ""
	}
	return l.Counts.String()
}

// Notes says what is unusual about the run, or "".
func (l Logged) Notes() string {
	s := l.Result()
	var notes []string
	if l.Elsewhere {
		notes = append(notes, "at "+s.State.Name)
	}
	notes = append(notes, s.Condition())
	if s.Via == snapshot.ViaBackup {
		notes = append(notes, "from a backup file")
	}
	if s.Origin != "" {
		notes = append(notes, "pulled from "+string(s.Origin))
	}
	if s.Detached {
		notes = append(notes, "follows removed versions")
	}
	if s.Restore != nil {
		notes = append(notes, strings.TrimSpace(fmt.Sprintf("restored %s %s", s.Restore.Snapshots[0], s.Restore.Detail)))
	}
	if len(l.Run) > 1 {
		notes = append(notes, english.Plural(len(l.Run), "snapshot", ""))
	}
	var ranges []string
	missed := 0
	for _, gap := range l.Gaps {
		ranges, missed = append(ranges, gap.String()), missed+int(gap.Serials())
	}
	if missed > 0 {
		notes = append(notes, fmt.Sprintf("gap: %s not captured (%s)", english.Plural(missed, "serial", ""), strings.Join(firstFew(ranges), " ")))
	}
	return join(notes)
}

// Detail says where the object came from and why, and which attributes changed.
func (e Event) Detail() string {
	var details []string
	if e.PreviousAddress != "" {
		details = append(details, "from "+e.PreviousAddress)
	}
	if e.Cause != "" {
		details = append(details, e.CauseNote())
	}
	if e.Action != diff.Added && e.Action != diff.Removed {
		for _, attribute := range e.Attributes {
			details = append(details, attribute.Path)
		}
	}
	return join(firstFew(details))
}

func join(notes []string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), ", ")
}

// firstFew cuts a list down to what fits in a table's cell.
func firstFew(items []string) []string {
	const few = 5
	if len(items) > few {
		return append(items[:few:few], "...")
	}
	return items
}
