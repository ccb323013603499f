package gonumblas_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/measure"
)

// An operation prepares its operands for a size, and returns the work to time.
type operation struct {
	name    string
	largest int
	prepare func(n int) func()
}

var matOperations = []operation{
	{"Mul", 1000, func(n int) func() {
		a, b, c := randomDense(n, n, 1), randomDense(n, n, 2), new(mat.Dense)
		return func() { c.Mul(a, b) }
	}},
	{"MulVec", 1000, func(n int) func() {
		a, x, y := randomDense(n, n, 1), randomDense(n, 1, 2).ColView(0), new(mat.VecDense)
		return func() { y.MulVec(a, x) }
	}},
	{"Solve", 1000, func(n int) func() { return solve(randomDense(n, n, 1)) }},
	// With a heavy diagonal, the condition estimate calls Trsv. Otherwise it goes down columns itself.
	{"SolveDominant", 1000, func(n int) func() { return solve(dominant(n)) }},
	{"LeastSquares", 1000, func(n int) func() { return solve(randomDense(2*n, n, 1)) }},
	{"Inverse", 1000, func(n int) func() {
		a, inverse := randomDense(n, n, 1), new(mat.Dense)
		return func() { succeed(inverse.Inverse(a) == nil) }
	}},
	{"LU", 1000, func(n int) func() {
		a, lu := randomDense(n, n, 1), new(mat.LU)
		return func() { lu.Factorize(a) }
	}},
	{"Cholesky", 1000, func(n int) func() { return cholesky(randomCovariance(n)) }},
	{"CholeskyDominant", 1000, func(n int) func() { return cholesky(mat.NewSymDense(n, dominant(n).RawMatrix().Data)) }},
	{"QR", 1000, func(n int) func() {
		a, qr := randomDense(n, n, 1), new(mat.QR)
		return func() { qr.Factorize(a) }
	}},
	{"SVD", 1000, func(n int) func() { return svd(n, mat.SVDNone) }},
	{"SVDVectors", 300, func(n int) func() { return svd(n, mat.SVDThin) }},
	{"EigenSym", 1000, func(n int) func() { return eigenSym(n, false) }},
	{"EigenSymVectors", 300, func(n int) func() { return eigenSym(n, true) }},
}

func succeed(ok bool) {
	if !ok {
		panic("the operation failed")
	}
}

func dominant(n int) *mat.Dense {
	a := randomDense(n, n, 1)
	for i := range n {
		a.Set(i, i, float64(n+4))
	}
	return a
}

func solve(a *mat.Dense) func() {
	b, x := randomDense(a.RawMatrix().Rows, 1, 2), new(mat.Dense)
	return func() { succeed(x.Solve(a, b) == nil) }
}

func cholesky(a *mat.SymDense) func() {
	var c mat.Cholesky
	return func() { succeed(c.Factorize(a)) }
}

func svd(n int, kind mat.SVDKind) func() {
	a, f := randomDense(n, n, 1), new(mat.SVD)
	return func() { succeed(f.Factorize(a, kind)) }
}

func eigenSym(n int, vectors bool) func() {
	a, f := randomCovariance(n), new(mat.EigenSym)
	return func() { succeed(f.Factorize(a, vectors)) }
}

// BenchmarkMat times gonum's mat package on stock gonum and on ours in turn.
func BenchmarkMat(b *testing.B) {
	for _, op := range matOperations {
		for _, n := range []int{2, 3, 4, 6, 8, 16, 32, 64, 128, 300, 800, 1000} {
			if n <= op.largest {
				b.Run(fmt.Sprintf("%s/%d", op.name, n), func(b *testing.B) {
					use(b, ours)
					againstStock(b, op.prepare(n))
				})
			}
		}
	}
}

