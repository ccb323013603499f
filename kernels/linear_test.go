package kernels_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func someWeights(r *rand.Rand, format kernels.Format, n, k int) *kernels.Weights {
	return must(kernels.NewWeights(format, n, k, randomWeights(r, format, n*k)))
}

func someActivation(r *rand.Rand) kernels.Fused {
	return pick(r, kernels.Fused{}, kernels.Fused{Activation: kernels.ReLUActivation}, kernels.Fused{Activation: kernels.GELU}, kernels.Fused{Activation: kernels.SiLU})
}

// formatKernels returns the kernels for a format, with those that take only bfloat16 activations.
func formatKernels(format kernels.Format) []string {
	return kernelsFor(profiles.Problem{M: 1, N: 1, K: 256, Op: profiles.Weights, Type: format, TransB: true, BF16Input: true})
}

// checkFused compares a fused call with its steps taken one by one. The gate and the residual are each
// absent, a matrix of their own, or the result.
func checkFused(t *tester, p profiles.Problem, plan *profiles.Plan) {
	r := t.r
	a, w := uniform[float32](r, p.M*p.K), someWeights(r, p.Type, p.N, p.K)
	linear := func(e *kernels.Engine, c kernels.Matrix[float32], f kernels.Fused) {
		if p.BF16Input {
			kernels.Linear(e, c, kernels.Dense(p.M, p.K, toBFloat16s(a)), w, f)
		} else {
			kernels.Linear(e, c, kernels.Dense(p.M, p.K, a), w, f)
		}
	}
	c := newGrid[float32](r, t.c, p.M, p.N, false)
	gate, residual := pick(r, grid[float32]{}, c, newGrid[float32](r, t.a, p.M, p.N, false)), pick(r, grid[float32]{}, c, newGrid[float32](r, t.b, p.M, p.N, false))
	activation := someActivation(r)
	f := kernels.Fused{Scale: pick[float32](r, 0, 0.3), Bias: pick(r, nil, withSpecialValues(r, p.N))}

	sums, want := make([]float32, p.M*p.N), slices.Clone(c.data)
	linear(nil, kernels.Dense(p.M, p.N, sums), f)
	for at, x := range activated(activation, sums) {
		i, j := at/p.N, at%p.N
		if gate.data != nil {
			x = float32(x * gate.data[i*gate.rowStep+j])
		}
		if residual.data != nil {
			x += residual.data[i*residual.rowStep+j]
		}
		want[i*c.rowStep+j] = x
	}
	f.Activation, f.Gate, f.Residual = activation.Activation, gate.Matrix, residual.Matrix
	linear(engineFor(plan), c.Matrix, f)
	compare(t.T, c.data, want, p, plan, activation, f.Gate == c.Matrix, f.Residual == c.Matrix)
}

func TestFusedStepsUnderEveryKernel(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	tester := newTester(t)
	r := tester.r
	for _, format := range weightFormats {
		for _, kernel := range formatKernels(format) {
			for ran := 0; ran < scaled(5); {
				p := weightsProblem(r, format, 1+r.IntN(pick(r, 8, 130)), 1+r.IntN(150), 1+r.IntN(40))
				if r.IntN(3) == 0 { // several chains
					p = weightsProblem(r, format, 1+r.IntN(16), 1+r.IntN(70), 1025+r.IntN(1500))
				}
				if plan := randomPlan(r, kernel); plans.Check(p, plans.Host(), plan) == nil {
					checkFused(tester, p, &plan)
					ran++
				}
			}
		}
	}
}

// TestFusedStepsOnLargeResults covers results that take several calls of assembly to finish, and
// several pieces of scratch memory when they are their own gate or residual.
func TestFusedStepsOnLargeResults(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under emulation")
	}
	tester := newTester(t)
	for _, size := range [][2]int{{700, 601}, {5, 70_001}, {20_000, 19}} {
		p := weightsProblem(tester.r, kernels.F16, size[0], size[1], 3)
		whole := profiles.Plan{Kernel: kernelsFor(p)[0], KC: 256, MC: 1 << 16, NC: 1 << 16, Threads: 1}
		for range 4 {
			checkFused(tester, p, nil)
			checkFused(tester, p, &whole)
		}
	}
}

