package kernels_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/quota"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func toBFloat16s(values []float32) []kernels.BFloat16 {
	short := make([]kernels.BFloat16, len(values))
	for i, x := range values {
		short[i] = kernels.ToBFloat16(x)
	}
	return short
}

func checkLinear(t *tester, e *kernels.Engine, p profiles.Problem, plan *profiles.Plan) {
	a, c := newGrid[float32](t.r, t.a, p.M, p.K, false), newGrid[float32](t.r, t.c, p.M, p.N, false)
	c.fill(float32(math.NaN()))
	raw := randomWeights(t.r, p.Type, p.N*p.K)
	w, want := must(kernels.NewWeights(p.Type, p.N, p.K, raw)), slices.Clone(c.data)
	fused := kernels.Fused{Scale: pick[float32](t.r, 1, 0.3), Activation: pick(t.r, 0, 0, 0, kernels.ReLUActivation)}
	bias, beta := make([]float32, p.N), float32(0)
	if t.r.IntN(2) == 0 {
		bias, beta = guarded[float32](t.b, p.N, true), 1
		copy(bias, uniform[float32](t.r, p.N))
		fused.Bias = bias
	}
	if p.BF16Input {
		short := toBFloat16s(a.data)
		for i, bits := range short {
			a.data[i] = math.Float32frombits(uint32(bits) << 16)
		}
		kernels.Linear(e, c.Matrix, kernels.Strided(p.M, p.K, a.rowStep, short), w, fused)
	} else {
		kernels.Linear(e, c.Matrix, a.Matrix, w, fused)
	}
	values := must(kernels.Decode(p.Type, raw))
	block, size := p.Type.Block()
	var groups [][]weightGroup
	for j := 0; j < p.N && block > 1; j++ {
		groups = append(groups, groupsOf(p.Type, raw[j*p.K/block*size:][:p.K/block*size]))
	}
	together, sum := 32, blockSum
	if p.FastMath && micro.Lookup(e.Explain(withoutFastMath(p)).Plan.Kernel).SuperBlocks {
		together, sum = 256, superBlockSum
	}
	slack := make([]float64, len(want))
	for i := range p.M {
		row := a.row(i)
		blocks := roundBlocks(row, together)
		for j := range p.N {
			x := &want[i*c.rowStep+j]
			if block == 1 {
				*x = element(p, fused.Scale, row, values[j*p.K:], beta, bias[j])
				slack[i*c.rowStep+j] = slackOf(p, row, values[j*p.K:][:p.K])
			} else {
				*x = addChains(fused.Scale, beta, bias[j], p.K, 1024, func(from, to int) float32 {
					return sum(blocks, groups[j], from, to)
				})
			}
			if fused.Activation != 0 && *x <= 0 {
				*x = 0
			}
		}
	}
	forgive(c.data, want, slack)
	compare(t.T, c.data, want, p, plan, fused.Scale, beta, fused.Activation)
}

// withoutFastMath leaves it to the engine that explains a problem.
func withoutFastMath(p profiles.Problem) profiles.Problem {
	p.FastMath = false
	return p
}

