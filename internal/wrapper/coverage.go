package wrapper

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/artifact"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/config"
	"github.com/tfblackbox/tfblackbox/internal/workdir"
)

const (
	// bucketPoll is well below the 20 s between an apply's writes to a bucket.
	bucketPoll = 5 * time.Second
	// maxSkew is how far S3 lets its clock differ from ours.
	maxSkew = 15 * time.Minute
	// maxPulls is how many processes we start at once.
	maxPulls = 4
)

// coverage is the places where the command may write a state. They grow as it
// runs, since `init` chooses a backend, and Terragrunt runs `init` by itself.
// Only one of before, during and after runs at a time.
type coverage struct {
	command   command
	setup     *Setup
	recorder  *capture.Recorder
	start     time.Time
	following sync.WaitGroup
	opened    map[string]error // each source that was asked for, and how that went

	mu      sync.Mutex // for changing these, and for reading them elsewhere
	sources []*capture.Source
	pulls   map[backend.Location]*pull
	named   map[string]bool // the states that the command line itself leads to
}

func newCoverage(c command, setup *Setup, recorder *capture.Recorder) *coverage {
	return &coverage{
		command: c, setup: setup, recorder: recorder, start: time.Now(),
		opened: map[string]error{}, pulls: map[backend.Location]*pull{}, named: map[string]bool{},
	}
}

// before records what is there, and follows it until ctx ends. It returns what
// it could not record.
func (c *coverage) before(ctx context.Context) []error {
	pulls, errs := c.discover(ctx)
	return nonNil(append(errs, c.readAll(ctx, pulls)...))
}

// during follows whatever has appeared since.
func (c *coverage) during(ctx context.Context) {
	pulls, _ := c.discover(ctx)
	// Terraform itself writes nothing after `init`, but others may go on to apply.
	for _, p := range pulls {
		if c.command.program != terraform && p.wantsFirst() {
			_ = p.record(ctx, c.recorder) // It fails until `init` has finished.
		}
	}
}

// after records what the command has left, and returns what it could not.
func (c *coverage) after(ctx context.Context) []error {
	over, cancel := context.WithCancel(ctx)
	cancel() // Nothing more is to be followed.
	pulls, errs := c.discover(over)
	for _, p := range pulls {
		p.last = true
	}
	return nonNil(append(errs, c.readAll(ctx, pulls)...))
}

func nonNil(errs []error) []error {
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}

func (c *coverage) readAll(ctx context.Context, pulls []*pull) []error {
	errs := make([]error, len(c.sources)+len(pulls))
	var reading sync.WaitGroup
	for i, source := range c.sources {
		reading.Go(func() { errs[i] = readSource(ctx, source) })
	}
	var pulling errgroup.Group
	pulling.SetLimit(maxPulls)
	for i, p := range pulls {
		pulling.Go(func() error {
			errs[len(c.sources)+i] = p.record(ctx, c.recorder)
			return nil
		})
	}
	_ = pulling.Wait() // errs has them all.
	reading.Wait()
	return errs
}

func readSource(ctx context.Context, source *capture.Source) error {
	if err := source.Once(ctx); err != nil {
		return fmt.Errorf("%s was not recorded: %w", source.Backend().Location().Name, overdue(ctx, err))
	}
	var errs []error
	for _, p := range source.Problems() {
		if p.Kind.Failure() {
			errs = append(errs, fmt.Errorf("%s was not recorded: %s", p.With(), p.Message))
		}
	}
	return errors.Join(errs...)
}

// discover follows the sources that are new, and returns the states that can be
// pulled at present.
func (c *coverage) discover(ctx context.Context) (pulls []*pull, errs []error) {
	for _, path := range append([]string{c.command.dir(), c.command.cacheDir()}, c.command.stateFiles()...) {
		if _, err := os.Stat(path); err == nil {
			errs = append(errs, c.followPath(ctx, path))
		}
	}
	for _, path := range c.workdirs() {
		dir, err := workdir.Read(path)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		if source, apart := dir.DataSource(); apart {
			errs = append(errs, c.follow(ctx, source))
		}
		c.name(filepath.Join(dir.Path, "errored.tfstate"))
		if c.command.effect() == ignores {
			continue
		}
		if err := c.followBackend(ctx, dir); errors.Is(err, workdir.ErrOtherBackend) {
			pulls = append(pulls, c.pullOf(dir))
		} else {
			errs = append(errs, err)
		}
	}
	return pulls, errs
}

