package tfconfig

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// File is what one configuration file declares. Addresses are relative to its
// module, and spelt as tfstate.Address spells them.
type File struct {
	Backend      *Block  // nil if there is none; a cloud block has the type "cloud"
	Providers    []Block // Type is the provider's local name
	ModuleCalls  []Block // Type is the call's name
	Variables    []Block // Type is the variable's name
	Locals       []Block
	Objects      []Block // resources of every mode; Type is the address
	KeyProviders []Block // of OpenTofu's encryption; Type is as in key_provider.pbkdf2.main
	Resources    []Resource
	Moved        []Moved
	Removed      []Removed
}

// Resource is a block that declares a managed resource.
type Resource struct {
	Type, Name string
	Line       int
}

// Moved is a moved block.
type Moved struct {
	From, To string
	Line     int
}

// Removed is a removed block.
type Removed struct {
	From    string
	Destroy *bool // nil unless the block says
	Line    int
}

// IsConfig reports whether Terraform or OpenTofu would load a file of this name.
// Both pass over hidden files.
func IsConfig(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(name, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(filepath.Base(name), ".")
}

// MayDeclareBackend reports whether a file, Terragrunt's included, is worth
// parsing for its Backend.
func MayDeclareBackend(text []byte) bool {
	text = tfstate.UTF8(text)
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return has("backend") && (has("terraform") || has("remote_state")) || has("cloud") && has("terraform")
}

// IsGarbled reports whether a file starts as UTF-16 without a byte order mark
// does. No search finds anything in one, and it does not parse.
func IsGarbled(text []byte) bool {
	const head = 16
	return bytes.IndexByte(text[:min(len(text), head)], 0) >= 0
}

var (
	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "moved"},
		{Type: "removed"},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "locals"},
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
	}}
	terraformSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "backend", LabelNames: []string{"type"}}, {Type: "cloud"}, {Type: "encryption"}}}
	encryptionSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "key_provider", LabelNames: []string{"type", "name"}}}}
	lifecycleSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "lifecycle"}}}
)

func (p *parser) file(body hcl.Body) *File {
	f := new(File)
	for _, b := range p.content(body, fileSchema).Blocks {
		switch line := b.DefRange.Start.Line; b.Type {
		case "terraform":
			p.terraform(f, b.Body)
		case "provider":
			f.Providers = append(f.Providers, p.named(b))
		case "module":
			f.ModuleCalls = append(f.ModuleCalls, p.named(b))
		case "variable":
			f.Variables = append(f.Variables, p.named(b))
		case "locals":
			f.Locals = append(f.Locals, p.named(b))
		case "data", "ephemeral":
			f.Objects = append(f.Objects, p.addressed(b))
		case "resource":
			f.Objects = append(f.Objects, p.addressed(b))
			f.Resources = append(f.Resources, Resource{b.Labels[0], b.Labels[1], line})
		case "moved":
			f.Moved = append(f.Moved, Moved{p.address(b, "from"), p.address(b, "to"), line})
		case "removed":
			f.Removed = append(f.Removed, Removed{p.address(b, "from"), p.destroys(b), line})
		}
	}
	return f
}

func (p *parser) terraform(f *File, body hcl.Body) {
	for _, b := range p.content(body, terraformSchema).Blocks {
		if b.Type != "encryption" {
			f.Backend = new(p.named(b))
			continue
		}
		for _, provider := range p.content(b.Body, encryptionSchema).Blocks {
			f.KeyProviders = append(f.KeyProviders, p.addressed(provider))
		}
	}
}

// addressed reads a block, and calls it as a reference to it would.
func (p *parser) addressed(b *hcl.Block) Block {
	address := strings.TrimPrefix(b.Type+"."+strings.Join(b.Labels, "."), "resource.")
	return p.block(address, b.DefRange.Start.Line, b.Body)
}

// named reads a block, and calls it by its label if it has one.
func (p *parser) named(b *hcl.Block) Block {
	name := b.Type
	if len(b.Labels) > 0 {
		name = b.Labels[0]
	}
	return p.block(name, b.DefRange.Start.Line, b.Body)
}

func (p *parser) destroys(removed *hcl.Block) *bool {
	for _, b := range p.content(removed.Body, lifecycleSchema).Blocks {
		if destroy := p.named(b).Settings.Get("destroy"); destroy.Exists() {
			return new(destroy.Bool())
		}
	}
	return nil
}

// address reads an argument that has to be an address.
func (p *parser) address(b *hcl.Block, name string) string {
	var text string
	switch expr := p.argument(b.Body, name).(type) {
	case nil:
	case hclsyntax.Expression:
		traversal, _ := hcl.AbsTraversalForExpr(expr)
		for _, step := range traversal {
			source := string(step.SourceRange().SliceBytes(p.text))
			if _, isIndex := step.(hcl.TraverseIndex); isIndex && strings.HasPrefix(source, ".") {
				source = "[" + source[1:] + "]" // the old spelling, a.b.0
			}
			text += source
		}
	default:
		text, _ = p.scalar(expr).(string)
	}
	target, err := tfstate.ParseTarget(text)
	if err != nil {
		p.fail(b.DefRange.Start.Line, "the "+b.Type+" block's "+name+" is not an address")
	}
	return string(target)
}
