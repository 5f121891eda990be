package cli

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/audit/report"
	"github.com/tfblackbox/tfblackbox/internal/backend/local"
	"github.com/tfblackbox/tfblackbox/internal/terminal"
)

func printAudit(p *terminal.Printer, r *report.Report, opts auditOptions) error {
	var write func(io.Writer) error
	switch opts.format {
	case "json":
		return p.JSON(r)
	case "sarif":
		here, err := local.Resolve(".")
		return errors.Join(err, p.JSON(r.SARIF(here)))
	case "markdown":
		write = r.WriteMarkdown
	case "csv":
		write = r.WriteCSV
	case "html":
		write = r.WriteHTML
	default:
		printAuditText(p, r, opts.all)
		return nil
	}
	var text strings.Builder
	err := write(&text)
	p.Lines(text.String())
	return err
}

func printAuditText(p *terminal.Printer, r *report.Report, all bool) {
	p.Linef("Audited %s", r.Scope())
	itemised := r.Itemised()
	shown := filter(itemised, func(f audit.Finding) bool {
		return all || f.Fails(audit.Low) || f.Status == audit.Open && r.Filter.Rules != nil
	})
	printFindings(p, shown)
	open := map[string]bool{}
	for _, f := range shown {
		open[f.Secret] = true
	}
	for _, story := range r.Leaks() {
		if len(story.Sightings) > 1 && (all || open[story.ID]) {
			printStory(p, story)
		}
	}
	if uncovered := filter(r.Uncovered, func(f audit.Finding) bool {
		return (all || f.Status == audit.Open) && !slices.ContainsFunc(shown, func(listed audit.Finding) bool { return listed.ID == f.ID })
	}); len(uncovered) > 0 {
		p.Linef("\n%s", terminal.Bold.Of("Not covered"))
		for _, f := range uncovered {
			p.Linef("  %s: %s", f.Where(), f.Message)
		}
	}
	p.Linef("")
	if n := len(filter(r.Findings, func(f audit.Finding) bool { return f.Rule == audit.SecretInState && f.Status == audit.Open })); n > 0 && r.Filter.Rules == nil {
		p.Linef("There are secrets in %s; --rule %s lists them.", count(n, "state"), audit.SecretInState)
	}
	if n := len(itemised) - len(shown); n > 0 {
		p.Linef("--all lists %s too: info, accepted or resolved.", count(n, "other finding"))
	}
	if r.Head.Seq > 0 {
		p.Linef("%s", terminal.Faint.Of("Journal head: "+r.Head.String()))
	}
	p.Linef("%s", terminal.Bold.Of(r.Verdict()))
}

func printStory(p *terminal.Printer, story audit.Story) {
	p.Linef("\n%s (%s) was seen in %s:", terminal.Bold.Of("Secret "+story.ID), story.Kind, count(len(story.Sightings), "place"))
	for _, s := range story.Sightings {
		p.Linef("  %s  %s", audit.Finding{Location: s.Location, Line: s.Line}.Where(), s.Place)
		p.Linef("    %s", terminal.Faint.Of("since "+when(s.Since)+"; "+s.Outcome()))
	}
}
