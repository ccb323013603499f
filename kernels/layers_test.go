package kernels_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// checkLayers compares LinearAll with Linear on each layer in turn. The layers write to out.
func checkLayers[T float32 | kernels.BFloat16](t *testing.T, e *kernels.Engine, a kernels.Matrix[T], out []float32, layers ...kernels.Layer) {
	t.Helper()
	start := slices.Clone(out)
	for _, l := range layers {
		kernels.Linear(e, l.C, a, l.W, l.Fused)
	}
	want := slices.Clone(out)
	copy(out, start)
	kernels.LinearAll(e, a, layers...)
	compare(t, out, want)
}

// chainedLayers returns layers of m×n results, whose gates and residuals are each other's results.
func chainedLayers(r *rand.Rand, m, n, k int, formats ...kernels.Format) (out []float32, layers []kernels.Layer) {
	out = uniform[float32](r, len(formats)*m*n)
	result := func(i int) kernels.Matrix[float32] { return kernels.Strided(m, n, len(formats)*n, out[i*n:]) }
	operand := func() kernels.Matrix[float32] {
		return pick(r, kernels.Matrix[float32]{}, result(r.IntN(len(formats))))
	}
	for i, format := range formats {
		f := someActivation(r)
		f.Bias, f.Gate, f.Residual = pick(r, nil, uniform[float32](r, n)), operand(), operand()
		layers = append(layers, kernels.Layer{C: result(i), W: someWeights(r, format, n, k), Fused: f})
	}
	return out, layers
}

func TestLinearAllMixesFormats(t *testing.T) {
	r := seeded(1)
	for range scaled(50) {
		m, n, k := 1+r.IntN(20), r.IntN(50), 256*r.IntN(6)
		formats := make([]kernels.Format, r.IntN(7))
		for i := range formats {
			formats[i] = pick(r, weightFormats...)
		}
		out, layers := chainedLayers(r, m, n, k, formats...)
		if a := awkwardRows[float32](r, m, k+3, 0x1p-130); r.IntN(3) == 0 {
			checkLayers(t, nil, kernels.Strided(m, k, k+3, toBFloat16s(a)), out, layers...)
		} else {
			checkLayers(t, nil, kernels.Strided(m, k, k+3, a), out, layers...)
		}
	}
}

func TestLinearAllUnderEveryKernel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	r := seeded(2)
	for _, format := range weightFormats {
		for _, kernel := range formatKernels(format) {
			for ran := false; !ran; {
				p := weightsProblem(r, format, 1+r.IntN(scaled(90)), 1+r.IntN(40), 1+r.IntN(2500))
				if plan := randomPlan(r, kernel); plans.Check(p, plans.Host(), plan) == nil {
					out, layers := chainedLayers(r, p.M, p.N, p.K, format, format)
					if a := uniform[float32](r, p.M*p.K); p.BF16Input {
						checkLayers(t, engineFor(&plan), kernels.Dense(p.M, p.K, toBFloat16s(a)), out, layers...)
					} else {
						checkLayers(t, engineFor(&plan), kernels.Dense(p.M, p.K, a), out, layers...)
					}
					ran = true
				}
			}
		}
	}
}

func TestLinearAllOnMoreRowsThanItsScratchHolds(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under emulation")
	}
	const m, n, k = 6001, 5, 4096 // 35 MiB once rounded
	r, e := seeded(3), kernels.NewEngine(kernels.Config{})
	a := kernels.Dense(m, k, toBFloat16s(slices.Repeat(uniform[float32](r, 1<<20+1), 24)))
	out, layers := chainedLayers(r, m, n, k, kernels.Q4_0, kernels.Q8_0, kernels.Q4_1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	checkLayers(t, e, a, out, layers...)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 24<<20 {
		t.Errorf("the call took %d MiB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}

	// Here every row needs the last row of an earlier result, so rows cannot go ahead of the others.
	layers[1].Fused.Bias = out[(m-1)*3*n:][:n]
	layers[0].Fused = kernels.Fused{Scale: 3}
	checkLayers(t, e, a, out, layers...)
}

func TestLinearAllCountsEachLayerAndAllocatesNothing(t *testing.T) {
	const m, n, k = 9, 40, 256
	r, e := seeded(4), kernels.NewEngine(kernels.Config{Threads: 1})
	a := kernels.Dense(m, k, uniform[float32](r, m*k))
	_, layers := chainedLayers(r, m, n, k, slices.Concat(weightFormats, weightFormats)...)
	call := func() { kernels.LinearAll(e, a, layers...) }
	if call(); e.Status().HeuristicCalls != uint64(len(layers)) {
		t.Errorf("%d layers count as %d calls", len(layers), e.Status().HeuristicCalls)
	}
	alloctest.WantNone(t, "a warm call", call)
}

// BenchmarkLinearAll reports the time of one call for Q, K and V over that of three.
func BenchmarkLinearAll(b *testing.B) {
	const k = 2048
	r := seeded(1)
	for _, m := range []int{1, 32, 512} {
		b.Run(profiles.Problem{M: m, N: k + 2*k/8, K: k, Op: profiles.Weights, Type: kernels.Q4_0, TransB: true}.String(), func(b *testing.B) {
			a := kernels.Dense(m, k, uniform[float32](r, m*k))
			var layers []kernels.Layer
			for _, n := range []int{k, k / 8, k / 8} {
				layers = append(layers, kernels.Layer{C: kernels.Dense(m, n, make([]float32, m*n)), W: someWeights(r, kernels.Q4_0, n, k)})
			}
			medianRatio(b, func() {
				for _, l := range layers {
					l.W.MatMul(l.C, a)
				}
			}, func() { kernels.LinearAll(nil, a, layers...) })
		})
	}
}
