package kernels_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

func roundoff[T kernels.Float]() float64 {
	if unsafe.Sizeof(T(0)) == 8 {
		return 0x1p-53
	}
	return 0x1p-24
}

// norm does not overflow where squares would.
func norm[T kernels.Float](x []T) (length float64) {
	for _, value := range x {
		length = math.Hypot(length, float64(value))
	}
	return length
}

// fastMathBound returns the documented bound on the error of a·b.
func fastMathBound[T kernels.Float](a, b []T) float64 {
	c := float64(3*min(len(a), 384) + len(a)/128 + 16)
	return c * roundoff[T]() * norm(a) * norm(b)
}

// distanceFromExact returns how far a number is from the exact a·b.
func distanceFromExact[T kernels.Float](got T, a, b []T) float64 {
	const precision = 200
	sum, term := big.NewFloat(-float64(got)).SetPrec(precision), new(big.Float).SetPrec(precision)
	for k := range a {
		sum.Add(sum, term.Mul(big.NewFloat(float64(a[k])), big.NewFloat(float64(b[k]))))
	}
	distance, _ := sum.Abs(sum).Float64()
	return distance
}

// winogradEngines returns an engine for one kernel of each family that uses the identity here.
func winogradEngines[T kernels.Float](t *testing.T, changes string) map[string]*kernels.Engine {
	p := profiles.Problem{M: 99, N: 99, K: 99, FastMath: true}
	if unsafe.Sizeof(T(0)) == 8 {
		p.Type = profiles.F64
	}
	engines := map[string]*kernels.Engine{}
	for _, name := range kernelsFor(p) {
		if k := micro.Lookup(name); k.Winograd != nil && k == k.Favourite() {
			plan := profiles.Plan{Kernel: name, KC: 1, MC: 8, NC: 1, Threads: 1}
			if err := plan.Set(changes); err != nil {
				t.Fatal(err)
			}
			engines[name] = kernels.NewEngine(kernels.Config{Plan: &plan, FastMath: true})
		}
	}
	if len(engines) == 0 {
		t.Skip("this CPU has no kernel that uses the identity")
	}
	return engines
}

// A pattern gives the k-th value of the i-th row of a, or of the i-th column of b. reach is the greatest exponent of the type.
type pattern func(r *rand.Rand, i, k int, reach float64) float64

var patterns = map[string]pattern{
	"normal":   func(r *rand.Rand, _, _ int, _ float64) float64 { return r.NormFloat64() },
	"positive": func(r *rand.Rand, _, _ int, _ float64) float64 { return 1 + r.Float64() },
	"constant": func(_ *rand.Rand, i, _ int, _ float64) float64 { return 0.1 + float64(i)/7 },
	"scales": func(r *rand.Rand, i, _ int, reach float64) float64 {
		return r.NormFloat64() * math.Exp2(float64(i%5-2)*reach/8)
	},
	"graded": func(r *rand.Rand, _, k int, _ float64) float64 { return r.NormFloat64() * math.Exp2(-float64(k)/8) },
	"rising": func(r *rand.Rand, _, k int, _ float64) float64 { return r.NormFloat64() * math.Exp2(float64(k)/32) },
	"sparse": func(r *rand.Rand, _, _ int, _ float64) float64 { return r.NormFloat64() * float64(r.IntN(100)/99) },
	"outliers": func(r *rand.Rand, _, _ int, _ float64) float64 {
		return r.NormFloat64() * float64(1+r.IntN(200)/199*1e6)
	},
	"squares overflow": func(r *rand.Rand, i, _ int, reach float64) float64 {
		return r.NormFloat64() * math.Exp2(float64(i%11/10)*reach*0.6)
	},
	"squares underflow": func(r *rand.Rand, i, _ int, reach float64) float64 {
		return r.NormFloat64() * math.Exp2(-float64(i%11/10)*reach*0.6)
	},
}

// lines returns n rows of k values.
func lines[T kernels.Float](r *rand.Rand, n, k int, of pattern) []T {
	reach := 127.0
	if unsafe.Sizeof(T(0)) == 8 {
		reach = 1023
	}
	values := make([]T, n*k)
	for i := range values {
		values[i] = T(of(r, i/k, i%k, reach))
	}
	return values
}

func TestFastMathKeepsItsBound(t *testing.T) {
	t.Run("f32", keepsBound[float32])
	t.Run("f64", keepsBound[float64])
}

