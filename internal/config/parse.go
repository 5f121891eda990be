package config

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Settings that need checking are attributes here, so that an error can point
// at their line.
type fileSyntax struct {
	Archive        string           `hcl:"archive,optional"`
	KeyFile        string           `hcl:"key_file,optional"`
	PassphraseFile string           `hcl:"passphrase_file,optional"`
	MaxStateSize   *hcl.Attribute   `hcl:"max_state_size"`
	MinFreeSpace   *hcl.Attribute   `hcl:"min_free_space"`
	StaleLock      *hcl.Attribute   `hcl:"stale_lock_after"`
	Sources        []sourceSyntax   `hcl:"source,block"`
	Ignores        []ignoreSyntax   `hcl:"ignore,block"`
	Webhooks       []webhookSyntax  `hcl:"webhook,block"`
	Health         *healthSyntax    `hcl:"health,block"`
	Mirror         *mirrorSyntax    `hcl:"mirror,block"`
	Retention      *retentionSyntax `hcl:"retention,block"`
}

type sourceSyntax struct {
	Name         string         `hcl:"name,label"`
	Range        hcl.Range      `hcl:",def_range"`
	PollInterval *hcl.Attribute `hcl:"poll_interval"`
	Rest         hcl.Body       `hcl:",remain"`
}

type localSyntax struct {
	Exclude []string `hcl:"exclude,optional"`
}

type s3Syntax struct {
	SweepInterval   *hcl.Attribute `hcl:"sweep_interval"`
	Endpoint        *hcl.Attribute `hcl:"endpoint"`
	Region          string         `hcl:"region,optional"`
	Profile         string         `hcl:"profile,optional"`
	RoleARN         string         `hcl:"role_arn,optional"`
	ExternalID      string         `hcl:"external_id,optional"`
	WorkspacePrefix string         `hcl:"workspace_key_prefix,optional"`

	UseLockfile   bool           `hcl:"use_lockfile,optional"`
	Table         string         `hcl:"dynamodb_table,optional"`
	TableEndpoint *hcl.Attribute `hcl:"dynamodb_endpoint"`
	Encrypt       bool           `hcl:"encrypt,optional"`
	KMSKeyID      string         `hcl:"kms_key_id,optional"`
	ACL           string         `hcl:"acl,optional"`
}

// parser gathers every mistake in a file, so that one attempt shows them all.
type parser struct {
	dir   string
	diags hcl.Diagnostics
}

func parse(path string, text []byte) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if text = tfstate.UTF8(text); bytes.IndexByte(text, 0) >= 0 {
		start := hcl.Range{Filename: path, Start: hcl.InitialPos, End: hcl.InitialPos}
		return nil, mistake(start, "encoding", errors.New("it is binary, or UTF-16 with no byte order mark; save it as UTF-8"))
	}
	file, diags := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, errors.Join(diags.Errs()...)
	}
	p := &parser{dir: dir}
	var f fileSyntax
	p.decode(file.Body, &f)
	c := &Config{
		Path: filepath.Join(dir, filepath.Base(path)), Archive: p.path(f.Archive), KeyFile: p.path(f.KeyFile), PassphraseFile: p.path(f.PassphraseFile),
		MaxStateSize: int64(setting(p, f.MaxStateSize, parseSize)), //nolint:gosec // parseSize bounds it.
		MinFreeSpace: setting(p, f.MinFreeSpace, parseSize),
		StaleLock:    setting(p, f.StaleLock, parseInterval),
	}
	c.Mirror, c.Retention = p.mirror(f.Mirror), p.retention(f.Retention)
	c.Ignores = p.ignores(f.Ignores)
	c.Webhooks, c.Listen = p.webhooks(f.Webhooks), p.health(f.Health)
	for _, s := range f.Sources {
		c.Sources = append(c.Sources, p.source(s))
	}
	return c, errors.Join(p.diags.Errs()...)
}

func (p *parser) source(s sourceSyntax) Source {
	source := Source{Name: s.Name, PollInterval: setting(p, s.PollInterval, parseInterval)}
	if bucket, _ := s3.Split(s.Name); s.Name == "" || strings.Contains(s.Name, "://") && (!source.IsS3() || bucket == "") {
		p.fail(s.Range, "source", errors.New("a source is a path or s3://bucket[/prefix]"))
	}
	if source.IsS3() {
		var rest s3Syntax
		p.decode(s.Rest, &rest)
		source.SweepInterval = setting(p, rest.SweepInterval, parseInterval)
		source.S3 = s3.Options{
			Endpoint: setting(p, rest.Endpoint, parseEndpoint), Region: rest.Region, Profile: rest.Profile,
			RoleARN: rest.RoleARN, ExternalID: rest.ExternalID, WorkspacePrefix: rest.WorkspacePrefix,
			Locking: s3.Locking{Lockfile: rest.UseLockfile, Table: rest.Table, Endpoint: setting(p, rest.TableEndpoint, parseEndpoint)},
			Storage: s3.Storage{Encrypt: rest.Encrypt, KMSKeyID: rest.KMSKeyID, ACL: rest.ACL},
		}
		return source
	}
	var rest localSyntax
	p.decode(s.Rest, &rest)
	for _, pattern := range rest.Exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			p.fail(s.Range, "exclude", fmt.Errorf("%q is not a pattern such as \"vendor\" or \"test/*\"", pattern))
		}
	}
	source.Name, source.Exclude = p.path(s.Name), rest.Exclude
	return source
}

func (p *parser) decode(body hcl.Body, into any) {
	p.diags = p.diags.Extend(gohcl.DecodeBody(body, nil, into))
}

func (p *parser) fail(at hcl.Range, name string, err error) {
	p.diags = p.diags.Append(mistake(at, name, err))
}

func mistake(at hcl.Range, name string, err error) *hcl.Diagnostic {
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Invalid " + name, Detail: err.Error(), Subject: &at}
}

// path makes absolute a path that is relative to the file's directory, or to ~.
func (p *parser) path(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", "~/") {
		return filepath.Join(home, path[1:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// setting converts an optional attribute from its text.
func setting[T any](p *parser, attribute *hcl.Attribute, convert func(string) (T, error)) (value T) {
	if attribute == nil {
		return value
	}
	var text string
	if diags := gohcl.DecodeExpression(attribute.Expr, nil, &text); diags.HasErrors() {
		p.diags = p.diags.Extend(diags)
		return value
	}
	value, err := convert(text)
	if err != nil {
		p.fail(attribute.Range, attribute.Name, err)
	}
	return value
}

func parseSize(text string) (uint64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64/2 {
		return 0, errors.New(`write a size such as "500MB" or "2GiB"`)
	}
	return size, nil
}

func parseInterval(text string) (time.Duration, error) {
	interval, err := time.ParseDuration(text)
	if err != nil || interval <= 0 {
		return 0, errors.New(`write a duration such as "30s" or "6h"`)
	}
	return interval, nil
}

func parseEndpoint(text string) (string, error) {
	_, err := s3.ParseEndpoint(text)
	return text, err
}
