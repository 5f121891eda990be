package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/bench/workload"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

// subject is a recorded workload, and what to ask about it.
type subject struct {
	*fixture
	needle

	archive, state string
	recorded       elapsed
}

// runMatrix times every command and page on each workload, and prints a table
// with a column for each.
func runMatrix(ctx context.Context, opts options, dir string, out io.Writer) error {
	var names []string
	cells := map[string][]string{}
	for _, name := range opts.workloads {
		f := newFixture(opts, name, filepath.Join(dir, name))
		f.Lab = f.With("TFBLACKBOX_PASSPHRASE=" + workload.Passphrase)
		err := f.measureAll(ctx, func(what string, took elapsed) {
			if cells[what] == nil {
				names = append(names, what)
			}
			cells[what] = append(cells[what], took.short())
		})
		if err := errors.Join(err, os.RemoveAll(f.Dir)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "| Milliseconds | %s |\n|---|%s\n", strings.Join(opts.workloads, " | "), strings.Repeat("--:|", len(opts.workloads)))
	for _, name := range names {
		fmt.Fprintf(&text, "| %s | %s |\n", name, strings.Join(cells[name], " | "))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (f *fixture) measureAll(ctx context.Context, note func(string, elapsed)) error {
	s, err := f.subject(ctx)
	if err != nil {
		return err
	}
	note("`snapshot`, all of it", s.recorded)
	for _, c := range s.commands() {
		line := f.tfblackbox(s.archive, c[1], c[2:]...)
		took, err := median(func() (elapsed, error) { return f.runTolerant(ctx, line) })
		if err != nil {
			return err
		}
		note(c[0], took)
	}
	return s.measurePages(ctx, note)
}

// runTolerant is run for a command that may exit 2 on what it finds.
func (f *fixture) runTolerant(ctx context.Context, line commandLine) (elapsed, error) {
	took, err := f.run(ctx, line)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		err = nil
	}
	return took, err
}

// subject records the workload. The last version comes from a real file, so that
// there is something to restore over and to list the locks of.
func (f *fixture) subject(ctx context.Context) (s subject, err error) {
	s = subject{fixture: f, archive: f.newArchive(), state: f.path("states", "terraform.tfstate")}
	lines := []commandLine{f.tfblackbox(s.archive, "snapshot", f.path("states"))}
	if f.workload == fleet {
		if err := writeFleet(f.opts, f.path("states")); err != nil {
			return s, err
		}
		s.state = f.path("states", "team-000", "stack-0000", "terraform.tfstate")
	} else {
		files, err := f.history()
		if err == nil {
			err = os.MkdirAll(f.path("states"), 0o700)
		}
		if err == nil {
			err = os.Link(files[len(files)-1], s.state)
		}
		if err != nil {
			return s, err
		}
		lines = slices.Insert(lines, 0, f.tfblackbox(s.archive, "snapshot", slices.Concat([]string{"--as", s.state}, files)...))
	}
	if s.recorded, err = f.run(ctx, lines...); err != nil {
		return s, err
	}
	settleDisk()
	s.needle, err = s.findNeedle(ctx)
	return s, err
}

// findNeedle picks an instance from the middle of the newest version.
func (s subject) findNeedle(ctx context.Context) (n needle, err error) {
	listing, err := s.output(ctx, s.tfblackbox(s.archive, "show", s.state, "--list"))
	if err != nil {
		return n, err
	}
	addresses := strings.Fields(string(listing))
	for _, n.address = range addresses[len(addresses)/2:] {
		var shown struct {
			Instances []struct {
				Attributes []struct {
					Path  string
					Value any
				}
			}
		}
		text, err := s.output(ctx, s.tfblackbox(s.archive, "show", s.state, n.address, "--json"))
		if err == nil {
			err = json.Unmarshal(text, &shown)
		}
		if err != nil {
			return n, err
		}
		for _, a := range shown.Instances[0].Attributes {
			if n.id = fmt.Sprint(a.Value); a.Path == "id" {
				return n, nil
			}
		}
	}
	return n, errors.New("no instance has an id to look for")
}

// commands returns each one's label and arguments.
func (s subject) commands() [][]string {
	oldest := s.state + "@1"
	return [][]string{
		{"`snapshot`, nothing new", "snapshot", s.path("states")},
		{"`status`", "status"},
		{"`log`", "log", s.state},
		{"`log STATE ADDRESS`", "log", s.state, s.address},
		{"`show FILE`", "show", s.state},
		{"`show FILE ADDRESS`", "show", s.state, s.address},
		{"`diff`", "diff", s.state},
		{"`diff @1`", "diff", oldest},
		{"`blame`", "blame", s.state, s.address},
		{"`search`", "search", s.id},
		{"`export`", "export", s.state},
		{"`restore --dry-run`", "restore", oldest, "--dry-run"},
		{"`locks`", "locks"},
		{"`audit`", "audit"},
		{"`audit --format html`", "audit", "--format", "html"},
		{"`audit PATH`", "audit", s.path("states")},
		{"`verify`", "verify"},
	}
}

// measurePages repeats each request, which is fair while the server caches nothing.
func (s subject) measurePages(ctx context.Context, note func(string, elapsed)) (err error) {
	var site *testlab.Site
	if site, err = s.StartServe(ctx, io.Discard, "--archive", s.archive); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Stop()) }()
	state := url.QueryEscape(s.state)
	pages := map[string]string{
		"/": "", "/state": "?name=" + state, "/resources": "?rev=" + state, "/compare": "?to=" + state, "/locks": "", "/findings": "",
		"/resource": "?name=" + state + "&address=" + url.QueryEscape(s.address), "/search": "?q=" + url.QueryEscape(s.id),
	}
	for _, path := range slices.Sorted(maps.Keys(pages)) {
		took, err := median(func() (elapsed, error) {
			return stopwatch(func() error {
				_, err := site.Get(ctx, path+pages[path])
				return err
			})
		})
		if err != nil {
			return err
		}
		note("page `"+path+"`", took)
	}
	return nil
}
