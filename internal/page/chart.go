package page

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// The picture's measures, in the units of its view box, which parts.html repeats.
const (
	left, right = 52, 940
	top, bottom = 46, 166

	markWidth = 22
	dotWidth  = 7
	tickWidth = 290
)

// Chart is a picture of how many instances a state has had.
type Chart struct {
	Summary    string // for those who cannot see it
	Line, Area string // SVG paths
	Dots       []Point
	Marks      []Point
	Dates      []Tick
	Levels     []Tick
	Legend     []MarkKind
}

// Point is a run in a Chart.
type Point struct {
	X, Y  int
	Kind  MarkKind
	Title string
	ID    snapshot.ID
}

// Tick is a label on an axis.
type Tick struct {
	At            int
	Label, Anchor string
}

// MarkKind is something that happened in a run. Each has a sign of its own, as
// colour alone would not print.
type MarkKind struct{ Class, Sign, Name string }

// In order of precedence, where they crowd.
var (
	lineageMark   = MarkKind{"incident", "≠", "lineage break"}
	incidentMark  = MarkKind{"incident", "!", "incident"}
	restoreMark   = MarkKind{"restore", "↺", "restore"}
	migrationMark = MarkKind{"migration", "→", "migration"}
	gapMark       = MarkKind{"gap", "?", "serials not captured"}
	markKinds     = []MarkKind{lineageMark, incidentMark, restoreMark, migrationMark, gapMark}
)

// NewChart draws runs of h, oldest first. It returns nil if there are none.
func NewChart(h *snapshot.History, runs []snapshot.Run, findings []audit.Finding) *Chart {
	if len(runs) == 0 {
		return nil
	}
	levels, highest := levelsOf(runs)
	y := func(level int) int { return bottom - level*(bottom-top)/highest }
	c := &Chart{Levels: []Tick{{At: y(0), Label: "0"}, {At: y(highest / 2), Label: fmt.Sprint(highest / 2)}, {At: y(highest), Label: fmt.Sprint(highest)}}}
	xs, marks := placesOf(runs), marksOf(h, findings)
	var line strings.Builder
	fmt.Fprintf(&line, "M%d %d", xs[0], y(levels[0]))
	for i, run := range runs {
		s := run.Result()
		p := Point{X: xs[i], Y: y(levels[i]), ID: s.ID, Title: When(s.Written) + ": " + s.Describe()}
		if i > 0 && p.Y != y(levels[i-1]) {
			fmt.Fprintf(&line, "H%dV%d", p.X, p.Y)
		}
		if n := len(c.Dots); n == 0 || p.X-c.Dots[n-1].X >= dotWidth || math.Abs(float64(p.Y-c.Dots[n-1].Y)) >= dotWidth && len(runs) < right-left {
			c.Dots = append(c.Dots, p)
		}
		for _, s := range run {
			for _, m := range marks[s.ID] {
				c.mark(Point{X: p.X, Y: p.Y, Kind: m.Kind, Title: m.Title, ID: p.ID})
			}
		}
		c.date(p.X, When(s.Written))
	}
	c.Line = fmt.Sprintf("%sH%d", &line, right)
	c.Area = fmt.Sprintf("%sV%dH%dZ", c.Line, bottom, xs[0])
	c.Legend = slices.DeleteFunc(slices.Clone(markKinds), func(k MarkKind) bool {
		return !slices.ContainsFunc(c.Marks, func(p Point) bool { return p.Kind == k })
	})
	c.Summary = fmt.Sprintf("Instances over %d runs: %d at first, %d at most, %d now.", len(runs), levels[0], slices.Max(levels), levels[len(levels)-1])
	return c
}

// levelsOf returns each run's instances, and a round number above them all.
func levelsOf(runs []snapshot.Run) (levels []int, highest int) {
	level := 0
	for _, run := range runs {
		if s := run.Result(); s.Format != tfstate.Encrypted { // which does not show a change
			level = s.Instances
		}
		levels = append(levels, level)
	}
	most := max(slices.Max(levels), 2)
	step := 2 * int(math.Pow10(max(len(fmt.Sprint(most))-2, 0)))
	return levels, (most + step - 1) / step * step
}

// placesOf gives half of the width to time and half to the number of runs: an
// incident takes seconds, and must stay legible in a history of years.
func placesOf(runs []snapshot.Run) []int {
	start, xs := runs[0].Result().Written, make([]int, len(runs))
	span, share := runs[len(runs)-1].Result().Written.Sub(start).Seconds(), 0.0
	for i, run := range runs {
		byCount := float64(i) / float64(max(len(runs)-1, 1))
		byTime := byCount
		if span > 0 {
			byTime = min(run.Result().Written.Sub(start).Seconds()/span, 1)
		}
		share = max(share, (byTime+byCount)/2) // Two machines' clocks can disagree.
		xs[i] = left + markWidth/2 + int(share*(right-left-2*markWidth))
	}
	return xs
}

func marksOf(h *snapshot.History, findings []audit.Finding) map[snapshot.ID][]Point {
	marks := map[snapshot.ID][]Point{}
	add := func(id snapshot.ID, kind MarkKind, title string) {
		marks[id] = append(marks[id], Point{Kind: kind, Title: title})
	}
	for _, f := range findings {
		switch {
		case f.Rule == audit.StateMigrated:
			add(f.Evidence.Snapshot, migrationMark, f.Message)
		case f.Severity == audit.Info:
		case f.Rule == audit.LineageChanged:
			add(f.Evidence.Snapshot, lineageMark, f.Message)
		default:
			add(f.Evidence.Snapshot, incidentMark, f.Message)
		}
	}
	for i, s := range h.Snapshots {
		if s.Restored() {
			add(s.ID, restoreMark, "Restored by "+s.Author().Who+".")
		}
		if i > 0 && s.State.Location != h.Snapshots[i-1].State.Location && len(marks[s.ID]) == 0 {
			add(s.ID, migrationMark, "The state came to "+s.State.Name+".")
		}
	}
	for _, gap := range h.Gaps() {
		add(gap.Before.ID, gapMark, fmt.Sprintf("Serials not captured: %s.", gap))
	}
	return marks
}

// mark adds p, or lets it and its neighbour be one where there is no room for
// both. Two rows keep an incident apart from the restore that followed.
func (c *Chart) mark(p Point) {
	const maxTitle = 500
	for i := len(c.Marks) - 1; i >= 0 && p.X-c.Marks[i].X < markWidth; i-- {
		near := &c.Marks[i]
		if near.Row() != p.Row() {
			continue
		}
		if slices.Index(markKinds, p.Kind) < slices.Index(markKinds, near.Kind) {
			*near, p = p, *near
		}
		if len(near.Title) < maxTitle {
			near.Title += "\n" + p.Title
		}
		return
	}
	c.Marks = append(c.Marks, p)
}

// Row returns the height at which a mark stands.
func (p Point) Row() int {
	if p.Kind.Class == incidentMark.Class {
		return markWidth / 2
	}
	return markWidth * 3 / 2
}

func (c *Chart) date(x int, label string) {
	label = label[:max(len(label)-len(":05"), 0)]
	switch n := len(c.Dates); {
	case n == 0:
		c.Dates = append(c.Dates, Tick{x, label, "start"})
	case x-c.Dates[n-1].At < tickWidth || label == c.Dates[n-1].Label:
	case x > right-tickWidth/3:
		c.Dates = append(c.Dates, Tick{x, label, "end"})
	default:
		c.Dates = append(c.Dates, Tick{x, label, "middle"})
	}
}
