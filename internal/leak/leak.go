// Package leak finds the secrets in Terraform's files that are sure enough for
// a finding, each at its exact place. Package secret decides what looks secret;
// this one knows what each kind of file holds, and where.
//
// The In functions do no I/O. Repos and ReadableByOthers tell who else can get
// at a file.
package leak

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Class says what sort of exposure a leak is.
type Class string

// The classes.
const (
	Credential   Class = "credential"    // opens a backend or a provider, or is written in configuration
	ModuleSource Class = "module-source" // in the address of a module
	Secret       Class = "secret"        // a variable or value in a plan; in a state, one that Terraform hides
	Unmarked     Class = "unmarked"      // in an attribute or output of a state that Terraform prints
)

// Leak is one secret in one place.
type Leak struct {
	Class Class
	// Place reads like backend.config.secret_key, var.db_password or
	// aws_db_instance.main.password. In a plan's copy of a file, that file's name
	// and a colon come first. It holds no secret.
	Place string
	Line  int    // from 1; 0 where there is no text to point into
	Kind  string // as in a secret.Hit
	// Value is the secret itself, spelt the same wherever it appears: of a URL or
	// a connection string, only the password, decoded.
	Value string

	// InConfig is set for what somebody wrote in configuration, which tells it
	// from the backend settings that Terraform put into the same plan.
	InConfig bool
}

// Unscanned reports whether l is no secret but a place that could not be
// searched. It has no Value.
func (l Leak) Unscanned() bool { return l.Kind == secret.KindUnscanned }

// collector gathers the leaks of one file.
type collector struct {
	leaks []Leak
	mask  secret.Mask // names and keys can repeat a secret, so places go through it
}

// site is where a value stands.
type site struct {
	class    Class
	file     string // within a plan
	place    string
	inConfig bool

	line  int
	lines map[string]int // of the settings below, as in tfconfig.Block
}

// add keeps those of a value's hits that are fit to be reported.
func (c *collector) add(at site, hits secret.Hits) {
	c.mask.Add(hits)
	for _, hit := range hits {
		if !hit.Certain && hit.Kind != secret.KindUnscanned {
			continue
		}
		place := at.place + spell(hit.Path)
		if at.file != "" && place != "" {
			place = ":" + strings.TrimPrefix(place, ".")
		}
		c.leaks = append(c.leaks, Leak{
			Class: at.class, Place: strings.TrimPrefix(at.file+place, "."), Line: at.lineOf(hit.Path),
			Kind: hit.Kind, Value: Normal(hit.Value), InConfig: at.inConfig,
		})
	}
}

// finish returns the leaks in the order found, each once.
func (c *collector) finish() []Leak {
	type identity struct{ place, value string }
	seen := map[identity]bool{}
	var leaks []Leak
	for _, l := range c.leaks {
		if id := (identity{l.Place, l.Value}); !seen[id] {
			seen[id], l.Place = true, c.mask.Redact(l.Place)
			leaks = append(leaks, l)
		}
	}
	return leaks
}

func (at site) with(class Class, place string) site {
	at.class, at.place = class, place
	return at
}

// lineOf returns the line of the innermost setting on a path.
func (at site) lineOf(path secret.Path) int {
	for ; len(at.lines) > 0 && len(path) > 0; path = path[:len(path)-1] {
		if line, ok := at.lines[strings.Join(path, ".")]; ok {
			return line
		}
	}
	return at.line
}

// spell writes a path as an expression would: .tags.Name, [0], ["a.b"].
func spell(path secret.Path) string {
	var b strings.Builder
	for _, step := range path {
		switch {
		case step != "" && strings.Trim(step, "0123456789") == "":
			b.WriteString("[" + step + "]")
		case step == secret.PrivateStep || step == secret.IdentityStep || step == secret.KeyStep || hclsyntax.ValidIdentifier(step):
			b.WriteString("." + step)
		default:
			b.WriteString("[" + tfstate.Quote(step) + "]")
		}
	}
	return b.String()
}

var escapedBreak = regexp.MustCompile(`(\\+r)?\\+n`)

// Normal spells a secret as Leak.Value does: without the layout that it gets from
// the text around it, such as the indentation, line endings and escapes of a PEM
// block.
func Normal(value string) string {
	if strings.HasPrefix(value, "-----BEGIN ") {
		value = escapedBreak.ReplaceAllString(value, "\n")
	}
	var b strings.Builder
	for line := range strings.Lines(strings.TrimSpace(value)) {
		b.WriteString(strings.TrimSpace(line) + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// under puts hits below a setting.
func under(hits secret.Hits, path ...string) secret.Hits {
	for i := range hits {
		hits[i].Path = append(append(secret.Path{}, path...), hits[i].Path...)
	}
	return hits
}

// named returns the place of something that a person has named, such as var.a.
func named(kind, name string) string { return kind + spell(secret.Path{name}) }
