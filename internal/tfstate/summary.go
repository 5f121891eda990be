package tfstate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// Format is the kind of content found where a state was expected.
type Format string

// The formats. V1 to V3 were written by Terraform 0.11 and earlier.
const (
	V1           Format = "v1"
	V2           Format = "v2"
	V3           Format = "v3"
	V4           Format = "v4"
	Encrypted    Format = "encrypted" // OpenTofu's envelope
	Empty        Format = "empty"     // zero bytes, which Terraform takes for no state
	Corrupt      Format = "corrupt"
	Unknown      Format = "unknown"       // valid JSON that is no state we know
	BackendCache Format = "backend-cache" // .terraform/terraform.tfstate
)

// Clear reports whether f is a state that can be read without a key.
func (f Format) Clear() bool { return f == V4 || f.legacy() }

// Whole reports whether f is a state that Terraform or OpenTofu could use.
func (f Format) Whole() bool { return f.Clear() || f == Encrypted }

func (f Format) legacy() bool { return f == V1 || f == V2 || f == V3 }

// Summary holds a document's headline facts. None of them is secret.
type Summary struct {
	Format  Format
	Defect  string // why the format is Corrupt or Unknown
	Serial  int64
	Lineage string
	Tool    string // the terraform_version that wrote it

	Instances int // all instance objects, data sources included
	Managed   int // those of managed resources
}

// IsState reports whether the content alone shows the file to be a state,
// whatever it is called.
func (s Summary) IsState() bool {
	return s.Format != BackendCache && (s.Lineage != "" || s.Format.Clear() && (s.Tool != "" || s.Instances > 0))
}

// maxLabel bounds the file's own strings that are copied into a Summary.
const maxLabel = 128

func (d *Document) summarise() Summary {
	if d.size() == 0 {
		return Summary{Format: Empty}
	}
	if !d.opaque() {
		return d.summariseSplit()
	}
	text := UTF8(d.Bytes())
	left := budgetFor(int64(len(text)))
	if pieces, ok := split(text, Assemble(nil), &left); ok {
		return Assemble(pieces).Summary()
	}
	if defect := syntaxDefect(text); defect != "" {
		return Summary{Format: Corrupt, Defect: defect}
	}
	s := summariseFields(gjson.ParseBytes(text).Get)
	if s.Format.Clear() {
		s.Format, s.Defect = Corrupt, "its resources are not a list of objects with instances"
		if left < 0 {
			s.Defect = overBudget
		}
	}
	return s
}

func (d *Document) summariseSplit() Summary {
	fields := d.fields()
	s := summariseFields(func(name string) gjson.Result { return fields[name] })
	if !s.Format.Clear() {
		return s
	}
	if s.Format.legacy() && !new(budgetFor(d.size())).coversModules(fields["modules"]) {
		s.Format, s.Defect = Corrupt, overBudget
		return s
	}
	for r := range d.clearState(s).Resources() {
		s.Instances += len(r.Instances)
		if !r.Header().Data {
			s.Managed += len(r.Instances)
		}
	}
	// The cache calls itself version 3, and some tools give it a lineage and a
	// serial. A real empty state has both a lineage and a tool version.
	if s.Format == V3 && s.Instances == 0 && (s.Lineage == "" || s.Tool == "") {
		return Summary{Format: BackendCache}
	}
	return s
}

func summariseFields(field func(name string) gjson.Result) Summary {
	s := Summary{Lineage: label(field("lineage")), Tool: label(field("terraform_version"))}
	serial, version := field("serial"), field("version")
	var err error
	if serial.Exists() {
		s.Serial, err = strconv.ParseInt(serial.Raw, 10, 64)
	}
	switch format := Format("v" + version.Raw); {
	case serial.Exists() && field("encrypted_data").Exists():
		s.Format = Encrypted
	case format.Clear():
		s.Format = format
	case version.Type == gjson.Number:
		s.Format, s.Defect = Unknown, fmt.Sprintf("state format %.20s is not one that this release reads", version.Raw)
	default:
		s.Format, s.Defect = Unknown, "it is JSON, but has no state format version"
	}
	if err != nil || s.Serial < 0 {
		if s.Serial = 0; s.Format.Whole() {
			s.Format, s.Defect = Corrupt, "its serial is not a whole number"
		}
	}
	return s
}

func label(value gjson.Result) string {
	// A clone, or the summary would keep the whole file alive.
	return strings.Clone(strings.ToValidUTF8(value.Str[:min(len(value.Str), maxLabel)], ""))
}

// syntaxDefect says why text is not usable JSON. It quotes none of the text,
// which may be secret.
func syntaxDefect(text []byte) string {
	if nestsDeeper(text, MaxDepth) {
		return fmt.Sprintf("it nests deeper than the limit of %d levels", MaxDepth)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	_, err := decoder.ReadValue()
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fmt.Sprintf("the JSON breaks off at byte %d", len(text))
	case errors.As(err, &syntax) && bytes.IndexByte(text[:min(len(text), 4)], 0) >= 0:
		return fmt.Sprintf("invalid JSON at byte %d: zero bytes, as in UTF-16 saved without a byte order mark", syntax.ByteOffset)
	case errors.As(err, &syntax):
		return fmt.Sprintf("invalid JSON at byte %d", syntax.ByteOffset)
	case len(bytes.TrimRight(text, jsonSpace)) > int(decoder.InputOffset()):
		return fmt.Sprintf("more text follows the JSON at byte %d", decoder.InputOffset())
	}
	return ""
}

// SniffSize is how much of a file MayBeState needs.
const SniffSize = 512

var stateStart = regexp.MustCompile(`^\s*\{\s*"(version"\s*:\s*\d|` +
	`(terraform_version|serial|lineage|outputs|resources|check_results|modules|meta|encrypted_data|encryption_version)")`)

// MayBeState reports whether a file that starts with head is worth parsing.
func MayBeState(head []byte) bool { return stateStart.Match(UTF8(head)) }
