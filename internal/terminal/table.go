package terminal

import (
	"fmt"
	"strings"

	"github.com/rivo/uniseg"
)

// Table lines up rows under headings. A column in which every cell is empty is
// left out.
type Table struct {
	headings []string
	rows     [][]Styled
}

// NewTable returns an empty table.
func NewTable(headings ...string) *Table { return &Table{headings: headings} }

// Row adds a row. A cell is a Styled, or anything that prints.
func (t *Table) Row(cells ...any) {
	row := make([]Styled, len(t.headings))
	for i, cell := range cells {
		var ok bool
		if row[i], ok = cell.(Styled); !ok {
			row[i] = Styled{Text: fmt.Sprint(cell)}
		}
	}
	t.rows = append(t.rows, row)
}

// Empty reports whether the table has no rows.
func (t *Table) Empty() bool { return len(t.rows) == 0 }

// Table prints t, unless it is empty.
func (p *Printer) Table(t *Table) {
	if t.Empty() {
		return
	}
	widths := make([]int, len(t.headings))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell.Text))
		}
	}
	headings := make([]Styled, len(t.headings))
	for i, heading := range t.headings {
		if widths[i] > 0 {
			headings[i], widths[i] = Faint.Of(heading), max(widths[i], len(heading))
		}
	}
	for _, row := range append([][]Styled{headings}, t.rows...) {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				fmt.Fprint(&line, p.render(cell), strings.Repeat(" ", widths[i]-width(cell.Text)+2))
			}
		}
		fmt.Fprintln(p.w, strings.TrimRight(line.String(), " "))
	}
}

func width(text string) int { return uniseg.StringWidth(Escape(text)) }
