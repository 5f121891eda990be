package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/daemon"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func (a *app) snapshotCommand() *cobra.Command {
	var as string
	cmd := &cobra.Command{
		Use:   "snapshot [SOURCE... | --as NAME FILE...]",
		Short: "Record what the sources hold now, and exit",
		Long: "Record what the sources hold now, old bucket versions included, and exit.\nA snapshot is durable once it is printed. The exit code is 1 if something\ncould not be read.\n\n" +
			sourceHelp + "\n\nWith --as, the files (- for standard input) are recorded in order as versions\nof one state. That covers every other backend.",
		Example: `  tfblackbox snapshot s3://acme-terraform
  terraform state pull | tfblackbox snapshot --as prod -`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("as") && (strings.TrimSpace(as) == "" || len(args) == 0) {
				return usageError(cmd, errors.New("--as needs a name, and files or - after it"))
			}
			return a.snapshot(cmd.Context(), as, args)
		},
	}
	cmd.Flags().StringVar(&as, "as", "", "record files as versions of the state with this `name`")
	return a.withJSON(cmd)
}

type snapshotReport struct {
	Snapshots []snapshotJSON     `json:"snapshots"`
	Problems  []snapshot.Problem `json:"problems"`
}

func (a *app) snapshot(ctx context.Context, as string, args []string) error {
	if err := a.openOrCreate(ctx, true); err != nil {
		return err
	}
	auditor, err := a.newAuditor()
	if err != nil {
		return err
	}
	result := snapshotReport{Snapshots: []snapshotJSON{}, Problems: []snapshot.Problem{}}
	var progress *terminal.Progress
	recorded := 0
	recorder := a.newRecorder(ctx, slog.New(slog.DiscardHandler), func(s *snapshot.Snapshot) {
		if recorded++; a.json {
			result.Snapshots = append(result.Snapshots, newSnapshotJSON(s))
			return
		}
		progress.Above(func() {
			a.out.Linef("recorded %s  %s  %s", terminal.Yellow.Of(s.ID), s.State.Name, s.Describe())
			_ = a.out.Flush() // The last flush reports it.
		})
	})
	progress = terminal.StartProgress(a.stderr, "recording", false, recorder.Progress)
	if as != "" {
		err = recorder.Import(ctx, backend.Location{Name: as}, args, a.stdin)
	} else {
		result.Problems, err = a.snapshotSources(ctx, recorder, args)
	}
	recorder.Close()
	progress.Stop()
	if recorded > 1 {
		a.archive.Shed()
		releaseMemory()
	}
	if ctx.Err() == nil {
		err = errors.Join(err, a.noteFindings(ctx, auditor))
	}

	failed := false
	for _, p := range result.Problems {
		failed = failed || p.Kind.Failure()
		a.notef("%s %s: %s", problemLabel(p), p.With(), p.Message)
	}
	switch {
	case a.json:
		err = errors.Join(err, a.out.JSON(result))
	case recorded == 0 && err == nil && !failed:
		a.notef("nothing new to record")
	}
	if failed && err == nil {
		return errReported
	}
	return err
}

func (a *app) snapshotSources(ctx context.Context, recorder *capture.Recorder, args []string) ([]snapshot.Problem, error) {
	problems := []snapshot.Problem{}
	sources, err := a.sources(ctx, args)
	if err != nil {
		return problems, err
	}
	var listedIn string
	if len(args) == 0 && len(a.config.Sources) > 0 && !daemon.Running(a.archive.Dir()) { // It may have an older list.
		listedIn = a.config.Path
	}
	watches, err := daemon.Watches(ctx, recorder, sources, listedIn)
	for _, w := range watches {
		if err := w.Source.Once(ctx); ctx.Err() != nil {
			return problems, err
		}
		problems = append(problems, w.Source.Problems()...)
	}
	for _, name := range args {
		// A state file that is missing is recorded as deleted, but one that never
		// was there is a typing mistake.
		if _, statErr := os.Lstat(name); statErr != nil && backend.NamedAsState(name) && !strings.HasPrefix(name, s3.Scheme) {
			if _, unknown := a.history(ctx, name); unknown != nil {
				err = errors.Join(err, fmt.Errorf("read %s: %w", name, backend.Cause(statErr)))
			}
		}
	}
	return problems, err
}

// noteFindings brings the findings up to date, and says if any is serious.
func (a *app) noteFindings(ctx context.Context, auditor *audit.Auditor) error {
	if _, err := auditor.Refresh(ctx); err != nil {
		return err
	}
	open, err := auditor.Findings(ctx, audit.Query{OnlyOpen: true, AtLeast: audit.High, Brief: true})
	if len(open) > 0 {
		a.notef("%s %s of high or critical severity; see `tfblackbox audit`", terminal.Red.Of("open:"), count(len(open), "finding"))
	}
	return err
}
