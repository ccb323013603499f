package kernels_test

import (
	"math"
	"slices"
	"testing"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

var activations = []struct {
	name string
	kernels.Activation
	exact func(x float64) float64
	// hash holds on every vector instruction set. A change to one is a change to users' results.
	hash uint64
}{
	{"GELU", kernels.GELU, func(x float64) float64 {
		u := math.Sqrt(2/math.Pi) * (x + 0.044715*x*x*x)
		if u < -5 {
			return x * math.Exp(2*u) / (1 + math.Exp(2*u)) // 1 + tanh(u) would cancel
		}
		return x / 2 * (1 + math.Tanh(u))
	}, 0xb073fe1dcfeaea90},
	{"SiLU", kernels.SiLU, func(x float64) float64 { return x / (1 + math.Exp(-x)) }, 0x48a69c5f13c9185b},
}

// activated returns f of each value. The values are the bias of a product that has no terms.
func activated(f kernels.Fused, values []float32) []float32 {
	n := len(values)
	out, w := make([]float32, n), must(kernels.NewWeights(kernels.F32, n, 0, nil))
	f.Bias = values
	kernels.Linear(nil, kernels.Dense(1, n, out), kernels.Dense[float32](1, 0, nil), w, f)
	return out
}

// floatsFrom returns n values whose bits lie a step apart.
func floatsFrom(first, step uint32, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = math.Float32frombits(first + uint32(i)*step)
	}
	return values
}

func TestActivationErrorBound(t *testing.T) { checkActivations(t, uint64(40_000/scaled(20)|1)) }

// BenchmarkActivationErrorBound checks every float32, which takes minutes.
func BenchmarkActivationErrorBound(b *testing.B) {
	for b.Loop() {
		checkActivations(b, 1)
	}
}

// checkActivations holds the activations to their bounds, on values whose bits lie a step apart.
func checkActivations(t testing.TB, step uint64) {
	const batch = 1 << 16
	for _, a := range activations {
		var worstOfX, worstOfResult float64
		for first := uint64(0); first < 1<<32; first += batch * step {
			values := floatsFrom(uint32(first), uint32(step), batch)
			for i, got := range activated(kernels.Fused{Activation: a.Activation}, values) {
				x := float64(values[i])
				if math.IsNaN(x) != (got != got) {
					t.Fatalf("%s(%v) = %v", a.name, x, got)
				}
				if x*0 != 0 || x == 0 {
					continue
				}
				want := a.exact(x)
				miss := math.Abs(float64(got) - want)
				worstOfX = max(worstOfX, (miss-0x1p-149)/math.Abs(x))
				if math.Abs(want) >= 1e-35 {
					worstOfResult = max(worstOfResult, miss/math.Abs(want))
				}
			}
		}
		t.Logf("%s: the error is at most %.3g of x and %.3g of the result", a.name, worstOfX, worstOfResult)
		if !(worstOfX <= 3e-7 && worstOfResult <= 2e-5) {
			t.Errorf("%s exceeds its bound", a.name)
		}
	}
}

func TestActivationAtTheExtremes(t *testing.T) {
	inf, nan, minusZero := float32(math.Inf(1)), float32(math.NaN()), float32(math.Copysign(0, -1))
	in := []float32{0, minusZero, 20, 1e20, math.MaxFloat32, inf, -200, -1e20, -math.MaxFloat32, -inf, nan, -nan}
	want := []float32{0, minusZero, 20, 1e20, math.MaxFloat32, inf, minusZero, minusZero, minusZero, minusZero, nan, nan}
	for _, a := range activations {
		compare(t, activated(kernels.Fused{Activation: a.Activation}, in), want, a.name)
	}
}

func TestActivationHashes(t *testing.T) {
	if !vectorised {
		t.Skip("the portable kernels round differently")
	}
	r := seeded(1)
	values := slices.Concat(floatsFrom(0, 1<<20+1, 1<<12), uniform[float32](r, 1<<12), withSpecialValues(r, 123))
	for i := range 1 << 12 {
		values[1<<12+i] *= 12
	}
	n := len(values)
	w, one := must(kernels.NewWeights(kernels.F32, n, 1, make([]byte, 4*n))), kernels.Dense(1, 1, []float32{1})
	gate, residual := kernels.Dense(1, n, uniform[float32](r, n)), kernels.Dense(1, n, uniform[float32](r, n))
	for name, e := range enginesFor(profiles.Problem{M: 1, N: n, K: 1, Op: profiles.Weights, TransB: true}) {
		for _, a := range activations {
			c, f := make([]float32, 2*n), kernels.Fused{Bias: values, Activation: a.Activation}
			kernels.Linear(e, kernels.Dense(1, n, c), one, w, f)
			f.Gate, f.Residual = gate, residual
			kernels.Linear(e, kernels.Dense(1, n, c[n:]), one, w, f)
			if got := hashOf(c); got != a.hash {
				t.Errorf("%s after %s: hash %#016x, want %#016x", a.name, name, got, a.hash)
			}
		}
	}
}