func keepsBound[T kernels.Float](t *testing.T) {
	const m, n = 11, 33
	r, engines := seeded(3), winogradEngines[T](t, "")
	worst := 0.0
	for nameA, ofA := range patterns {
		for nameB, ofB := range patterns {
			if nameA == nameB && strings.HasPrefix(nameA, "squares") { // then so do the results
				continue
			}
			k := pick(r, 48, 100, 384, 500)
			a, b, c := lines[T](r, m, k, ofA), lines[T](r, n, k, ofB), make([]T, m*n)
			for name, e := range engines {
				kernels.Gemm(e, 1, kernels.Dense(m, k, a), kernels.Dense(n, k, b).T(), 0, kernels.Dense(m, n, c))
				for _, at := range append(r.Perm(m * n)[:scaled(10)], m*n-1) {
					row, col := a[at/n*k:][:k], b[at%n*k:][:k]
					if math.IsNaN(float64(c[at]-c[at])) || distanceFromExact(c[at], row, col) > fastMathBound(row, col) {
						t.Fatalf("%s, %s times %s: element %d is %g, and the bound %g", name, nameA, nameB, at, c[at], fastMathBound(row, col))
					}
					if size := norm(row) * norm(col); size > 0 {
						worst = max(worst, distanceFromExact(c[at], row, col)/roundoff[T]()/size)
					}
				}
			}
		}
	}
	t.Logf("the worst error is %.1f·u·‖row‖·‖column‖", worst)
}

func TestFastMathKeepsZerosAndNaNsInTheirPlace(t *testing.T) {
	t.Run("f32", keepsSpecialValues[float32])
	t.Run("f64", keepsSpecialValues[float64])
}

func keepsSpecialValues[T kernels.Float](t *testing.T) {
	const m, n, k = 30, 110, 500
	const zeroRow, zeroCol, badRow, badCol = 1, 2, 17, 60
	r := seeded(4)
	for name, e := range winogradEngines[T](t, "") {
		for _, bad := range []T{1, T(math.NaN()), T(math.Inf(-1))} {
			a, b, c := uniform[T](r, m*k), uniform[T](r, n*k), make([]T, m*n)
			clear(a[zeroRow*k:][:k])
			clear(b[zeroCol*k:][:k])
			a[badRow*k+r.IntN(k)], b[badCol*k+r.IntN(k)] = bad, bad
			kernels.Gemm(e, 1, kernels.Dense(m, k, a), kernels.Dense(n, k, b).T(), 0, kernels.Dense(m, n, c))
			for at, got := range c {
				i, j := at/n, at%n
				spoilt := bad != 1 && (i == badRow || j == badCol)
				zero := !spoilt && (i == zeroRow || j == zeroCol)
				if math.IsNaN(float64(got-got)) != spoilt || zero && got != 0 {
					t.Fatalf("%s with %v: element (%d, %d) is %v", name, bad, i, j, got)
				}
			}
		}
	}
}

// A short call may or may not get help, and a row that cannot be scaled sends its whole block to the plain tiles.
func TestFastMathGivesOnePlanTheSameBits(t *testing.T) {
	const m, n, k = 40, 64, 96
	r := seeded(5)
	a, b := uniform[float32](r, m*k), uniform[float32](r, k*n)
	a[0] = 1e30
	multiply := func(e *kernels.Engine) []float32 {
		c := make([]float32, m*n)
		kernels.Gemm(e, 1, kernels.Dense(m, k, a), kernels.Dense(k, n, b), 0, kernels.Dense(m, n, c))
		return c
	}
	plain := multiply(engineFor(nil))
	for name, e := range winogradEngines[float32](t, "mc=99 threads=2 split=m") {
		first := multiply(e)
		if !slices.Equal(first[:n], plain[:n]) || e.Threads() > 1 && slices.Equal(first, plain) {
			t.Errorf("%s: want the plain bits in the first task alone", name)
		}
		for range scaled(300) {
			if !slices.Equal(multiply(e), first) {
				t.Fatalf("%s: the bits have changed", name)
			}
		}
	}
}

