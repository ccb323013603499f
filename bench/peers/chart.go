//go:build linux && cgo

package main

import (
	"fmt"
	"math"
	"strings"
)

// The chart's layout, in pixels.
const (
	labelWidth   = 220
	panelWidth   = 330
	headerHeight = 64
	rowHeight    = 18
	octave       = 90 // the distance from a ratio to its double
	parity       = 110
)

// chart draws a panel for each table: a bar for each job, from parity with the fastest peer to our
// ratio on a logarithmic scale, and a tick for the ratio without a profile.
func chart(tables []table) string {
	var svg strings.Builder
	rows := tables[0].rows
	width, height := labelWidth+panelWidth*len(tables), headerHeight+rowHeight*len(rows)+28
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n", width, height)
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	text(&svg, 8, 18, "start", "Speed over the fastest peer on each problem. Red bars are losses; black ticks are without a profile.")
	for i, r := range rows {
		text(&svg, labelWidth-8, headerHeight+rowHeight*i+13, "end", r.job.String())
	}
	for i, t := range tables {
		t.panel(&svg, float64(labelWidth+panelWidth*i+parity))
	}
	return svg.String() + "</svg>\n"
}

func (t table) panel(svg *strings.Builder, origin float64) {
	ours := t.ours()
	if len(ours) == 0 {
		return
	}
	position := func(ratio float64) float64 { return origin + octave*math.Log2(min(max(ratio, 0.45), 3.5)) }
	bottom := headerHeight + rowHeight*len(t.rows)
	if s := t.summary(ours[0]); s.count > 0 {
		text(svg, origin, headerHeight-14, "middle", fmt.Sprintf("%s: geometric mean %.2f×", threadsLabel(t.limit), s.mean))
	}
	for _, ratio := range []float64{0.5, 1, 2, 3} {
		rectangle(svg, position(ratio), headerHeight, 1, bottom-headerHeight, "#ccc")
		text(svg, position(ratio), bottom+16, "middle", fmt.Sprintf("%g×", ratio))
	}
	for i, r := range t.rows {
		ratio, ok := r.ratio(ours[0])
		if !ok {
			continue
		}
		y, end, colour := headerHeight+rowHeight*i, position(ratio), "#2c7fb8"
		if ratio < 1 {
			colour = "#d7301f"
		}
		rectangle(svg, min(origin, end), y+3, math.Abs(end-origin), rowHeight-6, colour)
		for _, l := range ours[1:] {
			other, ok := r.ratio(l)
			if !ok {
				continue
			}
			rectangle(svg, position(other)-1, y+1, 2, rowHeight-2, "black")
			end = max(end, position(other))
		}
		text(svg, max(origin, end)+5, y+13, "start", fmt.Sprintf("%.2f", ratio))
	}
}

func text(svg *strings.Builder, x float64, y int, anchor, s string) {
	fmt.Fprintf(svg, `<text x="%.1f" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, s)
}

func rectangle(svg *strings.Builder, x float64, y int, width float64, height int, colour string) {
	fmt.Fprintf(svg, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, width, height, colour)
}
