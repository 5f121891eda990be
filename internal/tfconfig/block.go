package tfconfig

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"
)

// Block is what a block spells out. Nothing in it is evaluated.
type Block struct {
	Type string
	// Settings is an object of the literal values, and may hold credentials. A
	// nested block is an object too, or a list of them if it is repeated. Other
	// expressions are left out of an object, and are null in a list.
	Settings gjson.Result
	Line     int
	// Lines has the line of each setting, literal or not, by a path such as
	// "assume_role.role_arn".
	Lines map[string]int
}

// computed stands for an expression that is not a literal.
type computed struct{}

// maxPath bounds the paths in Lines, each of which repeats those above it.
const maxPath = 256

// settings collects the values of one Block.
type settings struct {
	*parser

	lines map[string]int
}

func (p *parser) block(name string, line int, body hcl.Body) Block {
	s := settings{p, map[string]int{}}
	return s.finish(name, line, s.body("", body))
}

func (s settings) finish(name string, line int, values map[string]any) Block {
	text, _ := json.Marshal(values, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // All of these types encode.
	return Block{Type: name, Settings: gjson.ParseBytes(text), Line: line, Lines: s.lines}
}

// note records where a setting is, and returns the prefix for those within it.
func (s settings) note(prefix, name string, at hcl.Range) string {
	if len(prefix)+len(name) > maxPath {
		return strings.Repeat(".", maxPath+1)
	}
	s.lines[prefix+name] = at.Start.Line
	return prefix + name + "."
}

func (s settings) set(object map[string]any, prefix, name string, at hcl.Range, expr hcl.Expression) {
	value := s.value(s.note(prefix, name, at), expr)
	if _, isComputed := value.(computed); !isComputed {
		object[name] = value
	}
}

func (s settings) body(prefix string, body hcl.Body) map[string]any {
	// In JSON every member counts as an argument. The native syntax complains of
	// nested blocks, but returns the arguments all the same.
	arguments, _ := body.JustAttributes()
	object := make(map[string]any, len(arguments))
	for name, a := range arguments {
		s.set(object, prefix, name, a.NameRange, a.Expr)
	}
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return object
	}
	byType := map[string][]*hclsyntax.Block{}
	for _, b := range native.Blocks {
		byType[b.Type] = append(byType[b.Type], b)
	}
	for name, blocks := range byType {
		within := s.note(prefix, name, blocks[0].TypeRange)
		if len(blocks) == 1 {
			object[name] = s.body(within, blocks[0].Body)
			continue
		}
		list := make([]any, len(blocks))
		for i, b := range blocks {
			list[i] = s.body(s.note(within, strconv.Itoa(i), b.TypeRange), b.Body)
		}
		object[name] = list
	}
	return object
}

func (s settings) value(prefix string, expr hcl.Expression) any {
	if inner, ok := expr.(*hclsyntax.ParenthesesExpr); ok {
		return s.value(prefix, inner.Expression)
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := map[string]any{}
		for _, pair := range pairs {
			if name, ok := s.scalar(pair.Key).(string); ok && name != "//" {
				s.set(object, prefix, name, pair.Key.Range(), pair.Value)
			}
		}
		return object
	}
	if elements, diags := hcl.ExprList(expr); !diags.HasErrors() {
		list := make([]any, len(elements))
		for i, element := range elements {
			value := s.value(s.note(prefix, strconv.Itoa(i), element.Range()), element)
			if _, isComputed := value.(computed); !isComputed {
				list[i] = value
			}
		}
		return list
	}
	return s.scalar(expr)
}

var (
	interpolation = regexp.MustCompile(`(^|[^$])\$\{|(^|[^%])%\{`)
	unescape      = strings.NewReplacer("$${", "${", "%%{", "%{")
)

// scalar returns a literal string, number, bool or null. It evaluates nothing
// else, since a short expression can ask for any amount of work.
func (p *parser) scalar(expr hcl.Expression) any {
	switch expr := expr.(type) {
	case *hclsyntax.ObjectConsKeyExpr:
		if name := hcl.ExprAsKeyword(expr.Wrapped); name != "" && !expr.ForceNonLiteral {
			return name
		}
		return p.scalar(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		if text, literal := template(expr); literal {
			return text
		}
		return computed{}
	case *hclsyntax.LiteralValueExpr, *hclsyntax.UnaryOpExpr:
	case hclsyntax.Expression:
		return computed{}
	}
	// What is left is spelt as JSON spells it, if it is a literal at all.
	source := jsontext.Value(expr.Range().SliceBytes(p.text))
	switch {
	case !source.IsValid(jsontext.AllowInvalidUTF8(true)):
		return computed{}
	case source.Kind() != '"':
		return source
	}
	if text := gjson.ParseBytes(source).Str; !interpolation.MatchString(text) {
		return unescape.Replace(text)
	}
	return computed{}
}

// template returns the text of a string, with one same interpolation in place of
// each part that is not a literal.
func template(expr *hclsyntax.TemplateExpr) (text string, literal bool) {
	var b strings.Builder
	literal = true
	for _, part := range expr.Parts {
		if part, ok := part.(*hclsyntax.LiteralValueExpr); ok && part.Val.Type() == cty.String {
			b.WriteString(part.Val.AsString())
		} else {
			b.WriteString("${computed}")
			literal = false
		}
	}
	return b.String(), literal
}