// A split along K takes the blocks in another order when the call gets no help.
func TestABlockThatCannotBeScaledLeavesTheOthersAsTheyWere(t *testing.T) {
	const m, n, k = 32, 128, 300
	r := seeded(6)
	a, b := uniform[float32](r, m*k), uniform[float32](r, k*n)
	oddA, oddB := slices.Clone(a), slices.Clone(b)
	oddA[0], oddB[0] = 1e30, 1e30
	lastRow := func(e *kernels.Engine, a, b []float32) []float32 {
		c := make([]float32, m*n)
		kernels.Gemm(e, 1, kernels.Dense(m, k, a), kernels.Dense(k, n, b), 0, kernels.Dense(m, n, c))
		return c[len(c)-n/2:]
	}
	for _, blocks := range []string{"mc=32 nc=64", "mc=16 nc=128", "mc=16 nc=64 rows-first"} {
		for name, e := range winogradEngines[float32](t, blocks+" threads=1") {
			want := lastRow(e, a, b)
			if strings.Contains(blocks, "nc=64") && !slices.Equal(lastRow(e, a, oddB), want) {
				t.Errorf("%s, %s: the first block of B changes the bits of the second", name, blocks)
			}
			if strings.Contains(blocks, "mc=16") && !slices.Equal(lastRow(e, oddA, b), want) {
				t.Errorf("%s, %s: the first block of A changes the bits of the second", name, blocks)
			}
		}
	}
}

func TestAPlanForFastMathServesNoOtherEngine(t *testing.T) {
	const size = 200
	var plan profiles.Plan
	p := squareProblem(size).WithFastMath()
	for _, e := range winogradEngines[float32](t, "") {
		plan = e.Explain(p).Plan
	}
	bundle := new(profiles.Bundle)
	profile := bundle.For(profiles.ThisCPU())
	profile.Put(profiles.Entry{Problem: p, ThreadLimit: 1, Plan: &plan})
	profile.Put(profiles.Entry{Problem: squareProblem(size), ThreadLimit: 1, Plan: &plan}) // as if edited by hand
	for _, fastMath := range []bool{false, true} {
		e := kernels.NewEngine(kernels.Config{Threads: 1, FastMath: fastMath})
		if err := e.Use(bundle, profiles.Exact); err != nil {
			t.Fatal(err)
		}
		a := kernels.Dense(size, size, uniform[float32](seeded(1), size*size))
		kernels.Gemm(e, 1, a, a, 0, kernels.Dense(size, size, make([]float32, size*size)))
		status := e.Status()
		if (status.TunedCalls == 1) != fastMath || !strings.Contains(strings.Join(status.Rejected, ""), "FastMath") {
			t.Errorf("with FastMath %t, the status is %+v", fastMath, status)
		}
	}
}

// Layers share their rounded activations only if they round alike.
func TestLinearAllWithFastMath(t *testing.T) {
	const m, n, k = 64, 96, 512
	r, e := seeded(6), kernels.NewEngine(kernels.Config{FastMath: true, Threads: 1})
	a := kernels.Dense(m, k, uniform[float32](r, m*k))
	var layers []kernels.Layer
	var got, want [][]float32
	for i, format := range []kernels.Format{kernels.Q4_K, kernels.Q8_0, kernels.Q6_K, kernels.F16} {
		w := must(kernels.NewWeights(format, n, k, randomWeights(r, format, n*k)))
		got, want = append(got, make([]float32, m*n)), append(want, make([]float32, m*n))
		layers = append(layers, kernels.Layer{C: kernels.Dense(m, n, got[i]), W: w})
		kernels.Linear(e, kernels.Dense(m, n, want[i]), a, w, kernels.Fused{})
	}
	kernels.LinearAll(e, a, layers...)
	for i := range layers {
		compare(t, got[i], want[i], layers[i].W.Format())
	}
}

func TestTheHeuristicUsesTheIdentityWhereItIsKnownToWin(t *testing.T) {
	features := []string{"avx2", "avx512bw", "avx512dq", "avx512f", "avx512vl", "f16c", "fma"}
	zen5 := profiles.CPU{Arch: "amd64", Vendor: "AuthenticAMD", Family: 26, Model: 2, Features: features}
	other := profiles.CPU{Arch: "amd64", Vendor: "GenuineIntel", Family: 6, Model: 207, Features: features}
	uses := func(p profiles.Problem, cpu profiles.CPU) bool {
		return micro.Lookup(plans.Heuristic(p, cpu, 1).Kernel).Winograd != nil
	}
	large := squareProblem(700)
	if !uses(large.WithFastMath(), zen5) || uses(large, zen5) || uses(large.WithFastMath(), other) {
		t.Error("want the identity only with FastMath on Zen 5")
	}
}
