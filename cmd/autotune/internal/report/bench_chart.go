package report

import (
	"fmt"
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/measure"
)

// BenchSVG plots the time that was predicted for each row against the time that was measured.
func BenchSVG(w io.Writer, b bench.Result) error {
	least, most := math.Inf(1), 0.0
	points := map[profiles.CacheState]plotter.XYs{}
	var errs measure.Times
	for _, row := range b.Rows {
		if measured := row.Times.Median(); row.Predicted > 0 {
			points[row.Cache] = append(points[row.Cache], plotter.XY{X: measured, Y: row.Predicted})
			least, most = min(least, measured, row.Predicted), max(most, measured, row.Predicted)
			errs = append(errs, math.Abs(math.Log(row.Predicted/measured)))
		}
	}
	p := newChart("measured time", "predicted time")
	if errs == nil {
		p.Title.Text = "No time was predicted: the plans of small products and ReLU follow a rule"
		p.HideAxes()
		return writeChart(w, p)
	}
	by := "The default costs"
	if b.Profile.ModelThreadLimit > 0 {
		by = "The cost model"
	}
	p.Title.Text = fmt.Sprintf("%s on %s: typically off by %s", by, plural(len(errs), "problem"), percent(math.Expm1(errs.Median())))

	// Whole decades give each axis at least two labels.
	least, most = math.Pow(10, math.Floor(math.Log10(least/1.1))), math.Pow(10, math.Ceil(math.Log10(most*1.1)))
	addGrid(p)
	p.Add(&plotter.Line{XYs: plotter.XYs{{X: least, Y: least}, {X: most, Y: most}}, LineStyle: draw.LineStyle{Color: color.Gray{70}, Width: 1}})
	for i, state := range []profiles.CacheState{profiles.Warm, profiles.ColdWeights, profiles.Cold} {
		if points[state] != nil {
			p.Add(dots(points[state], seriesColors[i], 2))
			p.Legend.Add(state.String(), dots(nil, seriesColors[i], 4))
		}
	}
	useLogAxes(p, 10, duration)
	return writeChart(w, p)
}