// BenchmarkRoutine times single routines on n×n matrices, with contiguous vectors and with columns.
func BenchmarkRoutine(b *testing.B) {
	const upper, plain, trans, nonUnit = blas.Upper, blas.NoTrans, blas.Trans, blas.NonUnit
	var n, inc int
	var a, c, x, y, identity []float64 // Nearly the identity, so that repeated calls stay in range.
	bi := blas64.Implementation
	for _, r := range []struct {
		name    string
		vectors bool
		call    func()
	}{
		{"Nrm2", true, func() { bi().Dnrm2(n, x, inc) }},
		{"Iamax", true, func() { bi().Idamax(n, x, inc) }},
		{"Swap", true, func() { bi().Dswap(n, x, inc, y, inc) }},
		{"GemvN", true, func() { bi().Dgemv(plain, n, n, 1, a, n, x, inc, 0, y, inc) }},
		{"GemvT", true, func() { bi().Dgemv(trans, n, n, 1, a, n, x, inc, 0, y, inc) }},
		{"Ger", true, func() { bi().Dger(n, n, 1, x, inc, y, 1, c, n) }},
		{"Symv", true, func() { bi().Dsymv(upper, n, 1, a, n, x, inc, 0, y, inc) }},
		{"Syr2", true, func() { bi().Dsyr2(upper, n, 1, x, inc, y, inc, c, n) }},
		{"TrsvN", true, func() { bi().Dtrsv(upper, plain, nonUnit, n, identity, n, x, inc) }},
		{"TrsvT", true, func() { bi().Dtrsv(upper, trans, nonUnit, n, identity, n, x, inc) }},
		{"Trmv", true, func() { bi().Dtrmv(upper, plain, nonUnit, n, identity, n, x, inc) }},
		{"TrsmColumn", false, func() { bi().Dtrsm(blas.Left, upper, plain, nonUnit, n, 1, 1, identity, n, c, 1) }},
		{"TrsmLeft", false, func() { bi().Dtrsm(blas.Left, upper, plain, nonUnit, n, n, 1, identity, n, c, n) }},
		{"TrsmRight", false, func() { bi().Dtrsm(blas.Right, upper, plain, nonUnit, n, n, 1, identity, n, c, n) }},
		{"TrmmRight", false, func() { bi().Dtrmm(blas.Right, upper, plain, nonUnit, n, n, 1, identity, n, c, n) }},
		{"Symm", false, func() { bi().Dsymm(blas.Left, upper, n, n, 1, a, n, x, n, 0, c, n) }},
		{"Syrk", false, func() { bi().Dsyrk(upper, plain, n, n, 1, a, n, 0, c, n) }},
	} {
		for _, layout := range []string{"contiguous", "column"} {
			for _, n = range []int{2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 300, 800} {
				if inc = 1; layout == "column" {
					inc = n
				}
				if inc > 1 && !r.vectors {
					continue
				}
				b.Run(fmt.Sprintf("%s/%s/%d", r.name, layout, n), func(b *testing.B) {
					a = randomDense(n, n, 1).RawMatrix().Data
					c, x, y = slices.Clone(a), slices.Clone(a), slices.Clone(a)
					identity = each(a, func(v float64) float64 { return v * 1e-12 })
					for i := range n {
						identity[i*n+i] = 1
					}
					use(b, ours)
					againstStock(b, r.call)
				})
			}
		}
	}
}

// againstStock reports the time of work on both implementations, and the median ratio of the pairs.
func againstStock(b *testing.B, work func()) {
	const shortestTurn = 200e-6 // seconds, to hide the clock
	calls := 1
	turn := func(impl blas.Float64) float64 {
		blas64.Use(impl)
		start := time.Now()
		for range calls {
			work()
		}
		return time.Since(start).Seconds() / float64(calls)
	}
	if turn(ours) < 100*shortestTurn { // The first call may be slow for setting things up.
		for turn(ours)*float64(calls) < shortestTurn {
			calls *= 2
		}
	}
	var before, after measure.Times
	for b.Loop() {
		before, after = append(before, turn(stock)), append(after, turn(ours))
	}
	b.ReportMetric(1e9*after.Median(), "ns/op")
	b.ReportMetric(1e9*before.Median(), "stock-ns/op")
	b.ReportMetric(paired.Compare(before, after, 0.95).Ratio, "speedup")
}
