package snapshot

import "strings"

// Origin names an archive, as host/id. On what was pulled it is only a claim:
// whoever can write to a mirror can give any.
type Origin string

// Host returns the machine on which the archive was created.
func (o Origin) Host() string {
	host, _, _ := strings.Cut(string(o), "/")
	return host
}

// Origin returns the archive's own name.
func (a *Archive) Origin() Origin { return a.origin }
