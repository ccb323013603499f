package gonumblas_test

import (
	"math"
	"math/cmplx"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/alloctest"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gonumblas"
)

func TestZeroInADoesNotHideNaN(t *testing.T) {
	a, b := []float64{0, 1}, []float64{math.NaN(), 2}
	got, hidden := []float64{0}, []float64{0}
	ours.Dgemm(blas.NoTrans, blas.NoTrans, 1, 1, 2, 1, a, 2, b, 1, 0, got, 1)
	stock.Dgemm(blas.NoTrans, blas.NoTrans, 1, 1, 2, 1, a, 2, b, 1, 0, hidden, 1)
	if !math.IsNaN(got[0]) || hidden[0] != 2 {
		t.Errorf("0·NaN + 1·2 is %v here and %v in gonum; the docs say NaN and 2", got[0], hidden[0])
	}
}

func TestInfReachesOnlyTheRowsThatDependOnIt(t *testing.T) {
	const n, cols, spoiled = 21, 3, 12
	a := slices.Repeat([]float64{1}, n*n)
	for name, routine := range map[string]func(blas.Side, blas.Uplo, blas.Transpose, blas.Diag, int, int, float64, []float64, int, []float64, int){
		"Dtrmm": ours.Dtrmm, "Dtrsm": ours.Dtrsm,
	} {
		b := make([]float64, n*cols)
		b[spoiled*cols] = math.Inf(1)
		routine(blas.Left, blas.Lower, blas.NoTrans, blas.NonUnit, n, cols, 1, a, n, b, cols)
		for i, v := range b {
			if depends := i%cols == 0 && i/cols >= spoiled; (v != 0) != depends {
				t.Errorf("%s: element %d,%d is %v", name, i/cols, i%cols, v)
			}
		}
	}
}

func TestRealAlphaKeepsComplexInfinities(t *testing.T) {
	c := []complex128{0}
	ours.Zgemm(blas.NoTrans, blas.NoTrans, 1, 1, 1, 2, []complex128{1 + 1i}, 1, []complex128{complex(math.Inf(1), 0)}, 1, 0, c, 1)
	if c[0] != cmplx.Inf() {
		t.Errorf("2·(1+i)·Inf = %v", c[0])
	}
}

// everyRoutine returns a function that calls each float64 and complex128 routine, and their outputs.
func everyRoutine(impl gonumblas.Implementation, n int) (run func(), reals []float64, complexes []complex128) {
	a, b, c := randomDense(n, n, 1).RawMatrix().Data, randomDense(n, n, 2).RawMatrix().Data, make([]float64, n*n)
	for i := range n {
		a[i*n+i] += float64(n)
	}
	za, zc := each(b, func(v float64) complex128 { return complex(v, 1-v) }), make([]complex128, n*n)
	return func() {
		impl.Dgemm(blas.NoTrans, blas.Trans, n, n, n, 1, a, n, b, n, 0, c, n)
		impl.Dsymm(blas.Right, blas.Upper, n, n, 1, a, n, b, n, 1, c, n)
		impl.Dsyrk(blas.Lower, blas.Trans, n, n, 1, a, n, 1, c, n)
		impl.Dsyr2k(blas.Upper, blas.NoTrans, n, n, 1, a, n, b, n, 1, c, n)
		impl.Dtrmm(blas.Left, blas.Upper, blas.NoTrans, blas.NonUnit, n, n, 1, a, n, c, n)
		impl.Dtrsm(blas.Right, blas.Lower, blas.Trans, blas.NonUnit, n, n, 1, a, n, c, n)
		impl.Dgemv(blas.Trans, n, n, 1, a, n, b, -2, 1, c, -3)
		impl.Dger(n, n, 1, a, 2, b, 3, c, n)
		impl.Dsymv(blas.Upper, n, 1, a, n, b, 2, 1, c, 3)
		impl.Dsyr2(blas.Lower, n, 1, a, 2, b, 3, c, n)
		impl.Dtrmv(blas.Upper, blas.Trans, blas.Unit, n, a, n, c, 2)
		impl.Dtrsv(blas.Lower, blas.NoTrans, blas.NonUnit, n, a, n, c, -1)
		impl.Zgemm(blas.ConjTrans, blas.Trans, n, n, n, 1i, za, n, za, n, 0, zc, n)
	}, c, zc
}

func TestWarmCallsAllocateNothing(t *testing.T) {
	run, _, _ := everyRoutine(ours, 130)
	alloctest.WantNone(t, "a warm call", run)
}

// There are more callers than scratch buffers, so a routine that held two of a class would hang.
func TestManyCallersGetTheBitsOfOneThread(t *testing.T) {
	const n = 70
	engine := kernels.NewEngine(kernels.Config{Threads: 1})
	defer engine.Close()
	run, wantReals, wantComplexes := everyRoutine(gonumblas.Implementation{Engine: engine}, n)
	run()
	if status := engine.Status(); status.HeuristicCalls == 0 {
		t.Error("the implementation's engine ran nothing")
	}
	var callers sync.WaitGroup
	for range 32 {
		callers.Go(func() {
			run, reals, complexes := everyRoutine(ours, n)
			if run(); !slices.Equal(reals, wantReals) || !slices.Equal(complexes, wantComplexes) {
				t.Error("results differ")
			}
		})
	}
	callers.Wait()
}
