package leak

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
)

// InConfig returns the credentials that a file spells out: in its blocks'
// literal settings and, if their shape gives them away, anywhere else. The name
// tells Terraform's configuration from Terragrunt's and from a file for
// -backend-config.
//
// A file is parsed only if it may hold something. If that fails, InConfig
// returns the error together with what it found by shape.
func InConfig(source *tfconfig.Source) ([]Leak, error) {
	var c collector
	err := c.config(site{class: Credential, inConfig: true}, source)
	return c.finish(), err
}

// InVariables returns the secrets in a file for -var-file.
func InVariables(source *tfconfig.Source) ([]Leak, error) {
	var c collector
	b, err := source.Settings()
	if err == nil {
		c.add(site{class: Credential, place: "var", inConfig: true}.in(b), literalHits(b.Settings))
	}
	return c.finish(), err
}

func (c *collector) config(at site, source *tfconfig.Source) (err error) {
	name, text := source.Name, source.Text
	before, hits := len(c.leaks), secret.InText(string(text))
	switch extension := filepath.Ext(strings.TrimSuffix(name, ".json")); {
	case extension != ".tf" && extension != ".tofu":
		err = c.settings(at, source)
	case len(hits) > 0 || mayDeclareSecret(text) || tfconfig.IsGarbled(text):
		err = c.blocks(at, source)
	}
	c.strays(at, name, text, hits, c.leaks[before:])
	return err
}

var (
	providerStart = regexp.MustCompile(`provider(\s*"|\s+[\w-]+\s*\{)`)
	variableStart = regexp.MustCompile(`variable\s*"?([\w-]*)`)
)

// mayDeclareSecret reports whether parsing could find what secret.InText has
// not: a weak credential, one in a heredoc, or one whose name is a block's label.
func mayDeclareSecret(text []byte) bool {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if tfconfig.MayDeclareBackend(text) || providerStart.Match(text) || has("module") && (has("<<") || has("sshkey=") || has("ignature=")) {
		return true
	}
	return has("variable") && has("default") && (has("sensitive") || has(`"variable"`) ||
		slices.ContainsFunc(variableStart.FindAllSubmatch(text, -1), func(m [][]byte) bool { return secret.Telling(string(m[1])) }))
}

func (c *collector) blocks(at site, source *tfconfig.Source) error {
	file, err := source.File()
	if err != nil {
		return err
	}
	if b := file.Backend; b != nil {
		c.backendBlock(at, b)
	}
	for _, b := range file.Providers {
		c.provider(at.in(&b), b.Type, b.Settings.Get("alias").Str, b.Settings)
	}
	for _, b := range file.ModuleCalls {
		c.moduleCall(at.in(&b), named("module", b.Type), b.Settings)
	}
	for _, b := range file.Variables {
		at.line = b.Lines["default"]
		c.add(at.with(Credential, named("var", b.Type)), variableHits(b.Type, b.Settings.Get("default"), b.Settings.Get("sensitive").Bool()))
	}
	for _, b := range file.Locals {
		c.add(at.in(&b).with(Credential, "local"), literalHits(b.Settings))
	}
	for _, b := range slices.Concat(file.Objects, file.KeyProviders) {
		c.add(at.in(&b).with(Credential, b.Type), objectHits(b))
	}
	return nil
}

// literalHits leaves out what examples write for a token or a key. Only a
// password, which a person chooses, could really read like that.
func literalHits(settings gjson.Result) secret.Hits {
	return slices.DeleteFunc(secret.InValue("", settings), func(hit secret.Hit) bool {
		return hit.Kind != secret.KindPassword && secret.Describes(hit.Value)
	})
}

func objectHits(b tfconfig.Block) secret.Hits {
	if !strings.HasPrefix(b.Type, "data.terraform_remote_state.") {
		return literalHits(b.Settings)
	}
	return under(spelt(backendHits(tfconfig.Backend{Type: b.Settings.Get("backend").Str, Settings: b.Settings.Get("config")})), "config")
}

func (at site) in(b *tfconfig.Block) site {
	at.line, at.lines = b.Line, b.Lines
	return at
}

func (c *collector) backendBlock(at site, b *tfconfig.Block) {
	c.add(at.in(b).with(Credential, backendPlace), spelt(backendHits(tfconfig.Backend{Type: b.Type, Settings: b.Settings})))
}

func (c *collector) provider(at site, name, alias string, settings gjson.Result) {
	place := named("provider", name)
	if alias != "" {
		place = named(place, alias)
	}
	c.add(at.with(Credential, place), secret.InValue("", settings))
}

func (c *collector) moduleCall(at site, place string, settings gjson.Result) {
	c.moduleSource(at, place, settings.Get("source").Str)
	c.add(at.with(Credential, place), slices.DeleteFunc(secret.InValue("", settings), func(hit secret.Hit) bool {
		return slices.Equal(hit.Path, secret.Path{"source"})
	}))
}

func (c *collector) moduleSource(at site, place, source string) {
	c.add(at.with(ModuleSource, place), under(spelt(inURL(source)), "source"))
}

// variableHits takes a sensitive variable as it would a sensitive output.
func variableHits(name string, value gjson.Result, sensitive bool) secret.Hits {
	if sensitive && value.Exists() {
		return secret.InOutput(name, gjson.Parse(`{"sensitive":true,"value":`+value.Raw+`}`))
	}
	return secret.InValue(name, value)
}

// spelt leaves out what only stands in for a credential.
func spelt(hits secret.Hits) secret.Hits {
	return slices.DeleteFunc(hits, func(hit secret.Hit) bool { return hit.Certain && secret.StandsIn(hit.Value) })
}

// terragruntBlocks tell Terragrunt's files from a backend.hcl.
var terragruntBlocks = []string{"remote_state", "generate", "include", "terraform", "inputs", "locals", "dependency"}

// settings reads Terragrunt's files and those for -backend-config, which are
// few and short.
func (c *collector) settings(at site, source *tfconfig.Source) error {
	b, err := source.Settings()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(terragruntBlocks, func(block string) bool { return b.Lines[block] > 0 }) {
		c.backendBlock(at, b)
		return nil
	}
	c.add(at.in(b).with(ModuleSource, ""), under(spelt(inURL(b.Settings.Get("terraform.source").Str)), "terraform", "source"))
	for _, block := range []string{"inputs", "locals"} {
		c.add(at.in(b), under(secret.InValue("", b.Settings.Get(block)), block))
	}
	return c.blocks(at, source)
}

// strays adds the tokens and keys that stand outside the settings that were
// read, as in an expression or a comment. Their place is the file.
func (c *collector) strays(at site, name string, text []byte, hits secret.Hits, placed []Leak) {
	known := map[string]bool{}
	for _, l := range placed {
		known[l.Value] = true
	}
	if at.file == "" {
		at.file = filepath.Base(name)
	}
	lines := lineCounter{text: text}
	for i, hit := range hits {
		if hit.Kind == secret.KindUnscanned || hit.ByShape() && !known[Normal(hit.Value)] {
			if !strings.HasSuffix(name, ".json") {
				at.line = lines.at(hit.Offset)
			}
			c.add(at, hits[i:i+1])
		}
	}
}

// lineCounter finds the lines of places in a text, taken in order.
type lineCounter struct {
	text           []byte
	offset, breaks int
}

func (l *lineCounter) at(offset int) int {
	if offset > l.offset {
		l.breaks += bytes.Count(l.text[l.offset:offset], []byte("\n"))
		l.offset = offset
	}
	return l.breaks + 1
}