func (c *coverage) workdirs() []string {
	dirs := []string{c.command.dir()}
	if c.command.program != terragrunt {
		return dirs
	}
	root := filepath.Join(c.command.dir(), ".terragrunt-cache")
	if c.command.manyUnits() {
		root = c.command.dir()
	}
	if cache := c.command.cacheDir(); cache != "" {
		root = cache
	}
	return slices.Compact(append(dirs, workdir.Initialised(root)...))
}

func (c *coverage) followPath(ctx context.Context, path string) error {
	path, err := local.Resolve(path)
	if err != nil {
		return err
	}
	c.name(path)
	source, err := c.setup.Config.Source(path)
	if err != nil {
		return err
	}
	return c.follow(ctx, source)
}

func (c *coverage) followBackend(ctx context.Context, dir *workdir.Dir) error {
	name, err := dir.State()
	if err != nil {
		return err
	}
	if c.name(name); dir.Backend.Type == "local" {
		if _, err := os.Stat(filepath.Dir(name)); err != nil {
			return nil //nolint:nilerr // Terraform makes it when it first writes.
		}
		return c.followPath(ctx, name)
	}
	// A script may never go near the backend, and so does not vouch for it.
	dir.InUse = c.command.program != script
	source, err := dir.Source(ctx, c.setup.Config)
	if err != nil {
		return err
	}
	if c.command.effect() != spansAll { // The other workspaces are of no concern.
		_, key := s3.Split(name)
		source.Name, source.S3.WorkspacePrefix = name, key
	}
	source.PollInterval = bucketPoll
	return c.follow(ctx, source)
}

// follow records a source until ctx ends, unless another covers it already.
func (c *coverage) follow(ctx context.Context, settings config.Source) error {
	key := settings.S3.Endpoint + " " + settings.Name
	err, asked := c.opened[key]
	if asked {
		return err
	}
	source, err := c.open(context.WithoutCancel(ctx), settings)
	if c.opened[key] = err; source == nil || err != nil {
		return err
	}
	c.mu.Lock()
	c.sources = append(c.sources, source)
	c.mu.Unlock()
	if ctx.Err() == nil {
		c.following.Go(func() {
			daemon.Watch{Source: source, PollInterval: settings.PollInterval}.Follow(ctx, slog.New(slog.DiscardHandler))
		})
	}
	return nil
}

func (c *coverage) open(ctx context.Context, settings config.Source) (*capture.Source, error) {
	b, err := settings.Open(ctx, c.setup.Archive.Dir())
	if err != nil || c.covers(b.Location()) {
		return nil, err
	}
	source, err := c.recorder.Visit(ctx, b)
	if err == nil {
		source.Belongs(settings.Workdir)
		source.Since(c.start.Add(-maxSkew))
	}
	return source, err
}

func (c *coverage) name(state string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.named[state] = true
}

func (c *coverage) pullOf(dir *workdir.Dir) *pull {
	c.mu.Lock()
	defer c.mu.Unlock()
	location := backend.Location{Name: dir.PulledName()}
	if c.pulls[location] == nil {
		c.pulls[location] = &pull{location: location, tool: c.command.tool()}
	}
	c.pulls[location].dir = dir.Path
	return c.pulls[location]
}

func (c *coverage) covers(location backend.Location) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.sources, func(s *capture.Source) bool { return backend.Reads(s.Backend(), location) })
}

// reaches reports whether the command can have written a state that is read
// directly. Other commands may be at work in the same tree.
func (c *coverage) reaches(location backend.Location) bool {
	c.mu.Lock()
	named := c.named[location.Name]
	c.mu.Unlock()
	switch {
	case !c.covers(location):
		return false
	case c.command.program != terraform:
		return true
	default:
		return named || c.command.effect() == spansAll && (strings.HasPrefix(location.Name, s3.Scheme) || c.isWorkspace(location.Name))
	}
}

// isWorkspace reports whether a local state is one of the command's directory.
func (c *coverage) isWorkspace(name string) bool {
	dir, err := local.Resolve(c.command.dir())
	return err == nil && artifact.Workdir(name, artifact.State) == dir
}

// pulled returns nil unless the state at location is one that we pull.
func (c *coverage) pulled(location backend.Location) *pull {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pulls[location]
}
