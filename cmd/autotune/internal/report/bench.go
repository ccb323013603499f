package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

// mostRows is how many problems a benchmark lists one by one. More are grouped by range.
const mostRows = 40

// Bench prints a benchmark as a table, with the conditions above it and the totals below.
func Bench(w io.Writer, b bench.Result) error {
	var out document
	facts := newTable()
	for _, fact := range conditions(b) {
		facts.Row(fact[0], fact[1])
	}
	out.table(facts)
	if len(b.Copy) > 0 {
		s, size := b.Copy.Summary(), float64(b.CopyBytes)
		out.paragraph(fmt.Sprintf("memcpy of %s on one thread: median %s GB/s, mean %s GiB/s (%s)",
			byteSize(b.CopyBytes), giga(size/s.Median), number(size/s.Mean/(1<<30)), plural(s.Runs, "run")))
	}
	if len(b.Rows) > mostRows {
		out.addBenchRanges(b)
	} else {
		out.table(benchTable(b))
	}
	out.paragraph(benchTotals(b)...)
	out.paragraph(b.Workload.Notes...)
	if b.Noise.Busy() {
		out.paragraph(busyWarning)
	}
	return out.write(w)
}

// conditions returns the names and values of what a benchmark ran under.
func conditions(b bench.Result) [][2]string {
	pinning := map[bool]string{false: "not pinned", true: "pinned to cores"}
	spinning := map[bool]string{false: "spinning on", true: "spinning off"}
	profile := "none, so the heuristic alone"
	if len(b.Profile.Sources) > 0 {
		profile = fmt.Sprintf("%s (%v match)", strings.Join(b.Profile.Sources, ", "), b.Profile.Match)
	}
	return [][2]string{
		{"workload", b.Workload.Name},
		{"cpu", cpuName(b.CPU)},
		{"topology", topologyText(b.CPU.Topology)},
		{"threads", fmt.Sprint(b.Threads)},
		{"workers", pinning[b.PinWorkers] + ", " + spinning[b.NoSpin]},
		{"profile", profile},
	}
}

func (d *document) addBenchRanges(b bench.Result) {
	var items []workload.Item
	var seconds []float64
	for _, row := range b.Rows {
		items = append(items, row.Item)
		seconds = append(seconds, row.Times.Median())
	}
	d.addRanges(items, seconds, []string{"cache", "plan", "median", "GFLOPS", "of limit", "limit", "gain"}, func(i int) []any {
		row := b.Rows[i]
		var gain string
		if row.Baseline != nil {
			gain = row.Baseline.Gain.String()
		}
		flops := row.Problem.Flops()
		return []any{
			row.Cache, planSource(row), duration(seconds[i]), when(flops > 0, giga(flops/seconds[i])),
			percent(row.Floor.Seconds / seconds[i]), row.Floor.By, gain,
		}
	})
}

func benchTable(b bench.Result) *Table {
	t := newTable("problem", "cache", "plan", "count", "of the time", "runs", "median", "spread", "med/min",
		"GFLOPS", "mean GFLOPS", "GB/s", "of limit", "limit", "baseline", "gain", "label")
	for _, row := range b.Rows {
		s, flops := row.Times.Summary(), row.Problem.Flops()
		var baseline, gain string
		if row.Baseline != nil {
			baseline, gain = duration(row.Baseline.Times.Median()), row.Baseline.Gain.String()
		}
		t.Row(strings.Join(append([]string{row.Shape().String()}, fusedSteps(row)...), " +"), row.Cache, planSource(row),
			when(b.Workload.Total != "", fmt.Sprint(row.Count)), when(b.Workload.Total != "", percent(float64(row.Count)*s.Median/b.Total())),
			s.Runs, duration(s.Median), percent(s.Spread), number(s.MedianOverMin),
			when(flops > 0, giga(flops/s.Median)), when(flops > 0 && b.Means, giga(flops/s.Mean)),
			when(row.Floor.By == measure.ByCache || row.Floor.By == measure.ByMemory, giga(measure.Bytes(row.Problem)/s.Median)),
			percent(row.Floor.Seconds/s.Median), row.Floor.By, baseline, gain, row.Label)
	}
	return t
}

func planSource(row bench.Row) string { return sourceWord(row.Tuned, row.ByModel) }

// sourceWord says in one word where a plan comes from.
func sourceWord(tuned, byModel bool) string {
	switch {
	case byModel:
		return "model"
	case tuned:
		return "tuned"
	}
	return "heuristic"
}

func fusedSteps(row bench.Row) []string {
	return strings.Fields(when(row.Scale, "scale ") + when(row.Bias, "bias ") + when(row.ReLU, "relu"))
}

func benchTotals(b bench.Result) (lines []string) {
	for _, row := range b.Rows {
		if row.Verified {
			lines = append(lines, fmt.Sprintf("%v: all %d elements agree with F32.", row.Problem, row.Problem.M*row.Problem.N))
		}
	}
	switch {
	case !b.Complete():
		lines = append(lines, fmt.Sprintf("Stopped after %d of %s.", len(b.Rows), plural(len(b.Workload.Items), "problem")))
	case b.Workload.Total != "":
		lines = append(lines, fmt.Sprintf("%s: %s", b.Workload.Total, duration(b.Total())))
	}
	if gain, rows := b.Gain(); rows > 0 {
		interval := "intervals are 95%"
		if math.IsInf(gain.High, 1) {
			interval = "too few runs for an interval"
		}
		lines = append(lines, fmt.Sprintf("Gain over the baseline, geometric mean of %s: %v (%s)", plural(rows, "problem"), gain, interval))
		if rest := len(b.Rows) - rows; rest > 0 {
			lines = append(lines, fmt.Sprintf("The baseline is not legal for %s.", plural(rest, "problem")))
		}
	}
	return lines
}
