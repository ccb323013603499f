//go:build linux && cgo

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func threadsLabel(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprint(n, " threads")
}

func (t table) markdown() string {
	var out strings.Builder
	line := func(cells []string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(&out, "### %s\n\nGFLOPS, %v, median of %d rounds. Ratios are to the fastest peer; losses are in bold.\n\n",
		threadsLabel(t.limit), t.rows[0].job.cache(), t.rounds)

	header := append([]string{"Problem"}, namesOf(t.libraries)...)
	blanks := make([]string, len(t.libraries))
	means, minima := append([]string{"Geometric mean"}, blanks...), append([]string{"Minimum"}, blanks...)
	tails := append([]string{fmt.Sprintf("Under %.2f×", farBehind)}, blanks...)
	for _, l := range t.ours() {
		s := t.summary(l)
		header = append(header, l.name+" ratio")
		means, minima = append(means, ratioCell(s.mean, s.count > 0)), append(minima, ratioCell(s.least, s.count > 0))
		tails = append(tails, fmt.Sprintf("%d of %d", s.behind, s.count))
	}
	line(append(header, "Fastest peer"))
	fmt.Fprintf(&out, "|---|%s---|\n", strings.Repeat("--:|", len(header)-1))
	for _, r := range t.rows {
		line(t.cells(r))
	}
	line(append(means, ""))
	line(append(minima, ""))
	line(append(tails, ""))
	fmt.Fprintf(&out, "\n%s\n\n", t.limitsNote())
	out.WriteString(t.bandwidthTable())
	return out.String()
}

// bandwidthTable shows how fast our libraries read the weights of products with one row.
func (t table) bandwidthTable() string {
	var lines strings.Builder
	for _, r := range t.rows {
		for _, l := range t.ours() {
			if e := r.bestOf(l); e != nil && r.job.streams() {
				_, bytes, _ := r.job.sizes()
				rate := float64(bytes) / e.times.Median()
				fmt.Fprintf(&lines, "| %v | %s | %.1f | %.1f | %.0f%% |\n", r.job, l.name, float64(bytes)/1e6, rate/1e9, 100*rate/t.bandwidth)
			}
		}
	}
	if lines.Len() == 0 {
		return ""
	}
	return "One row against that bandwidth, which is memory's. Weights that fit in cache can exceed it.\n\n" +
		"| Problem | Library | Weights, MB | GB/s | Share |\n|---|---|--:|--:|--:|\n" + lines.String() + "\n"
}

func (t table) cells(r row) []string {
	cells := []string{r.job.String()}
	for _, l := range t.libraries {
		cell := "–"
		if e := r.bestOf(l); e != nil {
			cell = fmt.Sprintf("%.1f", r.gflops(e))
		}
		cells = append(cells, cell)
	}
	for _, l := range t.ours() {
		cells = append(cells, ratioCell(r.ratio(l)))
	}
	peer := r.fastestPeer()
	if peer == nil {
		return append(cells, "–")
	}
	label := peer.library.name
	if peer.method > 0 {
		label += ", " + peer.name
	}
	if peer.threads != t.limit {
		label += ", " + threadsLabel(peer.threads)
	}
	return append(cells, label)
}

func ratioCell(ratio float64, ok bool) string {
	switch {
	case !ok:
		return "–"
	case ratio < 0.995:
		return fmt.Sprintf("**%.2f×**", ratio)
	default:
		return fmt.Sprintf("%.2f×", ratio)
	}
}

func (t table) limitsNote() string {
	note := fmt.Sprintf("Limits measured in the same run: f32 FMA peak %.0f GFLOPS, read bandwidth %.1f GB/s.", t.peak/1e9, t.bandwidth/1e9)
	describe := func(r row) string {
		return fmt.Sprintf("%s reaches %.0f%% of the limit (%s) on %v.", r.fastestPeer().library.name, 100*r.share, r.bound, r.job)
	}
	closest := slices.MaxFunc(t.rows, func(a, b row) int { return cmp.Compare(a.share, b.share) })
	if closest.share > 0 && closest.share <= noise {
		return note + " No peer exceeds them; at most, " + describe(closest)
	}
	for _, r := range t.rows {
		if r.share > noise {
			note += "\n\n**A probe reads too low:** " + describe(r)
		}
	}
	return note
}
