package config

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Ignore is a standing acceptance of some findings. What it covers stays in
// reports, with its reason.
type Ignore struct {
	Rule    string // "*" for any
	Path    string // a pattern for some run of whole names in a location; "" for any
	Place   string // a pattern for the place within a file; "" for any
	Reason  string
	Expires time.Time
	Origin  string // the file and line that say so
}

// Covers reports whether i is in force for a finding.
func (i Ignore) Covers(rule, location string, roots []string, place string) bool {
	return (i.Rule == "*" || i.Rule == rule) && (i.Expires.IsZero() || time.Now().Before(i.Expires)) &&
		(i.Path == "" || matchesPart(i.Path, below(roots, location, i.Path))) && (i.Place == "" || matchesPlace(i.Place, place))
}

// below keeps a relative pattern from matching a directory that only happens to
// lie above a checkout, which would turn the whole audit off.
func below(roots []string, location, pattern string) string {
	if path.IsAbs(pattern) || strings.Contains(pattern, "://") {
		return location
	}
	for _, root := range roots {
		if rest, ok := strings.CutPrefix(location+"/", strings.TrimSuffix(root, "/")+"/"); ok {
			return strings.TrimSuffix(rest, "/")
		}
	}
	if path.IsAbs(location) {
		return path.Base(location)
	}
	return location
}

func matchesPart(pattern, location string) bool {
	pattern = strings.TrimPrefix(strings.TrimSuffix(pattern, "/"), "./")
	names, n := strings.Split(location, "/"), strings.Count(pattern, "/")+1
	for ; len(names) >= n; names = names[1:] {
		if ok, _ := path.Match(pattern, strings.Join(names[:n], "/")); ok { // parsePattern has checked it.
			return true
		}
	}
	return false
}

// An address has brackets of its own, so only * is special in one.
var onlyStars = strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`)

func matchesPlace(pattern, place string) bool {
	ok, _ := path.Match(onlyStars.Replace(pattern), place) // With those escaped, any pattern is valid.
	return ok
}

type ignoreSyntax struct {
	Rule    string         `hcl:"rule,label"`
	Range   hcl.Range      `hcl:",def_range"`
	Path    *hcl.Attribute `hcl:"path"`
	Place   string         `hcl:"place,optional"`
	Reason  string         `hcl:"reason"`
	Expires *hcl.Attribute `hcl:"expires"`
}

func (p *parser) ignores(blocks []ignoreSyntax) (list []Ignore) {
	for _, b := range blocks {
		if strings.TrimSpace(b.Reason) == "" {
			p.fail(b.Range, "ignore", errors.New("give a reason, for whoever reads the report"))
		}
		list = append(list, Ignore{
			Rule: b.Rule, Path: setting(p, b.Path, parsePattern), Place: b.Place, Reason: b.Reason,
			Expires: setting(p, b.Expires, snapshot.ParseTime), Origin: fmt.Sprintf("%s:%d", b.Range.Filename, b.Range.Start.Line),
		})
	}
	return list
}

func parsePattern(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil || strings.Contains(text, "**") {
		return "", errors.New(`write a pattern such as "test/fixtures" or "envs/*/plan"; it may match at any depth`)
	}
	return text, nil
}
