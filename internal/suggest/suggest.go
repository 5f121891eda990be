// Package suggest words the candidates that follow an error about a name.
package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

const (
	maxListed  = 20
	maxNearest = 3
)

// List returns the candidates on indented lines of their own.
func List[T fmt.Stringer](candidates []T) string {
	var b strings.Builder
	for _, c := range candidates[:min(len(candidates), maxListed)] {
		b.WriteString("\n  " + strings.ReplaceAll(c.String(), "\n", `\n`))
	}
	if more := len(candidates) - maxListed; more > 0 {
		fmt.Fprintf(&b, "\n  and %d more", more)
	}
	return b.String()
}

// Closest introduces the first few of candidates that are in order of likeness.
func Closest[T fmt.Stringer](candidates []T) string {
	if len(candidates) == 0 {
		return ""
	}
	return "; the nearest:" + List(candidates[:min(len(candidates), maxNearest)])
}

// Nearest introduces the candidates that most resemble what was typed.
func Nearest[T fmt.Stringer](typed string, candidates []T) string {
	type scored struct {
		candidate T
		likeness  float64
	}
	ranking := make([]scored, len(candidates))
	for i, c := range candidates {
		ranking[i] = scored{c, likeness(typed, c.String())}
	}
	slices.SortStableFunc(ranking, func(a, b scored) int { return cmp.Compare(b.likeness, a.likeness) })
	nearest := make([]T, min(len(ranking), maxNearest))
	for i := range nearest {
		nearest[i] = ranking[i].candidate
	}
	return Closest(nearest)
}

// likeness compares with each part of a name too, since people type only a part.
func likeness(typed, name string) float64 {
	best := levenshtein.Similarity(typed, name, nil)
	for part := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '/' || r == '.' }) {
		best = max(best, levenshtein.Similarity(typed, part, nil))
	}
	return best
}
