package config

import (
	"errors"
	"io"
	"os"
	"strings"
	"unicode"

	"filippo.io/age"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"

	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
)

// Mirror is where history is pushed, and who can read it there.
type Mirror struct {
	URL        string   // a directory or s3://bucket[/prefix]; empty for no mirror
	Recipients []string // age public keys
	S3         s3.Options
}

type mirrorSyntax struct {
	URL        *hcl.Attribute `hcl:"url"`
	Recipients *hcl.Attribute `hcl:"recipients"`
	Range      hcl.Range      `hcl:",def_range"`
	Endpoint   *hcl.Attribute `hcl:"endpoint"`
	Region     string         `hcl:"region,optional"`
	Profile    string         `hcl:"profile,optional"`
	RoleARN    string         `hcl:"role_arn,optional"`
	ExternalID string         `hcl:"external_id,optional"`
}

func (p *parser) mirror(s *mirrorSyntax) (m Mirror) {
	if s == nil {
		return m
	}
	if s.URL == nil {
		p.fail(s.Range, "mirror", errors.New(`add url = "s3://bucket/prefix", or a directory`))
	}
	if m.URL = setting(p, s.URL, ParseMirrorURL); !strings.HasPrefix(m.URL, s3.Scheme) {
		m.URL = p.path(m.URL)
	}
	if s.Recipients != nil {
		p.diags = p.diags.Extend(gohcl.DecodeExpression(s.Recipients.Expr, nil, &m.Recipients))
		if _, err := ParseRecipients(m.Recipients); err != nil {
			p.fail(s.Recipients.Range, "recipients", err)
		}
	}
	m.S3 = s3.Options{Endpoint: setting(p, s.Endpoint, parseEndpoint), Region: s.Region, Profile: s.Profile, RoleARN: s.RoleARN, ExternalID: s.ExternalID}
	return m
}

func (m *Mirror) readEnvironment() {
	if url := strings.TrimSpace(os.Getenv("TFBLACKBOX_MIRROR")); url != "" {
		*m = m.At(url)
	}
	separator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	if recipients := strings.FieldsFunc(os.Getenv("TFBLACKBOX_MIRROR_RECIPIENTS"), separator); len(recipients) > 0 {
		m.Recipients = recipients
	}
}

// At returns the mirror at a URL. It has m's way into S3 only if it is in m's bucket.
func (m Mirror) At(url string) Mirror {
	configured, _ := s3.Split(m.URL)
	if bucket, _ := s3.Split(url); bucket != configured {
		m.S3 = s3.Options{}
	}
	m.URL = url
	return m
}

// ParseMirrorURL returns a directory, or an S3 name without a trailing slash.
func ParseMirrorURL(url string) (string, error) {
	if strings.HasPrefix(url, s3.Scheme) {
		if bucket, _ := s3.Split(url); bucket != "" {
			return strings.TrimRight(url, "/"), nil
		}
	}
	if url = strings.TrimPrefix(url, "file://"); url == "" || strings.Contains(url, "://") {
		return "", errors.New("a mirror is a directory or s3://bucket[/prefix]")
	}
	return url, nil
}

// ParseRecipients reads age public keys. Its errors quote none, as a private key
// may stand in the place of one.
func ParseRecipients(keys []string) ([]age.Recipient, error) {
	var recipients []age.Recipient
	for _, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key))) //nolint:staticcheck // Teams bring the X25519 keys that they have.
		switch {
		case strings.Contains(strings.ToUpper(key), "AGE-SECRET-KEY-"):
			return nil, errors.New("that is an identity, which must stay off the runners; give its public recipient, age1…")
		case err != nil:
			return nil, errors.New("a recipient is an age public key, age1…; `tfblackbox mirror keygen -o FILE` makes one")
		}
		recipients = append(recipients, parsed...)
	}
	if _, err := age.Encrypt(io.Discard, recipients...); err != nil && len(recipients) > 0 {
		return nil, errors.New("age cannot encrypt to post-quantum recipients (age1pq1…) and others at once; give only one kind")
	}
	return recipients, nil
}