func TestFusedStepsWithNoDepth(t *testing.T) {
	const m, n = 6, 5000
	r := seeded(1)
	bias, gate, old := uniform[float32](r, n), uniform[float32](r, m*n), uniform[float32](r, m*n)
	a, w := kernels.Dense[float32](m, 0, nil), must(kernels.NewWeights(kernels.Q4_0, n, 0, nil))
	got := slices.Clone(old)
	c := kernels.Dense(m, n, got)
	kernels.Linear(nil, c, a, w, kernels.Fused{Activation: kernels.SiLU, Residual: c})
	compare(t, got, old)

	kernels.Linear(nil, c, a, w, kernels.Fused{Bias: bias, Activation: kernels.ReLUActivation, Gate: kernels.Dense(m, n, gate), Residual: c})
	for i := range old {
		old[i] += float32(max(bias[i%n], 0) * gate[i])
	}
	compare(t, got, old)
}

func TestFusedMisusePanicsBeforeAnyResultIsTouched(t *testing.T) {
	r := seeded(1)
	out, in := uniform[float32](r, 12), uniform[float32](r, 12)
	original, dense := slices.Clone(out), kernels.Dense[float32]
	c, x, w := dense(2, 2, out), dense(2, 2, in), someWeights(r, kernels.F32, 2, 2)
	for _, test := range []struct {
		want string
		kernels.Fused
	}{
		{"no activation 4", kernels.Fused{Activation: 4}},
		{"a gate of 2×3 for a result of 2×2", kernels.Fused{Gate: dense(2, 3, in)}},
		{"a residual of 0×2 for a result of 2×2", kernels.Fused{Residual: dense(0, 2, nil)}},
		{"the gate cannot be a transposed view", kernels.Fused{Gate: x.T()}},
		{"the residual cannot be a transposed view", kernels.Fused{Residual: c.T()}},
		{"shares an element", kernels.Fused{Gate: dense(2, 2, out[3:])}},
		{"shares an element", kernels.Fused{Residual: kernels.Strided(2, 2, 3, out)}},
	} {
		for _, call := range []func(){
			func() { kernels.Linear(nil, c, x, w, test.Fused) },
			func() {
				kernels.LinearAll(nil, x, kernels.Layer{C: dense(2, 2, out[8:]), W: w}, kernels.Layer{C: c, W: w, Fused: test.Fused})
			},
		} {
			if got := fmt.Sprint(panicOf(call)); !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
			compare(t, out, original, test.want)
		}
	}
}

// medianRatio has two calls take turns, and reports the median of the second's time over the first's.
func medianRatio(b *testing.B, base, other func()) {
	b.Helper()
	seconds := func(call func()) float64 {
		start := time.Now()
		call()
		return time.Since(start).Seconds()
	}
	base()
	other()
	var ratios []float64
	for b.Loop() {
		before, first, second, after := seconds(base), seconds(other), seconds(other), seconds(base)
		ratios = append(ratios, (first+second)/(before+after))
	}
	slices.Sort(ratios)
	b.ReportMetric(math.Sqrt(ratios[len(ratios)/2]*ratios[(len(ratios)-1)/2]), "ratio")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkFusedOverhead reports the time of a fused call over that of the plain product, on one thread.
func BenchmarkFusedOverhead(b *testing.B) {
	const m, n, k = 512, 4096, 1024
	r, e := seeded(1), kernels.NewEngine(kernels.Config{Threads: 1})
	random := func(cols int) kernels.Matrix[float32] { return kernels.Dense(m, cols, uniform[float32](r, m*cols)) }
	a, c, other := random(k), random(n), random(n)
	for _, format := range weightFormats {
		b.Run(format.String(), func(b *testing.B) {
			w := someWeights(r, format, n, k)
			run := func(name string, f kernels.Fused) {
				b.Run(name, func(b *testing.B) {
					medianRatio(b, func() { kernels.Linear(e, c, a, w, kernels.Fused{}) }, func() { kernels.Linear(e, c, a, w, f) })
				})
			}
			run("relu", kernels.Fused{Activation: kernels.ReLUActivation})
			run("gelu", kernels.Fused{Activation: kernels.GELU})
			run("silu", kernels.Fused{Activation: kernels.SiLU})
			run("gated", kernels.Fused{Activation: kernels.SiLU, Gate: other})
			run("in-place", kernels.Fused{Residual: c})
		})
	}
}
