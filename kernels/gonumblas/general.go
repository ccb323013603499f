package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// Calls with a negative increment do not go to gonum, whose assembly for Ger gets them wrong.

// Sgemv computes y = alpha·op(A)·x + beta·y.
func (impl Implementation) Sgemv(tA blas.Transpose, m, n int, alpha float32, a []float32, lda int, x []float32, incX int, beta float32, y []float32, incY int) {
	if isSmallMatrix(m, n) && incX|incY > 0 {
		impl.stock.Sgemv(tA, m, n, alpha, a, lda, x, incX, beta, trimmed(tA, n, y, incY), incY)
		return
	}
	gemv(impl.Engine, tA, m, n, alpha, a, lda, x, incX, beta, y, incY)
}

// Dgemv is [Implementation.Sgemv] for float64.
func (impl Implementation) Dgemv(tA blas.Transpose, m, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	if isSmallMatrix(m, n) && incX|incY > 0 {
		impl.stock.Dgemv(tA, m, n, alpha, a, lda, x, incX, beta, trimmed(tA, n, y, incY), incY)
		return
	}
	gemv(impl.Engine, tA, m, n, alpha, a, lda, x, incX, beta, y, incY)
}

// trimmed cuts y after the result of a transposed Gemv, where gonum may clear all of the slice.
func trimmed[T any](tA blas.Transpose, n int, y []T, incY int) []T {
	if tA != blas.NoTrans && incY == 1 && uint(n) < uint(len(y)) {
		return y[:n]
	}
	return y
}

// Sger computes A += alpha·x·yᵀ.
func (impl Implementation) Sger(m, n int, alpha float32, x []float32, incX int, y []float32, incY int, a []float32, lda int) {
	if isSmallGer[float32](m, n) && incX|incY > 0 {
		impl.stock.Sger(m, n, alpha, x, incX, y, incY, a, lda)
		return
	}
	ger(m, n, alpha, x, incX, y, incY, a, lda)
}

// Dger is [Implementation.Sger] for float64.
func (impl Implementation) Dger(m, n int, alpha float64, x []float64, incX int, y []float64, incY int, a []float64, lda int) {
	if isSmallGer[float64](m, n) && incX|incY > 0 {
		impl.stock.Dger(m, n, alpha, x, incX, y, incY, a, lda)
		return
	}
	ger(m, n, alpha, x, incX, y, incY, a, lda)
}

func gemv[T kernels.Float](e *kernels.Engine, tA blas.Transpose, m, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int) {
	transposed := isTransposed(tA)
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	va := operand(m, n, false, a, lda, badLdA).TransposedIf(transposed)
	require(incX != 0, zeroIncX)
	require(incY != 0, zeroIncY)
	if m == 0 || n == 0 {
		return
	}
	rows, cols := va.Dims()
	vx, vy := vectorOf(cols, x, incX, shortX), vectorOf(rows, y, incY, shortY)
	requireData(va, a, shortA)

	r := hostRoutines[T]()
	if m*n >= largeGemv || alpha == 0 || r.isa == micro.Portable {
		gemvOnEngine(e, alpha, va, vx, beta, vy)
		return
	}
	var work []T
	if transposed && vy.inc != 1 || !transposed && vx.inc != 1 {
		var loan *scratch.Buffer
		work, loan = borrow[T](n, m, n, 1)
		defer loan.Return()
	}
	if !transposed {
		r.dotRows(alpha, va, vx.gather(work), beta, vy)
		return
	}
	sum := vy.gather(work)
	r.sumRows(alpha, va, vx, beta, sum)
	vy.scatter(sum)
}

// gemvOnEngine computes y = alpha·a·x + beta·y. A vector with gaps goes through scratch in pieces.
func gemvOnEngine[T kernels.Float](e *kernels.Engine, alpha T, a view.Matrix[T], x vector[T], beta T, y vector[T]) {
	if x.inc == 1 && y.inc == 1 {
		multiplyAdd(e, alpha, a, x.column(), beta, y.column())
		return
	}
	height, depth := min(y.n, longestRow), min(x.n, longestRow)
	work, loan := borrow[T](height+depth, y.n, x.n, 1)
	defer loan.Return()
	for i := 0; i < y.n; i += height {
		yi := y.part(i, min(height, y.n-i))
		sum, factor := yi.gather(work), beta
		for j := 0; j < x.n; j += depth {
			xj := x.part(j, min(depth, x.n-j)).gather(work[height:])
			multiplyAdd(e, alpha, a.Block(i, j, yi.n, xj.n), xj.column(), factor, sum.column())
			factor = 1
		}
		yi.scatter(sum)
	}
}

func ger[T kernels.Float](m, n int, alpha T, x []T, incX int, y []T, incY int, a []T, lda int) {
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	va := operand(m, n, false, a, lda, badLdA)
	require(incX != 0, zeroIncX)
	require(incY != 0, zeroIncY)
	if m == 0 || n == 0 {
		return
	}
	vx, vy := vectorOf(m, x, incX, shortX), vectorOf(n, y, incY, shortY)
	requireData(va, a, shortA)
	if alpha == 0 {
		return
	}
	if !hasVectors() {
		rankOneByElements(alpha, vx, vy, va)
		return
	}

	r, height, width := hostRoutines[T](), m, min(n, longestRow)
	if m*width > largestBlock {
		height = largestBlock / width
	}
	var work []T
	if vy.inc != 1 {
		var loan *scratch.Buffer
		work, loan = borrow[T](width, m, n, 1)
		defer loan.Return()
	}
	for j := 0; j < n; j += width {
		yj := vy.part(j, min(width, n-j)).gather(work)
		for i := 0; i < m; i += height {
			xi := vx.part(i, min(height, m-i))
			r.rankOne(alpha, xi, yj, va.Block(i, j, xi.n, yj.n))
		}
	}
}

//nolint:unconvert // The conversion keeps arm64 from fusing, and so rounding differently.
func rankOneByElements[T kernels.Float](alpha T, x, y vector[T], a view.Matrix[T]) {
	for i := range a.Height {
		line, factor := a.Line(i), alpha**x.at(i)
		for j := range line {
			line[j] += T(factor * *y.at(j))
		}
	}
}
