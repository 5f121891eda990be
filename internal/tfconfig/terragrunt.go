package tfconfig

import (
	"bytes"
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var terragruntSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "remote_state"}, {Type: "generate", LabelNames: []string{"name"}}}}

// terragrunt reads the backend and the providers that a Terragrunt file gives to
// its module, as far as they are literal. It follows no include.
func (p *parser) terragrunt(body hcl.Body) *File {
	f := new(File)
	for _, b := range p.content(body, terragruntSchema).Blocks {
		if b.Type == "remote_state" {
			f.Backend = cmp.Or(p.remoteState(b), f.Backend)
		} else if generated := p.generated(b); generated != nil {
			f.Backend, f.Providers = cmp.Or(f.Backend, generated.Backend), append(f.Providers, generated.Providers...)
			f.KeyProviders = append(f.KeyProviders, generated.KeyProviders...)
		}
	}
	return f
}

// remoteState returns nil unless it can tell which settings there are.
func (p *parser) remoteState(b *hcl.Block) *Block {
	backend, config := p.argument(b.Body, "backend"), p.argument(b.Body, "config")
	if backend == nil || config == nil {
		return nil
	}
	s := settings{p, map[string]int{}}
	name, named := p.scalar(backend).(string)
	values, spelt := s.value("", config).(map[string]any)
	if !named || !spelt {
		return nil
	}
	return new(s.finish(name, b.DefRange.Start.Line, values))
}

// generated returns nil for contents that are no configuration until Terragrunt
// has filled them in, or at all.
func (p *parser) generated(b *hcl.Block) *File {
	contents, ok := p.argument(b.Body, "contents").(*hclsyntax.TemplateExpr)
	if !ok {
		return nil
	}
	text, _ := template(contents)
	inner := parser{text: []byte(text), firstLine: contents.Range().Start.Line}
	if bytes.HasPrefix(contents.Range().SliceBytes(p.text), []byte("<<")) {
		inner.firstLine++
	}
	file, _ := inner.result(inner.file(inner.parse()))
	return file
}