func TestQuantisedErrorBound(t *testing.T) {
	const m, n, k = 6, 18, 256
	r := seeded(2)
	a, values := uniform[float32](r, m*k), uniform[float32](r, n*k)
	for i := range k {
		// Extremes: sums that would saturate 16 bits or overflow float16, a zero row, an outlier.
		a[i], a[k+i], a[2*k+i], a[3*k+i], a[4*k+i] = 60000, -1e30, 0, a[3*k+i]*1e-30, a[4*k+i]*float32(1+i%32/31*1000)
		values[i], values[k+i] = -400, 400*float32(min(i%32, 1))
	}
	for _, format := range quantisedFormats {
		raw := must(kernels.Encode(format, values))
		w, decoded := must(kernels.NewWeights(format, n, k, raw)), must(kernels.Decode(format, raw))
		for name, e := range enginesFor(profiles.Problem{M: m, N: n, K: k, Op: profiles.Weights, Type: format, TransB: true}) {
			c := make([]float32, m*n)
			kernels.Linear(e, kernels.Dense(m, n, c), kernels.Dense(m, k, a), w, kernels.Fused{})
			for at, got := range c {
				var want, bound float64
				for l, x := range a[at/n*k:][:k] {
					block, y := a[at/n*k+l/32*32:][:32], float64(decoded[at%n*k+l])
					want += float64(x) * y
					bound += float64(max(slices.Max(block), -slices.Min(block))) * (1.0/254 + 1e-6) * math.Abs(y)
				}
				if !(math.Abs(float64(got)-want) <= bound) {
					t.Fatalf("%s: element %d is %g, want %g ± %g", name, at, got, want, bound)
				}
			}
		}
	}
}

// TestExtremeCodesDoNotSaturate meets the largest and the smallest codes with activations of ±127.
func TestExtremeCodesDoNotSaturate(t *testing.T) {
	const m, k = 2, 256
	a := slices.Concat(slices.Repeat([]float32{1}, k), slices.Repeat([]float32{-1}, k))
	for _, format := range quantisedFormats {
		var raw []byte
		fills := []byte{0x00, 0x77, 0x7f, 0x80, 0xff}
		for _, fill := range fills {
			for at := range must(kernels.Encode(format, a[:k])) {
				if isScale(format, at) {
					raw = append(raw, 0x3c)
				} else {
					raw = append(raw, fill)
				}
			}
		}
		n := len(fills)
		w, want := must(kernels.NewWeights(format, n, k, raw)), make([]float32, m*n)
		for at := range want {
			want[at] = blockSum(roundBlocks(a[at/n*k:][:k], 32), groupsOf(format, raw[at%n*len(raw)/n:][:len(raw)/n]), 0, k)
		}
		for name, e := range enginesFor(profiles.Problem{M: m, N: n, K: k, Op: profiles.Weights, Type: format, TransB: true}) {
			got := make([]float32, m*n)
			kernels.Linear(e, kernels.Dense(m, n, got), kernels.Dense(m, k, a), w, kernels.Fused{})
			compare(t, got, want, name)
		}
	}
}

func TestEveryScaleOfMXFP4(t *testing.T) {
	const n, k = 256, 32
	raw, a, want := make([]byte, 17*n), make([]float32, k), make([]float32, n)
	a[0] = 127
	for e := range n {
		raw[17*e], raw[17*e+1] = byte(e), 1
		want[e] = float32(math.Ldexp(127, e-128))
	}
	w := must(kernels.NewWeights(kernels.MXFP4, n, k, raw))
	for name, e := range enginesFor(profiles.Problem{M: 1, N: n, K: k, Op: profiles.Weights, Type: kernels.MXFP4, TransB: true}) {
		got := make([]float32, n)
		kernels.Linear(e, kernels.Dense(1, n, got), kernels.Dense(1, k, a), w, kernels.Fused{})
		compare(t, got, want, name)
	}
}

