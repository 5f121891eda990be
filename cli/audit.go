package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/audit/report"
	"github.com/tfblackbox/tfblackbox/internal/capture"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

var auditFormats = []string{"text", "json", "sarif", "markdown", "csv", "html"}

type auditOptions struct {
	period

	format, output string
	all            bool
	states, rules  []string
	atLeast        audit.Severity
	threshold      audit.Severity
}

func (a *app) auditCommand() *cobra.Command {
	var opts auditOptions
	cmd := &cobra.Command{
		Use:   "audit [PATH...]",
		Short: "Report what went wrong, and which credentials leaked",
		Long: `Report the findings in the archive. With paths, scan those now instead, and store
nothing. The exit code is 2 if an open finding in the report reaches --fail-on.`,
		Example: `  tfblackbox audit
  tfblackbox audit . --format sarif -o audit.sarif
  tfblackbox audit --since 2027-01-01 --format html -o audit.html`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return a.audit(cmd.Context(), opts, args) },
	}
	flags := cmd.Flags()
	opts.addFlags(flags)
	flags.StringVar(&opts.format, "format", "text", "`format` of the report: "+strings.Join(auditFormats, ", "))
	flags.StringVarP(&opts.output, "output", "o", "", "write to this `file`, readable only by you")
	flags.BoolVar(&opts.all, "all", false, "in text, list info, resolved and accepted findings too")
	flags.StringArrayVar(&opts.states, "state", nil, "only this `state` and its working directory; repeatable")
	flags.StringSliceVar(&opts.rules, "rule", nil, "only this `rule`; repeatable")
	flags.TextVar(&opts.atLeast, "severity", audit.Info, "only findings of this `severity` or above")
	addFailOn(flags, &opts.threshold)
	a.withJSON(cmd).MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

func (a *app) audit(ctx context.Context, opts auditOptions, paths []string) error {
	if a.json {
		opts.format = "json"
	}
	if !slices.Contains(auditFormats, opts.format) {
		return fmt.Errorf("there is no format %q; choose one of %s", opts.format, strings.Join(auditFormats, ", "))
	}
	r, err := a.compile(ctx, opts, paths)
	if err != nil {
		return err
	}
	if opts.output == "" || opts.output == "-" {
		err = printAudit(a.out, r, opts)
	} else {
		var text bytes.Buffer
		p := terminal.NewPrinter(&text)
		if err = errors.Join(printAudit(p, r, opts), p.Flush()); err == nil {
			err = writePrivate(opts.output, &text)
		}
		a.notef("%s", r.Verdict())
	}
	if err != nil {
		return err
	}
	return failOn(r.Findings, opts.threshold)
}

func (a *app) compile(ctx context.Context, opts auditOptions, paths []string) (*report.Report, error) {
	only := audit.Filter{Period: opts.Period, AtLeast: opts.atLeast}
	for _, name := range opts.rules {
		only.Rules = append(only.Rules, audit.Rule(name))
	}
	if err := only.Check(len(paths) > 0); err != nil {
		return nil, err
	}
	if len(paths) > 0 {
		if len(opts.states) > 0 {
			return nil, errors.New("--state chooses among recorded states; to scan one, give its path")
		}
		return a.survey(ctx, paths, only)
	}
	auditor, err := a.auditor(ctx)
	if errors.Is(err, snapshot.ErrNoArchive) {
		return nil, fmt.Errorf("%w; `tfblackbox audit .` scans a directory without one", err)
	} else if err != nil {
		return nil, err
	}
	for _, name := range opts.states {
		h, err := a.history(ctx, name)
		if err != nil {
			return nil, err
		}
		only.States = append(only.States, h.State.Name)
	}
	r, err := report.OfArchive(ctx, auditor, only, buildInfo().Version)
	if err == nil && opts.format == "html" {
		err = r.AddRecord(ctx, auditor)
	}
	return r, err
}

// survey scans paths as they are now.
func (a *app) survey(ctx context.Context, paths []string, only audit.Filter) (*report.Report, error) {
	keys, err := a.keyring()
	if err != nil {
		return nil, err
	}
	survey, err := capture.Survey(ctx, a.config, keys, paths)
	if err != nil {
		return nil, err
	}
	return report.OfSurvey(survey, a.config.Ignores, only, buildInfo().Version)
}
