package wrapper

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// span is when the command ran. Its end is zero while it does.
type span struct{ start, end time.Time }

func (s span) contains(t time.Time) bool {
	return !t.Before(s.start) && (s.end.IsZero() || !t.After(s.end))
}

// ledger credits the job with the snapshots that it wrote. It goes by the
// history, as a daemon or another `run` may be the one that recorded them.
type ledger struct {
	archive  *snapshot.Archive
	coverage *coverage
	job      *snapshot.Job

	found     map[backend.Location]snapshot.Position // the newest before the command
	announced map[backend.Location]bool
}

// open notes where the histories stand before the command.
func (l *ledger) open(ctx context.Context) error {
	l.found = map[backend.Location]snapshot.Position{}
	histories, err := l.histories(ctx)
	for _, h := range histories {
		l.found[h.State.Location] = h.Snapshots[len(h.Snapshots)-1].Position
	}
	return err
}

// announce journals that a destroy is coming. A daemon on this archive then
// waits for the claim, where it would otherwise raise an alarm.
func (l *ledger) announce(ctx context.Context) error {
	if !l.job.Destroy {
		return nil
	}
	states, err := l.states(ctx)
	for _, state := range states {
		if !l.announced[state.Location] && err == nil {
			err = l.archive.Log(ctx, snapshot.Event{Action: snapshot.Ran, State: state.String(), Job: l.job})
			l.announced[state.Location] = err == nil
		}
	}
	return err
}

// states returns those that the command can write.
func (l *ledger) states(ctx context.Context) ([]snapshot.State, error) {
	if l.coverage.command.effect() < writes {
		return nil, nil
	}
	states, err := l.archive.States(ctx)
	return slices.DeleteFunc(states, func(s snapshot.State) bool {
		return l.coverage.pulled(s.Location) == nil && !l.coverage.reaches(s.Location)
	}), err
}

// histories returns those of the states. None is empty.
func (l *ledger) histories(ctx context.Context) (histories []*snapshot.History, err error) {
	states, err := l.states(ctx)
	for _, state := range states {
		if h, err := l.archive.History(ctx, state); err != nil {
			return nil, err
		} else if len(h.Snapshots) > 0 {
			histories = append(histories, h)
		}
	}
	return histories, err
}

// claim journals the command's snapshots that have no job yet, and returns them.
func (l *ledger) claim(ctx context.Context, ran span) (claimed []*snapshot.Snapshot, err error) {
	if ran.start.IsZero() {
		return nil, nil
	}
	histories, err := l.histories(ctx)
	for _, h := range histories {
		event := snapshot.Event{Action: snapshot.Ran, State: h.State.String(), Job: l.job}
		for _, s := range l.written(h, ran) {
			if s.Job == nil {
				claimed, event.Snapshots = append(claimed, s), append(event.Snapshots, s.ID)
			}
		}
		if len(event.Snapshots) > 0 && err == nil {
			err = l.archive.Log(ctx, event)
		}
	}
	if err != nil {
		err = fmt.Errorf("attach the job to its snapshots: %w", err)
	}
	return claimed, err
}

// written returns the snapshots of a history that the command wrote.
func (l *ledger) written(h *snapshot.History, ran span) []*snapshot.Snapshot {
	command, newest := l.coverage.command, len(h.Snapshots)-1
	if p := l.coverage.pulled(h.State.Location); p != nil {
		if sum, changed := p.result(command.migrates()); changed && h.Snapshots[newest].SHA256 == sum {
			return h.Snapshots[newest:]
		}
		return nil
	}
	found, wasFound := l.found[h.State.Location]
	us := snapshot.Whoami()
	ours := func(lock *snapshot.Lock) bool { return strings.HasSuffix(us, lock.Who) && ran.contains(lock.Created) }

	// If it takes one lock, any others in its time were those that it waited for.
	var only *snapshot.Lock
	for i := range h.Locks {
		if lock := &h.Locks[i]; command.program == terraform && command.effect() == writes && ours(lock) && lock.Operation != tfstate.OperationPlan {
			only = lock
		}
	}
	return slices.DeleteFunc(slices.Clone(h.Snapshots), func(s *snapshot.Snapshot) bool {
		switch {
		case s.Via == snapshot.ViaBackup, s.Restored(), wasFound && s.Compare(found) <= 0:
			return true
		case s.Lock != nil && s.Lock.ID != "":
			return !ours(s.Lock) || only != nil && s.Lock.ID != only.ID
		case ran.end.IsZero() && s.Version != "" && len(h.Locks) > 0:
			return true // A bucket's locks are read after its versions.
		default:
			return !wasFound && precedes(s.Written, ran.start)
		}
	})
}

// precedes allows for the coarse clocks of file systems, and of servers that
// date to the second.
func precedes(written, start time.Time) bool {
	tick := 10 * time.Millisecond
	if written.Nanosecond() == 0 {
		tick = time.Second
	}
	return written.Add(tick).Before(start)
}
