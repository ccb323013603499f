package kernels_test

import (
	"slices"
	"testing"
	"time"

	"github.com/autotune/autotune/kernels"
)

// BenchmarkManyShapes makes the 86,000 different small calls of a sparse solver. "first" is a new engine's
// pass over a second pass, and "unrepeated" is that pass over each call made again at once, when the
// CPU has its branches and operands at hand.
func BenchmarkManyShapes(b *testing.B) {
	const side, depth, gap, repeats = 40, 24, 300, 4
	r := seeded(1)
	x, y, out := uniform[float64](r, side*depth), uniform[float64](r, side*depth), make([]float64, side*(side+gap))
	calls := make([]struct{ m, n, k, stride int }, 86_000)
	for i := range calls {
		c := &calls[i]
		c.m, c.n, c.k = 1+r.IntN(side), 1+r.IntN(side), 1+r.IntN(depth)
		c.stride = c.n + r.IntN(gap+1)
	}
	pass := func(e *kernels.Engine, times int) float64 {
		start := time.Now()
		for _, c := range calls {
			for range times {
				kernels.Gemm(e, 1, kernels.Dense(c.m, c.k, x), kernels.Dense(c.k, c.n, y), 0, kernels.Strided(c.m, c.n, c.stride, out))
			}
		}
		return time.Since(start).Seconds()
	}
	var first, unrepeated, each []float64
	for b.Loop() {
		e := kernels.NewEngine(kernels.Config{})
		once, again, repeated := pass(e, 1), pass(e, 1), pass(e, 1+repeats)
		first, unrepeated = append(first, once/again), append(unrepeated, once/((repeated-again)/repeats))
		each = append(each, 1e9*once/float64(len(calls)))
	}
	for unit, values := range map[string][]float64{"first": first, "unrepeated": unrepeated, "ns/call": each} {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
}
