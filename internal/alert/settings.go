package alert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

// Webhook is somewhere that alerts go.
type Webhook struct {
	Name string

	url         string // Any part of it may be a credential.
	key         []byte // if nil, alerts are not signed
	format      format
	minSeverity audit.Severity
}

// format gives an event the shape in which it is sent.
type format func(Event) any

func asJSON(e Event) any { return e }

// Open reads the settings of webhooks. Its error quotes none of them.
func Open(blocks []config.Webhook) (webhooks []Webhook, err error) {
	for _, b := range blocks {
		url, urlErr := config.Read(b.URL, "", parseURL)
		key, keyErr := config.Read(b.Secret, nil, parseKey)
		format, formatErr := config.Read[format](b.Format, asJSON, parseFormat)
		severity, severityErr := config.Read(b.MinSeverity, audit.Medium, parseSeverity)
		webhooks = append(webhooks, Webhook{Name: b.Name, url: url, key: key, format: format, minSeverity: severity})
		err = errors.Join(err, urlErr, keyErr, formatErr, severityErr)
	}
	return webhooks, err
}

func parseURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("write a URL such as https://example.com/hooks/terraform")
	}
	return text, nil
}

const minKeyLength = 16

// parseKey reads a signing secret: any text, or base64 after "whsec_".
func parseKey(text string) (key []byte, err error) {
	key = []byte(text)
	if encoded, ok := strings.CutPrefix(text, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New("what follows whsec_ must be base64")
		}
	}
	if len(key) < minKeyLength {
		return nil, fmt.Errorf("a signing secret has at least %d bytes; `openssl rand -hex 32` makes a good one", minKeyLength)
	}
	return key, nil
}

func parseFormat(name string) (format, error) {
	switch name {
	case "json":
		return asJSON, nil
	case "slack":
		return forSlack, nil
	default:
		return nil, errors.New(`write "json" or "slack"`)
	}
}

func parseSeverity(text string) (s audit.Severity, err error) {
	err = s.UnmarshalText([]byte(text))
	return s, err
}
