// Package secret decides what is secret. It does no I/O.
//
// The In functions find secrets, each as a Hit. A Mask remembers their values
// and recognises them elsewhere. Mark spares a Mask the pieces of a state that
// hold none. When unsure, all of them err towards masking; only a Certain hit
// is fit to be reported.
package secret

import (
	"slices"
	"strings"
)

// Path leads to a value by attribute names, map keys and decimal list indexes.
// It goes on inside a string that holds a JSON object or list. A dynamic
// wrapper adds no step.
type Path []string

// The first step of a hit in a part of an object other than its attributes.
const (
	PrivateStep  = "(private)"
	IdentityStep = "(identity)"
	KeyStep      = "(key)" // in its address: the for_each key of the instance or of a module
)

// The kinds of hit. A token recognised by its shape has its rule's id instead.
const (
	KindPassword     = "password"
	KindToken        = "token"
	KindKey          = "key"
	KindPrivateKey   = "private-key"
	KindSecret       = "secret"
	KindPasswordHash = "password-hash"
	KindDigest       = "digest"    // an unkeyed hash of a value that holds a secret
	KindSensitive    = "sensitive" // nothing is known but that Terraform hides it
	KindUnscanned    = "unscanned" // over a limit, so it cannot be called clean
)

// Hit is one secret in one place.
type Hit struct {
	Path Path
	// Value is a whole leaf or the part of one that is the credential, decoded.
	// It is empty for an object or list that is secret as a whole.
	Value   string
	Kind    string
	Certain bool // sure enough for a finding; otherwise it is only masked
	Marked  bool // Terraform itself would hide it
	Offset  int  // where it starts in the text given to InText, unless that is JSON

	index *hitIndex
}

// ByShape reports whether the value is known by its looks alone, as a vendor's
// token or a private key is, whatever stands around it.
func (h Hit) ByShape() bool {
	switch h.Kind {
	case KindPassword, KindToken, KindKey, KindSecret, KindDigest, KindSensitive, KindUnscanned:
		return false
	case KindPrivateKey:
		return strings.HasPrefix(h.Value, "-----BEGIN ")
	}
	return true
}

// Hits are the secrets of one value.
type Hits []Hit

// Covers reports whether p is at or below the path of a hit. Its cost does not
// grow with the number of hits, unless the caller has joined or cut the list.
func (h Hits) Covers(p Path) bool {
	if len(h) > 0 {
		if index := h[0].index; index != nil && index == h[len(h)-1].index && index.hits == len(h) {
			return index.paths.covers(p)
		}
	}
	return slices.ContainsFunc(h, func(hit Hit) bool { return p.within(hit.Path) })
}

func (p Path) within(outer Path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

// hitIndex is shared by all the hits of one long list.
type hitIndex struct {
	paths pathSet
	hits  int
}

func (h Hits) indexed() Hits {
	const worthIndexing = 16
	if len(h) >= worthIndexing {
		index := &hitIndex{hits: len(h)}
		for i := range h {
			index.paths.add(h[i].Path)
			h[i].index = index
		}
	}
	return h
}

// pathSet is a trie of paths. A nil pathSet is empty.
type pathSet struct {
	ends  bool
	steps map[string]*pathSet
}

func (s *pathSet) add(p Path) {
	for _, step := range p {
		if s.steps == nil {
			s.steps = map[string]*pathSet{}
		}
		if s.steps[step] == nil {
			s.steps[step] = new(pathSet)
		}
		s = s.steps[step]
	}
	s.ends = true
}

func (s *pathSet) below(step string) *pathSet {
	if s == nil {
		return nil
	}
	return s.steps[step]
}

func (s *pathSet) covers(p Path) bool {
	for ; s != nil && !s.ends && len(p) > 0; p = p[1:] {
		s = s.steps[p[0]]
	}
	return s != nil && s.ends
}
