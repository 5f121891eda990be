package tfconfig

import (
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// Source is a file that is parsed when it is first read, and only then: parsing
// is what costs, and one file answers several questions. It is JSON if its name
// says so. Errors give the name and a line, and quote none of the text.
type Source struct {
	Name string
	Text []byte // in UTF-8

	file     func() (*File, error)
	settings func() (*Block, error)
}

// NewSource takes text in any encoding that tfstate.UTF8 does.
func NewSource(name string, text []byte) *Source {
	s := &Source{Name: name, Text: tfstate.UTF8(text)}
	parse := sync.OnceValues(func() (parser, hcl.Body) {
		p := parser{name: name, text: s.Text, firstLine: 1}
		body := p.parse()
		return p, body
	})
	s.file = sync.OnceValues(func() (*File, error) {
		p, body := parse()
		if strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".hcl") {
			return p.result(p.terragrunt(body))
		}
		return p.result(p.file(body))
	})
	s.settings = sync.OnceValues(func() (*Block, error) {
		p, body := parse()
		block := p.block("", 1, body)
		if p.err != nil {
			return nil, p.err
		}
		return &block, nil
	})
	return s
}

// File reads it as configuration. A name that ends in .hcl or .hcl.json is taken
// for Terragrunt's.
func (s *Source) File() (*File, error) { return s.file() }

// Settings reads it as a file for -backend-config or -var-file. The Block has no Type.
func (s *Source) Settings() (*Block, error) { return s.settings() }
