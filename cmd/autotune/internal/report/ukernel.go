package report

import (
	"fmt"
	"io"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
)

// MicroKernels prints the timings of bare micro-kernels, and their counters if there are any.
func MicroKernels(w io.Writer, r bench.MicroResult) error {
	times := newTable("micro-kernel", "kc×mc×nc", "median", "spread", "med/min", "GFLOPS", "of peak", "cycles", "flops/cycle", "A fits", "B fits", "C fits")
	events := []string{"instructions", "l1d-misses", "cache-misses", "dtlb-misses", "fp-ops"}
	counters := newTable(append([]string{"micro-kernel", "IPC"}, events...)...)
	estimated, integer := false, false
	for _, row := range r.Rows {
		cells := []any{
			row.Kernel, fmt.Sprintf("%d×%d×%d", row.KC, row.MC, row.NC),
			duration(row.Median), percent(row.Spread), number(row.MedianOverMin), giga(row.Flops / row.Median),
			percent(row.ShareOfPeak) + when(row.Integer, "*"), number(row.Cycles), number(row.Flops / row.Cycles),
		}
		for _, operand := range row.Operands {
			cells = append(cells, fmt.Sprintf("%s (%s)", operand.Fits, byteSize(operand.Bytes)))
		}
		times.Row(cells...)
		estimated, integer = estimated || row.CyclesEstimated, integer || row.Integer
		if len(row.Counters) == 0 {
			continue
		}
		instructions, counted := row.Counters["instructions"]
		cells = []any{row.Kernel, when(counted, number(instructions/row.Cycles))}
		for _, name := range events {
			count, counted := row.Counters[name]
			cells = append(cells, when(counted, number(count)))
		}
		counters.Row(cells...)
	}
	var out document
	out.paragraph(fmt.Sprintf("One call over a block of kc=%d mc=%d nc=%d, rounded up to suit each kernel, on %s", r.KC, r.MC, r.NC, cpuName(r.CPU)))
	out.table(times)
	out.table(counters)
	notes := r.Notes
	if integer {
		notes = append(notes, "* Multiplies integers, and is held against the integer peak.")
	}
	if estimated {
		notes = append(notes, fmt.Sprintf("Cycles are estimated from a measured clock rate of %.2f GHz.", r.ClockRate/1e9))
	}
	out.paragraph(notes...)
	return out.write(w)
}
