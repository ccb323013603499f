package report

import (
	"cmp"
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/brewer"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/autotune/autotune/tuner/cliff"
)

// SweepSVG draws the curve, or the heat map of two axes.
func SweepSVG(w io.Writer, s *Sweep) error {
	chart := s.curveChart()
	if len(s.Axes) == 2 {
		chart = s.heatMap()
	}
	chart.Title.Text = s.Subject
	return writeChart(w, chart)
}

// placeValues lays an axis's values one unit apart, which suits lists and geometric ranges too.
func placeValues(on *plot.Axis, axis cliff.Axis) {
	var ticks plot.ConstantTicks
	for _, i := range labelled(axis, 17) {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: axis.Values[i]})
	}
	on.Tick.Marker, on.Min, on.Max = ticks, -0.5, float64(len(axis.Values))-0.5
}

func (s *Sweep) placeFirstAxis(p *plot.Plot) {
	placeValues(&p.X, s.Axes[0])
	if label := &p.X.Tick.Label; s.Axes[0].Numbers() == nil {
		label.Rotation, label.XAlign, label.YAlign = math.Pi/6, text.XRight, text.YTop
	}
}

func makeRoomForKey(p *plot.Plot) {
	p.X.Max += (p.X.Max - p.X.Min) / 7
	p.Legend.Top = true
}

func (s *Sweep) seriesDrawn() int { return min(s.seriesCount(), len(seriesColors)) }

// curveChart draws every series, or as many as there are colours, spread evenly.
func (s *Sweep) curveChart() *plot.Plot {
	p := newChart(s.Axes[0].Name, "GFLOPS")
	addGrid(p)
	shown := s.seriesDrawn()
	drawn := map[int]plotter.XY{}
	for n, c := range seriesColors[:shown] {
		series := n * (s.seriesCount() - 1) / max(1, shown-1)
		points, first := s.series(series)
		pale := c
		pale.A = 90
		bars := &plotter.YErrorBars{LineStyle: draw.LineStyle{Color: pale, Width: min(3, 400/vg.Length(len(points)))}}
		for i, point := range points {
			if point.Runs > 0 {
				drawn[first+i] = plotter.XY{X: float64(i), Y: point.GFLOPS}
				bars.XYs = append(bars.XYs, drawn[first+i])
				var reach struct{ Low, High float64 }
				if hasInterval(point) {
					reach.Low, reach.High = point.GFLOPS-point.Low, point.High-point.GFLOPS
				}
				bars.YErrors = append(bars.YErrors, reach)
			}
		}
		p.Add(bars, dots(bars.XYs, c, min(2.5, 200/vg.Length(len(points)))))
		if s.Axes[0].Numbers() != nil {
			p.Add(&plotter.Line{XYs: bars.XYs, LineStyle: draw.LineStyle{Color: c, Width: 1.2}})
		}
		if shown > 1 {
			p.Legend.Add(s.seriesName(series), dots(nil, c, 4))
		}
	}
	rings := s.tunedRings(drawn)
	p.Add(rings, s.cliffDots(drawn))
	if len(rings.XYs) > 0 {
		p.Legend.Add("tuned", rings)
	}
	if shown == 1 {
		p.Add(s.cliffLabels(drawn, s.fastest(), len(s.Cliffs) <= 3))
	}
	s.placeFirstAxis(p)
	if shown > 1 || len(rings.XYs) > 0 {
		makeRoomForKey(p)
	}
	p.Y.Min, p.Y.Max = 0, 1.05*max(p.Y.Max, s.fastest())
	return p
}

func (s *Sweep) cliffDots(drawn map[int]plotter.XY) *plotter.Scatter {
	marks := dots(nil, cliffColor, 3.5)
	for _, c := range s.Cliffs {
		if at, ok := drawn[c.Slow]; ok {
			marks.XYs = append(marks.XYs, at)
		}
	}
	return marks
}

// tunedRings circles the points whose plans come from the profile.
func (s *Sweep) tunedRings(drawn map[int]plotter.XY) *plotter.Scatter {
	rings := dots(nil, color.Gray{40}, 4.5)
	rings.Shape = draw.RingGlyph{}
	for i, point := range s.Points {
		if at, ok := drawn[i]; ok && point.Tuned {
			rings.XYs = append(rings.XYs, at)
		}
	}
	return rings
}

// A labelBox is where a label lies, in shares of the chart's width and height. It hangs from the middle of its top.
type labelBox struct{ x, y, width, height float64 }

func (b labelBox) overlaps(other labelBox) bool {
	return 2*math.Abs(b.x-other.x) < b.width+other.width && b.y-b.height < other.y && other.y-other.height < b.y
}

