package snapshot

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// This file holds the words for a snapshot that every listing and page shares.

// Condition says what is unusual about the content, or "".
func (s *Snapshot) Condition() string {
	switch {
	case s.Defect != "":
		return fmt.Sprintf("%s: %s", s.Format, s.Defect)
	case s.Format.Clear():
		return ""
	default:
		return string(s.Format)
	}
}

// Describe sums up the content in a few words.
func (s *Snapshot) Describe() string {
	var parts []string
	if s.HasSerial() {
		parts = append(parts, "serial "+s.SerialText())
	}
	if s.Format.Clear() {
		parts = append(parts, english.Plural(s.Instances, "instance", ""))
	}
	if c := s.Condition(); c != "" {
		parts = append(parts, c)
	}
	return strings.Join(parts, ", ")
}

// SerialText is "-" where the content has none.
func (s *Snapshot) SerialText() string {
	if !s.HasSerial() {
		return "-"
	}
	return strconv.FormatInt(s.Serial, 10)
}

// InstancesText is "-" where the content does not show them.
func (s *Snapshot) InstancesText() string {
	if !s.Format.Clear() {
		return "-"
	}
	return strconv.Itoa(s.Instances)
}

// Author is who wrote a snapshot, and with what command. Both may be unknown.
type Author struct{ Who, Operation string }

// Author goes by the best evidence that there is.
func (s *Snapshot) Author() Author {
	var author Author
	if s.Lock != nil {
		author.Who, author.Operation = s.Lock.Holder(), s.Lock.Verb()
	}
	if s.Job != nil && s.Job.Actor != "" {
		author.Who = s.Job.Actor // A runner's lock names only the runner.
	}
	if s.Job != nil && author.Operation == "" {
		author.Operation = s.Job.Command
	}
	if s.Job != nil && s.Job.Destroy { // Its lock says only "apply".
		author.Operation = "destroy"
	}
	if s.Restore != nil {
		author = Author{s.Restore.Who, "restore"}
	}
	return author
}

// Serials returns the run's serial, or their range.
func (r Run) Serials() string {
	first, last := r[0], r.Result()
	if first.Serial != last.Serial && first.HasSerial() && last.HasSerial() {
		return first.SerialText() + "-" + last.SerialText()
	}
	return last.SerialText()
}

func (g Gap) String() string {
	if g.Last > g.First {
		return fmt.Sprintf("%d-%d", g.First, g.Last)
	}
	return strconv.FormatInt(g.First, 10)
}

// Outcome says for how long the lock was held, or that it still is.
func (l Lock) Outcome() string {
	switch l.Status {
	case LockLeftover:
		return "left behind"
	case LockHeld:
		return "still held"
	default:
		return max(l.Until.Sub(l.Acquired).Round(time.Second), time.Second).String()
	}
}
