package diff

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// Summary counts the changes in a sentence.
func (r *Report) Summary() string {
	c := r.Counts
	if c == (Counts{}) && len(r.Outputs) == 0 {
		return "No changes to resources or outputs."
	}
	text := fmt.Sprintf("%d added, %d changed, %d replaced, %d removed, %d moved", c.Added, c.Changed, c.Replaced, c.Removed, c.Moved)
	if n := len(r.Outputs); n > 0 {
		text += "; " + english.Plural(n, "output", "") + " changed"
	}
	return text + "."
}

// Notes returns a line for each change to the state as a whole.
func (r *Report) Notes() (notes []string) {
	for _, field := range [][3]string{
		{"lineage", r.before.Lineage, r.after.Lineage},
		{"terraform_version", r.before.Tool, r.after.Tool},
		{"state format", string(r.before.Format), string(r.after.Format)},
	} {
		if field[1] != field[2] && r.before.Format.Whole() && r.after.Format.Whole() {
			notes = append(notes, fmt.Sprintf("%s %s -> %s", field[0], field[1], field[2]))
		}
	}
	for _, c := range r.Providers {
		notes = append(notes, fmt.Sprintf("%s -> %s (%s)", c.Before, c.After, english.Plural(c.Resources, "resource", "")))
	}
	return notes
}