// TestSubnormalsSurviveBF16 has operands on both sides of where products, or only their sums, become
// subnormal. One small value, wherever it lies, must keep a block from the instruction that would lose it.
func TestSubnormalsSurviveBF16(t *testing.T) {
	const m, n, k = 3, 17, 71
	r := seeded(9)
	for _, c := range []struct {
		format kernels.Format
		weight float32
	}{{kernels.BF16, 0x1p100}, {kernels.BF16, 1}, {kernels.BF16, 0x1p-60}, {kernels.BF16, 0x1p-126}, {kernels.BF16, 0x1p-127}, {kernels.SFP, 0x1p-7}, {kernels.SFP, 0x1p-22}} {
		p := profiles.Problem{M: m, N: n, K: k, Op: profiles.Weights, Type: c.format, TransB: true, BF16Input: true}
		engines := enginesFor(p)
		for exponent := -133; exponent < 30; exponent++ {
			// The two products differ by the product of the last places: (1+u)(1+u) − (1+2u).
			a, values, at := make([]float32, m*k), make([]float32, n*k), r.IntN(k-2)
			x, row, col := float32(math.Ldexp(1, exponent)), r.IntN(m), r.IntN(n)
			a[row*k+at], a[row*k+at+1] = x*(1+0x1p-7), -x*(1+0x1p-6)
			values[col*k+at], values[col*k+at+1] = c.weight*(1+0x1p-7), c.weight
			short, raw, want := toBFloat16s(a), must(kernels.Encode(c.format, values)), make([]float32, m*n)
			for i, bits := range short {
				a[i] = math.Float32frombits(uint32(bits) << 16)
			}
			want[row*n+col] = element(p, 1, a[row*k:][:k], must(kernels.Decode(c.format, raw))[col*k:], 0, 0)
			w := must(kernels.NewWeights(c.format, n, k, raw))
			for name, e := range engines {
				got := make([]float32, m*n)
				kernels.Linear(e, kernels.Dense(m, n, got), kernels.Dense(m, k, short), w, kernels.Fused{})
				compare(t, got, want, name, c, exponent)
			}
		}
	}
}

// TestRowsReadBack includes matrices that several threads arrange, and rows that end within a step.
func TestRowsReadBack(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	defer quota.Oversubscribe()()
	for _, format := range weightFormats {
		block, size := format.Block()
		for _, c := range []struct{ n, blocks int }{{1, 1}, {19, 3}, {16, 131}, {800 << 10 / (7 * size), 7}, {2, 0}} {
			k, r := c.blocks*block, seeded(7)
			raw := make([]byte, c.n*c.blocks*size)
			for i := range raw {
				raw[i] = byte(r.Uint32())
			}
			w, got := must(kernels.NewWeights(format, c.n, k, raw)), make([]float32, k)
			for i := c.n - 1; i >= 0; i -= 1 + c.n/50 {
				w.Row(got, i)
				compare(t, got, must(kernels.Decode(format, raw[i*c.blocks*size:][:c.blocks*size])), format, c, i)
			}
		}
	}
}

func TestRowRefusesMisuse(t *testing.T) {
	w := must(kernels.NewWeights(kernels.F32, 2, 3, make([]byte, 24)))
	for _, c := range []struct {
		length, i int
		want      string
	}{{3, 2, "no row 2"}, {3, -1, "no row -1"}, {2, 0, "room for 2"}, {4, 0, "room for 4"}} {
		func() {
			defer func() {
				if message, _ := recover().(string); !strings.Contains(message, c.want) {
					t.Errorf("%+v: panic %q", c, message)
				}
			}()
			w.Row(make([]float32, c.length), c.i)
		}()
	}
}

// BenchmarkNewWeights reports bytes of the file a second. With -cpu 1 that is for one core.
func BenchmarkNewWeights(b *testing.B) {
	const n, k, distinct = 4096, 4096, 64
	for _, format := range weightFormats {
		b.Run(format.String(), func(b *testing.B) {
			raw := slices.Repeat(randomWeights(seeded(8), format, distinct*k), n/distinct)
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				must(kernels.NewWeights(format, n, k, raw))
			}
		})
	}
}

func TestNonFiniteActivationSpoilsItsRow(t *testing.T) {
	const m, n, k = 4, 19, 256
	r := seeded(3)
	a := uniform[float32](r, m*k)
	a[5], a[k+40], a[3*k+95] = float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))
	for _, format := range weightFormats {
		values := uniform[float32](r, n*k)
		clear(values[:k])
		w := must(kernels.NewWeights(format, n, k, must(kernels.Encode(format, values))))
		for name, e := range enginesFor(profiles.Problem{M: m, N: n, K: k, Op: profiles.Weights, Type: format, TransB: true}) {
			c := make([]float32, m*n)
			kernels.Linear(e, kernels.Dense(m, n, c), kernels.Dense(m, k, a), w, kernels.Fused{})
			for at, x := range c {
				if finite := x*0 == 0; finite != (at/n == 2) {
					t.Fatalf("%s: row %d holds %v", name, at/n, x)
				}
			}
		}
	}
}

