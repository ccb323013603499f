package report

import (
	"embed"
	"html/template"
	"io"
	"strings"

	"gonum.org/v1/plot"
)

//go:embed *.html
var pages embed.FS

// SweepHTML writes one page that needs no other file and runs no script.
func SweepHTML(w io.Writer, s *Sweep) error { return writePage(w, "sweep.html", s) }

// StudyHTML is [SweepHTML] for a study.
func StudyHTML(w io.Writer, s *Study) error { return writePage(w, "study.html", s) }

func writePage(w io.Writer, name string, content any) error {
	inline := func(chart func(*Sweep) *plot.Plot) func(*Sweep) (template.HTML, error) {
		return func(s *Sweep) (template.HTML, error) {
			var svg strings.Builder
			err := writeChart(&svg, chart(s))
			_, element, _ := strings.Cut(svg.String(), "<svg") // without the XML prologue
			return template.HTML("<svg" + element), err        //nolint:gosec // vgsvg escapes all text
		}
	}
	page := template.Must(template.New(name).Funcs(template.FuncMap{
		"curve": inline((*Sweep).curveChart), "heatMap": inline((*Sweep).heatMap), "roofline": inline((*Sweep).roofline),
		"curves": (*Sweep).seriesCount, "curvesDrawn": (*Sweep).seriesDrawn,
		"number": number, "percent": percent, "speedup": speedup, "plural": plural, "plan": planText, "cpuName": cpuName,
		"interval": intervalText,
	}).ParseFS(pages, name, "head.html"))
	return page.Execute(w, content)
}
