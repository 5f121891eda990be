package tfplan

import (
	"iter"
	"regexp"
	"strings"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// maxAddress is in bytes. Even a key that is a whole policy stays below it.
const maxAddress = 32 << 10

const (
	namePattern = `[^.\[\s]+`
	keyPattern  = `\[(?:\d+|"(?:[^"\\]|\\.)*")\]`
)

var (
	anyKey         = regexp.MustCompile(keyPattern)
	moduleStep     = regexp.MustCompile(`^module\.` + namePattern + `(?:` + keyPattern + `)?\.`)
	addressPattern = regexp.MustCompile(`^((?:module\.` + namePattern + `(?:` + keyPattern + `)?\.)*)` +
		`(data\.)?((?:ephemeral\.)?` + namePattern + `)\.(` + namePattern + `)(` + keyPattern + `)?$`)
)

// ParseAddress reads the address of an instance, spelt as a plan spells it.
func ParseAddress(text string) (a tfstate.Address, ok bool) {
	m := addressPattern.FindStringSubmatch(text)
	if m == nil || len(text) > maxAddress {
		return a, false
	}
	a.Module, a.Data, a.Type, a.Name, a.Key = strings.TrimSuffix(m[1], "."), m[2] != "", m[3], m[4], tfstate.Key(m[5])
	return a, true
}

// WithoutKeys returns an address as the configuration declares it.
func WithoutKeys(address string) string { return anyKey.ReplaceAllString(address, "") }

// Prefixes yields an address, and then ever shorter starts of it, among which are
// its resource and each module and module instance that it lies in.
func Prefixes(address string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(address); end > 0 && yield(address[:end]); {
			end = strings.LastIndexAny(address[:end], ".[")
		}
	}
}
