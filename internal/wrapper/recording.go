package wrapper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/wait"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/mirror"
)

const (
	// discoverEvery is how soon a backend is followed after `init` has chosen it.
	discoverEvery = 250 * time.Millisecond
	// claimEvery is well below the time that the rules allow an announced destroy.
	claimEvery = 5 * time.Second
)

// recording is all that happens beside the command. It has a goroutine of its
// own, which may be left behind.
type recording struct {
	command command
	timeout time.Duration

	ready, done chan struct{} // it closes these
	ended       chan struct{}
	interrupted chan struct{}

	mu              sync.Mutex
	started, ceased time.Time // of the command; zero until then
	notes           []string
	temporary       string // the directory of a temporary archive, while it exists
}

func newRecording(c command, timeout time.Duration) *recording {
	return &recording{
		command: c, timeout: timeout,
		ready: make(chan struct{}), done: make(chan struct{}), ended: make(chan struct{}), interrupted: make(chan struct{}, 1),
	}
}

func (r *recording) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *recording) begin() { r.locked(func() { r.started = time.Now() }) }

func (r *recording) interrupt() {
	select {
	case r.interrupted <- struct{}{}:
	default:
	}
}

func (r *recording) end() {
	r.locked(func() { r.ceased = time.Now() })
	close(r.ended)
}

func (r *recording) span() (s span) {
	r.locked(func() { s = span{r.started, r.ceased} })
	return s
}

func (r *recording) note(text string) {
	r.locked(func() {
		if !slices.Contains(r.notes, text) {
			r.notes = append(r.notes, text)
		}
	})
}

func (r *recording) trouble(err error) {
	if err != nil {
		r.note("warning: " + err.Error())
	}
}

// report returns what the user should know.
func (r *recording) report() (notes []string) {
	r.locked(func() {
		if notes = slices.Clone(r.notes); r.temporary != "" {
			notes = append(notes, fmt.Sprintf("what was recorded is kept in %[1]s; `tfblackbox mirror push URL --recipient KEY --archive %[1]s` sends it; then delete it", r.temporary))
		}
	})
	return notes
}

func (r *recording) run(ctx context.Context, open func(context.Context) (*Setup, error)) {
	defer close(r.done)
	setup, err := open(ctx)
	if err != nil {
		r.trouble(fmt.Errorf("the command was not recorded: %w", err))
		close(r.ready)
		return
	}
	if setup.Temporary {
		r.locked(func() { r.temporary = setup.Archive.Dir() })
	}
	r.record(ctx, setup)
	pushErr := r.push(ctx, setup)
	r.trouble(errors.Join(pushErr, setup.Archive.Close()))
	if setup.Temporary && pushErr == nil {
		r.trouble(os.RemoveAll(setup.Archive.Dir()))
		r.locked(func() { r.temporary = "" })
	}
}

func (r *recording) record(ctx context.Context, setup *Setup) {
	recorder := capture.NewRecorder(ctx, setup.Archive, capture.Options{MaxSize: setup.Config.MaxStateSize, Keys: setup.Keys, Log: slog.New(slog.DiscardHandler)})
	defer recorder.Close()
	c := newCoverage(r.command, setup, recorder)
	l := &ledger{archive: setup.Archive, coverage: c, job: describe(ctx, r.command, setup.Keys), announced: map[backend.Location]bool{}}

	during, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-r.ended
		stop()
	}()
	missed := c.before(during)
	if len(missed) == 0 && r.span().start.IsZero() { // or the command has not waited for us
		r.trouble(l.open(ctx))
	}
	r.trouble(l.announce(ctx))
	close(r.ready)
	r.accompany(during, setup, l)
	c.following.Wait()
	if r.span().start.IsZero() {
		return
	}

	after, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	failures := c.after(after)
	// Until `init` has run, the backend is not expected to work.
	if len(failures) == 0 && r.command.subcommand != "init" {
		for _, err := range missed {
			failures = append(failures, fmt.Errorf("before the command, %w", err))
		}
	}
	for _, err := range failures {
		r.trouble(err)
	}
	written, err := l.claim(ctx, r.span())
	r.trouble(err)
	for _, s := range written {
		if s.State.Errored() && s.HasContent() {
			r.note(fmt.Sprintf("rescued %s as snapshot %[2]s; `tfblackbox restore %[2]s` writes it to its backend", s.State.Name, s.ID))
		}
	}
}

// accompany keeps up with the command until ctx ends. What fails here is tried
// again afterwards, and reported then.
func (r *recording) accompany(ctx context.Context, setup *Setup, l *ledger) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		for pause := discoverEvery; wait.Sleep(ctx, pause); {
			start := time.Now()
			l.coverage.during(ctx)
			_ = l.announce(ctx)
			pause = max(discoverEvery, 10*time.Since(start))
		}
	})
	var due <-chan time.Time
	if l.job.Destroy { // One of Terragrunt's units can be done long before the rest.
		due = time.Tick(claimEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
			_, _ = l.claim(ctx, r.span())
		case <-r.interrupted: // We may be killed before the command has stopped.
			_, _ = l.claim(ctx, r.span())
			_ = r.push(ctx, setup)
		}
	}
}

func (r *recording) push(ctx context.Context, setup *Setup) error {
	if setup.Mirror.URL == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	m, err := mirror.Open(ctx, setup.Mirror)
	if err == nil {
		_, err = m.Push(ctx, setup.Archive)
	}
	if err != nil {
		return fmt.Errorf("the mirror was not updated: %w", overdue(ctx, err))
	}
	return nil
}

// overdue says in plain words if err comes of a step's time running out.
func overdue(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("it did not finish in time; --timeout allows more")
	}
	return err
}
