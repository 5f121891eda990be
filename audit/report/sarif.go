package report

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/tfblackbox/tfblackbox/audit"
)

// The level of each severity, and the score by which GitHub ranks it.
var (
	sarifLevels = []string{sarif.LevelNote, sarif.LevelNote, sarif.LevelWarning, sarif.LevelError, sarif.LevelError}
	sarifScores = []string{"0.1", "3.0", "5.5", "8.0", "9.5"}
)

// SARIF returns the findings that are not resolved as a SARIF 2.1.0 log. Files
// below root are named relative to it, as code scanning expects of a checkout.
func (r *Report) SARIF(root string) *sarif.Report {
	run := sarif.NewRun().WithTool(sarif.NewTool().WithDriver(sarif.NewToolComponent().WithName("tfblackbox").WithVersion(r.Version)))
	indexes, seen := map[audit.Rule]int{}, map[string]int{}
	for i, d := range audit.Rules {
		properties := sarif.NewPropertyBag().Add("security-severity", sarifScores[d.Severity]).AddTag(string(d.Topic))
		run.Tool.Driver.AddRule(sarif.NewRule(string(d.Rule)).WithDescription(d.Summary).WithProperties(properties).
			WithDefaultConfiguration(sarif.NewReportingConfiguration().WithLevel(sarifLevels[d.Severity])))
		indexes[d.Rule] = i
	}
	for _, f := range r.withUncovered() {
		if f.Status == audit.Resolved {
			continue
		}
		uri := uriOf(f.Location, root)
		place := sarif.NewPhysicalLocation().WithArtifactLocation(sarif.NewSimpleArtifactLocation(uri)).WithRegion(sarif.NewRegion().WithStartLine(max(f.Line, 1)))
		// A finding's id rests on its whole path, which differs from runner to runner.
		identity := fmt.Sprint(f.Rule, uri, f.Place, f.Evidence.Snapshot)
		seen[identity]++
		result := sarif.NewRuleResult(string(f.Rule)).WithRuleIndex(indexes[f.Rule]).WithLevel(sarifLevels[f.Severity]).
			WithMessage(sarif.NewTextMessage(strings.ReplaceAll(f.Message+"\n"+f.Fix, "](", "] ("))). // or it would be a link
			AddLocation(sarif.NewLocationWithPhysicalLocation(place)).
			WithPartialFingerprints(map[string]string{"tfblackbox/v1": fmt.Sprintf("%.10x:%d", sha256.Sum256([]byte(identity)), seen[identity])}).
			WithProperties(sarif.NewPropertyBag().Add("id", f.ID).Add("severity", f.Severity))
		if f.Acceptance != nil {
			result.AddSuppression(sarif.NewSuppression().WithKind("external").WithStatus("accepted").WithJustification(f.Acceptance.Reason))
		}
		run.Results = append(run.Results, result)
	}
	return sarif.NewReport().AddRun(run)
}

func uriOf(location, root string) string {
	if scheme, rest, found := strings.Cut(location, "://"); found && scheme == "s3" {
		bucket, key, _ := strings.Cut(rest, "/")
		return (&url.URL{Scheme: scheme, Host: bucket, Path: "/" + key}).String()
	}
	if relative, err := filepath.Rel(root, location); err == nil && filepath.IsLocal(relative) {
		location = relative
	} else if filepath.IsAbs(location) {
		return (&url.URL{Scheme: "file", Path: location}).String()
	}
	return (&url.URL{Path: location}).String()
}
