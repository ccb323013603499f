package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/tuner/cliff"
)

const curveWidth = 68 // columns, so that a curve and its labels fit in 80

// curves draws a few series as a chart each, and many as a line each.
func (s *Sweep) curves() (lines []string) {
	axis, count := s.Axes[0], s.seriesCount()
	top, margin, height := s.fastest(), 7, 12/count
	if count > 3 {
		height = 1
		for i := range count {
			margin = max(margin, len(s.seriesName(i)))
		}
		lines = append(lines, "A full block is "+number(top)+".")
	}
	for i := range count {
		rates, marks := s.columns(i)
		if height > 1 && count > 1 {
			lines = append(lines, s.seriesName(i))
		}
		for row := height; row > 0; row-- {
			label := ""
			if height == 1 {
				label = s.seriesName(i)
			} else if row%2 == 0 {
				label = number(top * float64(row) / float64(height))
			}
			lines = append(lines, fmt.Sprintf("%*s ┤%s", margin, label, blockRow(rates, top/float64(height), row)))
		}
		if marks != "" {
			lines = append(lines, fmt.Sprintf("%*s  %s", margin, "", marks))
		}
	}
	return append(lines, fmt.Sprintf("%*s  %s", margin, axis.Name, axisLabels(axis)))
}

func (s *Sweep) bars() *Table {
	const width = 24
	table, top := newTable("", "GFLOPS", "95% interval", "", ""), s.fastest()
	for i, p := range s.Points {
		if p.Runs == 0 {
			table.Row(s.Label(i), "-", "-")
			continue
		}
		bar, c := strings.Repeat("█", int(math.Round(width*p.GFLOPS/top))), s.cliffAt(i)
		table.Row(s.Label(i), number(p.GFLOPS), intervalText(p), bar, when(c.Number > 0, fmt.Sprint("◀ ", c.Number)))
	}
	return table
}

// span returns the columns that show point i of n. Where there are too few, points share one.
func span(i, n int) (from, to int) {
	if each := min(curveWidth/n, 6); each > 0 {
		return i * each, (i + 1) * each
	}
	return i * curveWidth / n, i*curveWidth/n + 1
}

// columns returns the rate that each column shows for a series, and a line that points at its
// cliffs. A shared column shows its slowest point, so that no dip is lost.
func (s *Sweep) columns(series int) (rates []float64, marks string) {
	points, first := s.series(series)
	_, width := span(len(points)-1, len(points))
	rates, line := make([]float64, width), slices.Repeat([]rune{' '}, width)
	for i, p := range points {
		from, to := span(i, len(points))
		for col := from; col < to && p.Runs > 0; col++ {
			if rates[col] == 0 || p.GFLOPS < rates[col] {
				rates[col] = p.GFLOPS
			}
		}
		if c := s.cliffAt(first + i); c.Number > 0 {
			line[from] = '▲'
			if label := strconv.Itoa(c.Number); len(label) < to-from {
				copy(line[from+1:], []rune(label))
			}
		}
	}
	return rates, strings.TrimRight(string(line), " ")
}

// blockRow returns a row of a column chart, counted from 1 at the bottom.
func blockRow(values []float64, perRow float64, row int) string {
	blocks, line := []rune(" ▁▂▃▄▅▆▇█"), make([]rune, len(values))
	for i, v := range values {
		eighths := 0
		if v > 0 {
			eighths = int(math.Round(8*v/perRow)) - 8*(row-1)
		}
		line[i] = blocks[min(max(eighths, 0), 8)]
	}
	return strings.TrimRight(string(line), " ")
}

func axisLabels(axis cliff.Axis) string {
	line := ""
	for _, i := range labelled(axis, 10) {
		if from, _ := span(i, len(axis.Values)); line == "" || from > len(line) {
			line += strings.Repeat(" ", from-len(line)) + axis.Values[i]
		}
	}
	return line
}

// labelled returns the positions on an axis, no more than most, that get a label. It prefers
// multiples of a power of two, since those are where speed changes.
func labelled(axis cliff.Axis, most int) []int {
	where := func(keep func(i int) bool) (positions []int) {
		for i := range axis.Values {
			if keep(i) {
				positions = append(positions, i)
			}
		}
		return positions
	}
	numbers := axis.Numbers()
	for unit := 1.0; ; unit *= 2 {
		multiples := where(func(i int) bool { return numbers == nil || math.Mod(numbers[i], unit) == 0 })
		switch {
		case numbers == nil, len(multiples) <= most && len(multiples) >= 3 && multiples[0] < len(numbers)/3:
			return multiples
		case len(multiples) < 3:
			return where(func(i int) bool { return i%((len(numbers)+most-1)/most) == 0 })
		}
	}
}
