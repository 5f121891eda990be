package secret

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// InObject returns the secrets of an instance object. Paths are relative to its
// attributes, except those that begin with PrivateStep, IdentityStep or KeyStep.
func InObject(o *tfstate.Object) Hits {
	if o.Piece.Mark() == clean && resourceRules(o.Address.Type) == nil && !hasSecretKey(o.Address.Module) {
		return nil
	}
	s := newScanner(len(o.Attributes.Raw) + len(o.Identity.Raw) + len(o.Private))
	attributes := s.document(o.Attributes.Raw, place{marks: sensitivePaths(o.Sensitive), resource: resourceRules(o.Address.Type)})
	s.digestsAmong(attributes)
	if o.Address.Type == "terraform_data" {
		s.repeat("input", "output")
	}
	s.path = append(s.path, IdentityStep)
	s.document(o.Identity.Raw, place{})
	// The blob is mostly timeouts and a schema version, so only what is found
	// inside it counts.
	s.path[0] = PrivateStep
	s.leaf(o.Private, place{})
	s.path[0] = KeyStep
	s.keys(o.Address.Module)
	s.keys(string(o.Address.Key))
	return s.finish()
}

// keys scans the for_each keys in a part of an address.
func (s *scanner) keys(address string) {
	if i := strings.Index(address, `["`); i >= 0 {
		s.record(s.text(address[i+1:]), false)
	}
}

func hasSecretKey(module string) bool {
	s := newScanner(len(module))
	s.keys(module)
	return len(s.finish()) > 0
}

// InOutput returns the secrets of an output, given as {"value", "sensitive"}.
// Paths are relative to the value.
func InOutput(name string, output gjson.Result) Hits {
	at := place{clue: clueIn(name)}
	if output.Get("sensitive").Bool() {
		at.marks = &pathSet{ends: true}
	}
	return inJSON(output.Get("value"), at)
}

// InValue returns the secrets of any named JSON value, such as a backend
// setting or a plan's variable. Paths are relative to the value.
func InValue(name string, v gjson.Result) Hits { return inJSON(v, place{clue: clueIn(name)}) }

func inJSON(v gjson.Result, at place) Hits {
	s := newScanner(len(v.Raw) + len(v.Str))
	if v.Type == gjson.String {
		s.value(tree{{text: v.Str, size: 1, form: stringForm}}, at)
	} else {
		s.document(v.Raw, at)
	}
	return s.finish()
}

// InText returns the secrets in free text, such as a URL or a configuration
// file. They have no paths.
func InText(text string) Hits {
	s := newScanner(len(text))
	s.record(s.text(text), false)
	return s.finish()
}

// Limits that keep the work linear in the size of the input. Whatever is over
// one becomes a hit of KindUnscanned.
const (
	maxLayers    = 6  // of JSON in a string, base64 and gzip within each other
	maxExpansion = 32 // bytes that gzip may yield per byte of input
	maxInflated  = 16 << 20
	maxMatching  = 8 // bytes that regular expressions may read per byte of input
	maxMatched   = 16 << 20
	minAllowance = 4 << 10
)

// scanner holds the progress of one call of an In function.
type scanner struct {
	hits  Hits
	path  Path
	nodes tree

	literal    bool // what cannot be decoded does not count as a match
	layers     int
	inflatable int // bytes left for gzip to yield
	matchable  int // bytes left for regular expressions to read
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(inputSize int) *scanner {
	s := scanners.Get().(*scanner) //nolint:forcetypeassert // The pool holds nothing else.
	*s = scanner{
		path: s.path[:0], nodes: s.nodes[:0],
		inflatable: min(minAllowance+maxExpansion*inputSize, maxInflated),
		matchable:  min(minAllowance+maxMatching*inputSize, maxMatched),
	}
	return s
}

func (s *scanner) finish() Hits {
	hits := s.hits.indexed()
	s.hits = nil
	scanners.Put(s)
	return hits
}

// maxSteps bounds the memory that paths take. A deeper hit covers its ancestor
// at this depth.
const maxSteps = 32

func (s *scanner) add(hit Hit) {
	if len(s.path) > 0 {
		hit.Path = slices.Clone(s.path[:min(len(s.path), maxSteps)])
	}
	s.hits = append(s.hits, hit)
}

func (s *scanner) record(spans []span, marked bool) {
	for _, found := range spans {
		s.add(Hit{Value: found.value, Kind: found.kind, Certain: found.certain, Marked: marked, Offset: found.start})
	}
}

// sensitivePaths reads an object's sensitive_attributes.
func sensitivePaths(list gjson.Result) *pathSet {
	var marks *pathSet
	for _, steps := range list.ForEach {
		var path Path
		for _, step := range steps.ForEach {
			key := step.Get("value")
			if key.IsObject() {
				key = key.Get("value")
			}
			if key.Type != gjson.String && key.Type != gjson.Number {
				break // an element of a set has no index, so all of the set is marked
			}
			path = append(path, key.String())
		}
		if marks == nil {
			marks = new(pathSet)
		}
		marks.add(path)
	}
	return marks
}

// repeat gives an attribute the hits of another that it copies, unmarked.
func (s *scanner) repeat(from, to string) {
	type identity struct{ path, value string }
	identify := func(h Hit) identity { return identity{strings.Join(h.Path[1:], "\x00"), h.Value} }
	found := map[identity]bool{}
	for _, hit := range s.hits {
		if hit.Path.within(Path{to}) {
			found[identify(hit)] = true
		}
	}
	for _, hit := range s.hits {
		if hit.Path.within(Path{from}) && !found[identify(hit)] {
			hit.Path, hit.Marked = append(Path{to}, hit.Path[1:]...), false
			s.hits = append(s.hits, hit)
		}
	}
}

// digestsAmong finds the attributes that are hashes of one that holds a secret,
// such as a file's id and content_sha256.
func (s *scanner) digestsAmong(attributes tree) {
	if len(s.hits) == 0 || attributes == nil {
		return
	}
	holders := map[string]bool{}
	for _, hit := range s.hits {
		if len(hit.Path) > 0 {
			holders[hit.Path[0]] = true
		}
	}
	var digests digestSet
	for _, attribute := range attributes.children() {
		if a := attribute[0]; a.text != "" && holders[a.key] {
			digests.add(a.text)
		}
	}
	for _, attribute := range attributes.children() {
		if a := attribute[0]; !holders[a.key] && digests.has(a.text) {
			s.hits = append(s.hits, Hit{Path: Path{a.key}, Value: a.text, Kind: KindDigest})
		}
	}
}
