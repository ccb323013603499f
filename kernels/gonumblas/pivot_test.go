package gonumblas_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas/testblas"
)

func narrow(x []float64) []float32 { return each(x, func(v float64) float32 { return float32(v) }) }

func TestIamaxMatchesStock(t *testing.T) { eachVectorISA(t, testIamax) }

func testIamax(t *testing.T) {
	testblas.IdamaxTest(t, ours)
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x := make([]float64, 600)
		for i := range x {
			x[i] = float64(rng.IntN(41)-20) + pick(rng, 0, 0, 1e-12) // with ties, also of the leading bits
			if rng.IntN(100) == 0 {
				x[i] = pick(rng, math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1e-310)
			}
		}
		n, inc := rng.IntN(201), pick(rng, 1, 1, 3, -1)
		if got, want := ours.Idamax(n, x, inc), stock.Idamax(n, x, inc); got != want {
			t.Fatalf("Idamax(%d, %v, %d) = %d, want %d", n, x, inc, got, want)
		}
		if got, want := ours.Isamax(n, narrow(x), inc), stock.Isamax(n, narrow(x), inc); got != want {
			t.Fatalf("Isamax(%d, %v, %d) = %d, want %d", n, x, inc, got, want)
		}
	}
	long := randomDense(1, 300_001, 1).RawMatrix().Data
	long[200_003] = -9
	if got := ours.Idamax(len(long), long, 1); got != 200_003 {
		t.Errorf("Idamax of a long vector = %d", got)
	}
}

func TestSwapMatchesStock(t *testing.T) { eachVectorISA(t, testSwap) }

func testSwap(t *testing.T) {
	testblas.DswapTest(t, ours)
	for _, n := range []int{0, 47, 48, 55, 128, 129, 300} {
		for _, inc := range []int{1, 2, -1} {
			got := randomDense(1, 1000, 1).RawMatrix().Data
			want, got32 := slices.Clone(got), narrow(got)
			ours.Dswap(n, got, inc, got[650:], 1)
			ours.Sswap(n, got32, inc, got32[650:], 1)
			stock.Dswap(n, want, inc, want[650:], 1)
			if !slices.Equal(got, want) || !slices.Equal(got32, narrow(want)) {
				t.Errorf("results differ for n=%d, inc=%d", n, inc)
			}
		}
	}
}