func TestRowDoesNotDependOnBatch(t *testing.T) {
	const m, n, k = 37, 40, 512
	r := seeded(4)
	a := uniform[float32](r, m*k)
	for _, format := range weightFormats {
		w := must(kernels.NewWeights(format, n, k, randomWeights(r, format, n*k)))
		batch, alone := make([]float32, m*n), make([]float32, n)
		w.MatMul(kernels.Dense(m, n, batch), kernels.Dense(m, k, a))
		for _, i := range []int{0, 17, m - 1} {
			w.MatMul(kernels.Dense(1, n, alone), kernels.Dense(1, k, a[i*k:]))
			compare(t, alone, batch[i*n:][:n], format, i)
		}
	}
}

func TestWeightsStayCompressedAndOwnTheirBytes(t *testing.T) {
	const n, k = 256, 1024
	for _, format := range weightFormats {
		raw := randomWeights(seeded(5), format, n*k)
		original := slices.Clone(raw)
		var w *kernels.Weights
		// One clean round is enough, since a pooled buffer may be missing from any.
		for round, used := 0, math.Inf(1); used > 1.1*float64(len(raw)); round++ {
			if round == 50 {
				t.Fatalf("%v: %d bytes of weights allocate %.0f", format, len(raw), used)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			w = must(kernels.NewWeights(format, n, k, raw))
			runtime.ReadMemStats(&after)
			used = float64(after.TotalAlloc - before.TotalAlloc)
		}
		if w.Bytes() < len(raw) || float64(w.Bytes()) > 1.04*float64(len(raw)) {
			t.Errorf("%v: %d bytes of weights take %d", format, len(raw), w.Bytes())
		}
		if rows, cols := w.Dims(); rows != n || cols != k || w.Format() != format {
			t.Errorf("%v: the weights say that they are %d×%d %v", format, rows, cols, w.Format())
		}
		if !slices.Equal(raw, original) {
			t.Errorf("%v: raw was written", format)
		}
		a, got, want := kernels.Dense(1, k, uniform[float32](seeded(6), k)), make([]float32, n), make([]float32, n)
		w.MatMul(kernels.Dense(1, n, want), a)
		clear(raw)
		w.MatMul(kernels.Dense(1, n, got), a)
		compare(t, got, want, format)
	}
}

func TestNewWeightsErrors(t *testing.T) {
	for _, c := range []struct {
		format      kernels.Format
		n, k, bytes int
		want        string
	}{
		{kernels.Q4_0, 2, 48, 54, "not a whole number of q4_0 blocks"},
		{kernels.Q4_K, 2, 896, 1008, "not a whole number of q4_k blocks of 256"},
		{kernels.Q8_0, 2, 32, 67, "take 68 bytes, not 67"},
		{kernels.F32, math.MaxInt/2 + 1, 4, 0, "not 0"},
		{kernels.F16, -1, -1, 2, "negative size"},
		{profiles.F64, 1, 1, 8, "not a weight format"},
		{99, 1, 1, 4, "not a weight format"},
	} {
		if _, err := kernels.NewWeights(c.format, c.n, c.k, make([]byte, c.bytes)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestLinearWithNoDepth(t *testing.T) {
	c := []float32{9, 9, 9, 9}
	w := must(kernels.NewWeights(kernels.Q4_0, 2, 0, nil))
	kernels.Linear(nil, kernels.Dense(2, 2, c), kernels.Dense[float32](2, 0, nil), w, kernels.Fused{Bias: []float32{-1, 2}, Activation: kernels.ReLUActivation})
	compare(t, c, []float32{0, 2, 0, 2})
}
