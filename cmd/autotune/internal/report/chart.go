package report

import (
	"image/color"
	"io"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

var (
	seriesColors = []color.NRGBA{{31, 104, 176, 255}, {224, 138, 0, 255}, {0, 150, 112, 255}, {150, 92, 184, 255}, {86, 180, 233, 255}, {90, 90, 90, 255}}
	cliffColor   = color.NRGBA{208, 32, 40, 255}
	gridColor    = color.Gray{228}
	chartFont    = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
)

func newChart(x, y string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = x, y
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label} {
		style.Font = chartFont
	}
	p.Title.Padding = 6
	p.X.Label.Padding = 6
	p.Y.Label.Padding = 6
	p.Legend.Padding = 3
	return p
}

func addGrid(p *plot.Plot) {
	line := draw.LineStyle{Color: gridColor, Width: 0.5}
	p.Add(&plotter.Grid{Vertical: line, Horizontal: line})
}

func writeChart(w io.Writer, p *plot.Plot) error {
	const width, height, margin = 680, 330, 8
	canvas := vgsvg.New(width, height)
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Path())
	p.Draw(draw.Crop(whole, margin, -margin, margin, -margin))
	_, err := canvas.WriteTo(w)
	return err
}

func dots(at plotter.XYs, c color.Color, radius vg.Length) *plotter.Scatter {
	return &plotter.Scatter{XYs: at, GlyphStyle: draw.GlyphStyle{Color: c, Radius: radius, Shape: draw.CircleGlyph{}}}
}

// useLogAxes makes both axes logarithmic, with a label at each power of base.
func useLogAxes(p *plot.Plot, base float64, label func(float64) string) {
	powers := func(least, most float64) (ticks []plot.Tick) {
		const rounding = 1e-9 // an axis may end on a power
		for power := math.Ceil(math.Log(least)/math.Log(base) - rounding); math.Pow(base, power) <= most; power++ {
			ticks = append(ticks, plot.Tick{Value: math.Pow(base, power), Label: label(math.Pow(base, power))})
		}
		return ticks
	}
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(powers)
	}
}
