package audit

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize/english"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// raise returns an open finding of the rule's ordinary severity.
func raise(rule Rule, where backend.Location, at time.Time, distinction ...any) Finding {
	d, _ := rule.Describe()
	f := newFinding(rule, d.Severity, where.String(), distinction...)
	f.Location, f.Store, f.At = where.Name, where.Store, at.UTC()
	return f
}

// raiseAt is raise for a fault of one snapshot.
func raiseAt(rule Rule, s *snapshot.Snapshot) Finding {
	f := raise(rule, s.State.Location, s.Written, s.ID)
	f.Evidence.Snapshot = s.ID
	if s.Lock != nil {
		f.Evidence.Who, f.Evidence.Operation, f.Evidence.Lock = s.Lock.Who, s.Lock.Operation, s.Lock.ID
	}
	if s.Job != nil {
		f.Evidence.Who, f.Evidence.Job = cmp.Or(s.Job.Actor, f.Evidence.Who), s.Job.URL
	}
	return f
}

// say sets the message, which names the author if the evidence does.
func (f *Finding) say(format string, args ...any) {
	if f.Message = fmt.Sprintf(format, args...); f.Evidence.Who != "" && f.Evidence.Snapshot != 0 {
		f.Message += " (by " + f.Evidence.Who + ")"
	}
	f.Message += "."
}

// resolveAt does nothing for a zero time.
func (f *Finding) resolveAt(t time.Time) {
	if !t.IsZero() {
		f.Status, f.ResolvedAt = Resolved, t.UTC()
	}
}

// resolveBy does nothing for nil.
func (f *Finding) resolveBy(s *snapshot.Snapshot) {
	if s != nil {
		f.resolveAt(s.Written)
	}
}

func command(args ...any) string { return shell("tfblackbox", args...) }

// shell returns a command that is safe to paste.
func shell(program string, args ...any) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	return shellescape.QuoteCommand(words)
}

func plural(n int, noun string) string { return english.Plural(n, noun, "") }

// few lists the first of some names in a sentence.
func few(names []string, total int) string {
	const most, room = 3, 120
	n := min(most, len(names))
	for n > 1 && len(strings.Join(names[:n], "")) > room {
		n--
	}
	if total > n {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:n], ", "), total-n)
	}
	return english.WordSeries(names, "and")
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
