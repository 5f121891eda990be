package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Webhook is a webhook block. Only the daemon reads its settings: others may not
// be allowed to, and a mistake in one must not stand in the way of a restore.
type Webhook struct {
	Name                             string
	URL, Secret, Format, MinSeverity Deferred
}

// Deferred is a setting that is checked when it is used.
type Deferred struct {
	name   string // empty if it was left out
	at     hcl.Range
	text   string
	isPath bool
}

// Given reports whether the file has the setting.
func (d Deferred) Given() bool { return d.name != "" }

// Read converts the setting, or else returns fallback. An error has its file and
// line, and not even a path, which by mistake may be the secret itself.
func Read[T any](d Deferred, fallback T, convert func(string) (T, error)) (T, error) {
	if !d.Given() {
		return fallback, nil
	}
	if d.isPath {
		text, err := os.ReadFile(d.text) //nolint:gosec // The configuration names it.
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			return fallback, mistake(d.at, d.name, fmt.Errorf("%w; name a file that can be read", failed.Err))
		}
		d.text = strings.TrimSpace(string(tfstate.UTF8(text)))
	}
	value, err := convert(d.text)
	if err != nil {
		return fallback, mistake(d.at, d.name, err)
	}
	return value, nil
}

type webhookSyntax struct {
	Name        string         `hcl:"name,label"`
	Range       hcl.Range      `hcl:",def_range"`
	URL         *hcl.Attribute `hcl:"url"`
	URLFile     *hcl.Attribute `hcl:"url_file"`
	Secret      *hcl.Attribute `hcl:"secret"`
	SecretFile  *hcl.Attribute `hcl:"secret_file"`
	Format      *hcl.Attribute `hcl:"format"`
	MinSeverity *hcl.Attribute `hcl:"min_severity"`
}

// A name goes into logs and metrics, so it must not be able to hold a URL.
var webhookName = regexp.MustCompile(`^[\w-]+$`)

func (p *parser) webhooks(blocks []webhookSyntax) (webhooks []Webhook) {
	taken := map[string]bool{}
	for _, s := range blocks {
		w := Webhook{
			Name: s.Name, URL: p.secret(s.URL, s.URLFile), Secret: p.secret(s.Secret, s.SecretFile),
			Format: p.deferred(s.Format), MinSeverity: p.deferred(s.MinSeverity),
		}
		if !webhookName.MatchString(w.Name) || len(w.Name) > 64 || taken[w.Name] {
			p.fail(s.Range, "webhook", errors.New(`give it a name of its own, of letters, digits, - and _, such as "on-call"`))
		}
		if !w.URL.Given() {
			p.fail(s.Range, "webhook", errors.New("add url, or url_file for a file that holds it"))
		}
		if !w.Secret.Given() && w.Format.text != "slack" {
			p.fail(s.Range, "webhook", errors.New(`add secret or secret_file to sign its alerts with, or else format = "slack"`))
		}
		taken[w.Name], webhooks = true, append(webhooks, w)
	}
	return webhooks
}

func (p *parser) deferred(attribute *hcl.Attribute) Deferred {
	if attribute == nil {
		return Deferred{}
	}
	return Deferred{name: attribute.Name, at: attribute.Range, text: setting(p, attribute, func(text string) (string, error) { return text, nil })}
}

// secret is a setting that is given either in place or in a file.
func (p *parser) secret(inPlace, inFile *hcl.Attribute) Deferred {
	if inFile == nil {
		return p.deferred(inPlace)
	}
	if inPlace != nil {
		p.fail(inFile.Range, inFile.Name, fmt.Errorf("remove either it or %s", inPlace.Name))
	}
	d := p.deferred(inFile)
	d.text, d.isPath = p.path(d.text), true
	return d
}
