package alert

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
)

const (
	// An outage shorter than this is no news.
	outageGrace = time.Minute
	// More than maxStale findings at once about what is over staleAfter old, as
	// when a mirror is pulled, make a summary.
	staleAfter = 24 * time.Hour
	maxStale   = 10
)

// Source is a source that is being watched.
type Source struct {
	backend.Location

	Covers   func(name string) bool
	CaughtUp bool // all that it held at the start is recorded, and audited
}

func (s Source) holds(f audit.Finding) bool {
	return f.Store == s.Store && (strings.HasPrefix(f.Location+"/", strings.TrimSuffix(s.Name, "/")+"/") || s.Covers(f.Location))
}

// audience is what one webhook wants, and what it has had.
type audience struct {
	minSeverity audit.Severity
	open        map[string]bool // by the id of each finding that it was told of
	summarised  []backend.Location
}

// differences returns the findings that are not as the audience takes them to
// be, and the ids of those that are gone. Brief findings will do.
func (a audience) differences(findings []audit.Finding) (changed []audit.Finding, gone []string) {
	unmet := maps.Clone(a.open)
	for _, f := range findings {
		open, told := a.open[f.ID]
		delete(unmet, f.ID)
		if f.Status == audit.Open && f.Severity == audit.Info && a.minSeverity > audit.Info {
			f.Status = Withdrawn // if it was ever more: something has explained it
		}
		if open && f.Status != audit.Open || f.Severity >= a.minSeverity && (!told || !open && f.Status == audit.Open) {
			changed = append(changed, f)
		}
	}
	return changed, slices.Sorted(maps.Keys(unmet))
}

// news is what to tell an audience now.
type news struct {
	opened, closed []audit.Finding // One can be both, if it came and went unseen.
	past           []audit.Finding // for one summary
	unsaid         []audit.Finding // over, and not worth telling
	summarised     []backend.Location
}

// news sorts the changed findings. Those that it leaves out must wait.
func (a audience) news(changed []audit.Finding, sources []Source, started, now time.Time) (n news) {
	// What lies in no source is summarised once too, along with the first that does.
	elsewhere := Source{CaughtUp: slices.ContainsFunc(sources, func(s Source) bool { return s.CaughtUp })}
	for _, s := range slices.Concat(sources, []Source{elsewhere}) {
		if s.CaughtUp && !slices.Contains(a.summarised, s.Location) {
			n.summarised = append(n.summarised, s.Location)
		}
	}
	var stale []audit.Finding
	for _, f := range changed {
		source := elsewhere
		if i := slices.IndexFunc(sources, func(s Source) bool { return s.holds(f) }); i >= 0 {
			source = sources[i]
		}
		open, outage := f.Status == audit.Open, f.Rule == audit.SourceUnreachable
		switch {
		case a.open[f.ID]:
			n.closed = append(n.closed, f)
		case f.Status == audit.Accepted, outage && !open:
			n.unsaid = append(n.unsaid, f)
		case outage:
			if now.Sub(f.At) >= outageGrace {
				n.opened = append(n.opened, f)
			}
		case !slices.Contains(a.summarised, source.Location) && !happenedSince(f, started):
			if source.CaughtUp {
				n.past = append(n.past, f)
			}
		case now.Sub(f.At) > staleAfter && open:
			stale = append(stale, f)
		case open:
			n.opened = append(n.opened, f)
		case now.Sub(f.At) > staleAfter:
			n.unsaid = append(n.unsaid, f)
		default:
			n.opened, n.closed = append(n.opened, f), append(n.closed, f)
		}
	}
	if len(stale) > maxStale {
		n.past = append(n.past, stale...)
	} else {
		n.opened = append(n.opened, stale...)
	}
	return n
}

// happenedSince reports whether f is about an accident after t, which a first
// copy must not hold up. Other findings are dated by when we first saw the cause.
func happenedSince(f audit.Finding, t time.Time) bool {
	return f.Rule.Incident() && f.At.After(t)
}
