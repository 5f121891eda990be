package leak

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/gcfg"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// InModules returns the credentials in the addresses of installed modules, given
// .terraform/modules/modules.json or a plan's copy of it.
func InModules(modulesJSON []byte) ([]Leak, error) {
	var c collector
	err := c.modules(site{}, modulesJSON)
	return c.finish(), err
}

// The decoder's own errors may quote the text.
var errNotManifest = errors.New("it is not a list of modules as `terraform init` writes it")

func (c *collector) modules(at site, text []byte) error {
	var manifest struct {
		Modules []struct{ Key, Source string }
	}
	var into any = &manifest
	if text = tfstate.UTF8(text); jsontext.Value(text).Kind() == '[' { // a plan has the bare list
		into = &manifest.Modules
	}
	if json.Unmarshal(text, into) != nil {
		return errNotManifest
	}
	for _, module := range manifest.Modules {
		var path secret.Path
		for name := range strings.SplitSeq(module.Key, ".") {
			path = append(path, "module", name)
		}
		c.add(at.with(ModuleSource, spell(path)), under(inURL(module.Source), "source"))
	}
	return nil
}

const maxGitConfig = 4 << 20

// InGitConfig returns the credentials in the .git/config of an installed module:
// in the URL of a remote or a submodule, in a rule that rewrites URLs, or in a
// header.
func InGitConfig(text []byte) ([]Leak, error) {
	if len(text) > maxGitConfig {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxGitConfig>>20)
	}
	var c collector
	text = tfstate.UTF8(text)
	entries := entryLines(text)
	err := gcfg.ReadWithCallback(bytes.NewReader(text), func(section, subsection, key, value string, _ bool) error {
		at := site{class: ModuleSource, place: strings.ToLower(section)}
		if len(entries) > 0 {
			at.line, entries = entries[0], entries[1:]
		}
		if key == "" {
			c.add(at, inURL(subsection))
			return nil
		}
		if subsection != "" && !strings.ContainsAny(subsection, ":@") {
			at.place = named(at.place, subsection)
		}
		c.add(at, under(inURL(value), strings.ToLower(key)))
		return nil
	})
	if err != nil { // which may quote the text
		return c.finish(), errors.New("it does not parse as git's configuration; `git config --list --file` says where")
	}
	return c.finish(), nil
}

// entryLines returns the line of each heading and setting in git's
// configuration, which the parser does not tell.
func entryLines(text []byte) (lines []int) {
	n, continued := 0, false
	for line := range bytes.Lines(text) {
		n, line = n+1, bytes.TrimSpace(line)
		isEntry := !continued && len(line) > 0 && line[0] != '#' && line[0] != ';'
		if isEntry {
			lines = append(lines, n)
		}
		continued = (isEntry || continued) && bytes.HasSuffix(line, []byte(`\`))
	}
	return lines
}