// cliffLabels puts the number of each of the deepest cliffs below it, with its cause if asked to. A label that would
// overlap that of a deeper cliff loses its cause, or else is left out. top is the greatest Y.
func (s *Sweep) cliffLabels(drawn map[int]plotter.XY, top float64, causes bool) *plotter.Labels {
	const deepest = 12
	const letterWidth, lineHeight = 0.012, 0.05 // of the chart, with some room to spare
	labels := &plotter.Labels{Offset: vg.Point{Y: -6}}
	style := text.Style{Color: cliffColor, Font: chartFont, XAlign: text.XCenter, YAlign: text.YTop, Handler: plot.DefaultTextHandler}
	var taken []labelBox
	for _, c := range s.Cliffs[:min(deepest, len(s.Cliffs))] {
		at := drawn[c.Slow]
		choices := [][]string{{strconv.Itoa(c.Number)}}
		if causes {
			choices = slices.Insert(choices, 0, []string{fmt.Sprintf("(%d) −%s", c.Number, percent(c.Loss)), string(c.Cause)})
		}
		for _, lines := range choices {
			box := labelBox{x: at.X / float64(len(s.Axes[0].Values)), y: at.Y / top, height: lineHeight * float64(len(lines))}
			for _, line := range lines {
				box.width = max(box.width, letterWidth*float64(textWidth(line)+1))
			}
			if !slices.ContainsFunc(taken, box.overlaps) {
				taken = append(taken, box)
				labels.XYs = append(labels.XYs, at)
				labels.Labels = append(labels.Labels, strings.Join(lines, "\n"))
				labels.TextStyle = append(labels.TextStyle, style)
				break
			}
		}
	}
	return labels
}

// heatGrid is a two-axis sweep as a [plotter.GridXYZ].
type heatGrid struct{ *Sweep }

func (g heatGrid) Dims() (cols, rows int) { return len(g.Axes[0].Values), g.seriesCount() }
func (g heatGrid) X(col int) float64      { return float64(col) }
func (g heatGrid) Y(row int) float64      { return float64(row) }

func (g heatGrid) Z(col, row int) float64 {
	points, _ := g.series(row)
	return cmp.Or(points[col].GFLOPS, math.NaN())
}

func (s *Sweep) heatMap() *plot.Plot {
	const shades = 9
	p := newChart(s.Axes[0].Name, s.Axes[1].Name)
	palette, _ := brewer.GetPalette(brewer.TypeSequential, "YlGnBu", shades) // which exists
	heat := plotter.NewHeatMap(heatGrid{s}, palette)
	heat.Min, heat.NaN = min(heat.Min, heat.Max/2), gridColor // a narrow range would paint noise
	cells := map[int]plotter.XY{}
	for _, c := range s.Cliffs {
		col, row := c.Slow%len(s.Axes[0].Values), c.Slow/len(s.Axes[0].Values)
		cells[c.Slow] = plotter.XY{X: float64(col), Y: float64(row)}
	}
	labels := s.cliffLabels(cells, float64(s.seriesCount()), false)
	labels.Offset.Y = 7
	marks := s.cliffDots(cells)
	p.Add(heat, dots(marks.XYs, color.White, 4.5), marks, dots(labels.XYs, color.White, 8), labels)
	s.placeFirstAxis(p)
	placeValues(&p.Y, s.Axes[1])
	makeRoomForKey(p)
	p.Legend.Add("GFLOPS")
	for i, swatch := range slices.Backward(plotter.PaletteThumbnailers(palette)) {
		p.Legend.Add(number(heat.Min+(heat.Max-heat.Min)*float64(i)/(shades-1)), swatch)
	}
	return p
}

func (s *Sweep) roofline() *plot.Plot {
	p := newChart("operations for each byte of the operands", "GFLOPS")
	addGrid(p)
	ridge := s.Roof.GFLOPS / s.Roof.GBPerSecond
	left, right, bottom := ridge/4, ridge*4, s.Roof.GFLOPS/4
	var all plotter.XYs
	drawn := map[int]plotter.XY{}
	for i, point := range s.Points {
		if point.Runs > 0 {
			drawn[i] = plotter.XY{X: point.Intensity, Y: point.GFLOPS}
			all = append(all, drawn[i])
			left = min(left, point.Intensity/2)
			right = max(right, point.Intensity*2)
			bottom = min(bottom, point.GFLOPS/2)
		}
	}
	roof := &plotter.Line{
		XYs:       plotter.XYs{{X: left, Y: left * s.Roof.GBPerSecond}, {X: ridge, Y: s.Roof.GFLOPS}, {X: right, Y: s.Roof.GFLOPS}},
		LineStyle: draw.LineStyle{Color: color.Gray{70}, Width: 1.5},
	}
	p.Add(roof, dots(all, seriesColors[0], 2), s.cliffDots(drawn))
	p.Y.Min, p.Y.Max = min(p.Y.Min, bottom), 1.3*p.Y.Max
	useLogAxes(p, 2, func(x float64) string { return strconv.FormatFloat(x, 'g', 4, 64) })
	return p
}
