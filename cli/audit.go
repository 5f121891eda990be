package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/capture"
)

type auditOptions struct {
	all       bool
	threshold audit.Severity
}

func (a *app) auditCommand() *cobra.Command {
	var opts auditOptions
	cmd := &cobra.Command{
		Use:   "audit [PATH...]",
		Short: "Report what went wrong, and which credentials leaked",
		Long: `Report the findings in the archive. With paths, scan those now instead, and store
nothing. The exit code is 2 if an open finding reaches --fail-on.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.audit(cmd.Context(), opts, args) },
	}
	cmd.Flags().BoolVar(&opts.all, "all", false, "list resolved and accepted findings too")
	addFailOn(cmd.Flags(), &opts.threshold)
	return a.withJSON(cmd)
}

func (a *app) audit(ctx context.Context, opts auditOptions, paths []string) error {
	findings, stories, err := a.gather(ctx, paths)
	if err != nil {
		return err
	}
	if a.json {
		err = a.out.JSON(map[string]any{"findings": append([]audit.Finding{}, findings...), "secrets": stories})
	} else {
		shown := filter(findings, func(f audit.Finding) bool { return opts.all || f.Status == audit.Open })
		a.out.Linef("%s", count(len(shown), "finding"))
		a.printFindings(shown)
	}
	return errors.Join(err, failOn(findings, opts.threshold))
}

func (a *app) gather(ctx context.Context, paths []string) ([]audit.Finding, []audit.Story, error) {
	if len(paths) > 0 {
		survey, err := a.survey(ctx, paths)
		if err != nil {
			return nil, nil, err
		}
		findings, stories, _ := survey.Result()
		return findings, stories, nil
	}
	auditor, err := a.auditor(ctx)
	if err != nil {
		return nil, nil, err
	}
	findings, err := auditor.Findings(ctx, audit.Query{})
	if err != nil {
		return nil, nil, err
	}
	stories, err := auditor.Stories(ctx, "")
	return findings, stories, err
}

// survey scans paths as they are now.
func (a *app) survey(ctx context.Context, paths []string) (*audit.Survey, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	survey := audit.NewSurvey(keys)
	for _, path := range paths {
		source, err := a.config.Source(path)
		if err == nil && !source.IsS3() {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, fmt.Errorf("scan %s: %w", path, backend.Cause(err))
		}
		for _, source := range append(a.dataDirOf(path), source) {
			b, err := source.Open(ctx, a.config.Archive)
			if err == nil {
				err = capture.Survey(ctx, survey, b, source.Workdir, a.config.MaxStateSize)
			}
			if err != nil {
				return nil, fmt.Errorf("scan %s: %w", path, err)
			}
		}
	}
	return survey, nil
}
