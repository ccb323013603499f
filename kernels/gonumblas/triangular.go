package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/internal/view"
)

// A triangle is a square view of which only one half is read.
type triangle[T kernels.Float] struct {
	view.Matrix[T]
	upper bool
	unit  bool // the diagonal is taken to be ones
}

func trsm[T kernels.Float](e *kernels.Engine, s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int) {
	if va, vb, ok := triangularOperands(s, ul, tA, d, m, n, a, lda, b, ldb); ok && alpha == 0 {
		view.Scale(vb, 0)
	} else if ok {
		va.solve(e, alpha, vb)
	}
}

func trmm[T kernels.Float](e *kernels.Engine, s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int) {
	if va, vb, ok := triangularOperands(s, ul, tA, d, m, n, a, lda, b, ldb); ok && alpha == 0 {
		view.Scale(vb, 0)
	} else if ok {
		va.multiply(e, alpha, vb)
	}
}

// smallTrsv is the size below which gonum's own Trsv is the faster.
const smallTrsv = 128

func trsv[T kernels.Float](e *kernels.Engine, ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []T, lda int, x []T, incX int) {
	upper, transposed, unit := isUpper(ul), isTransposed(tA), isUnit(d)
	va := operand(n, n, transposed, a, lda, badLdA)
	require(incX != 0, zeroIncX)
	requireData(va, a, shortA)
	vx := column(n, x, incX, shortX)
	if incX < 0 {
		reverse(vx)
		defer reverse(vx)
	}
	triangle[T]{va, upper != transposed, unit}.solve(e, 1, vx)
}

// triangularOperands checks the arguments of Trsm or Trmm, and reports whether there is a result to
// compute. A triangle on the right is brought to the left by transposing both operands.
func triangularOperands[T kernels.Float](s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, a []T, lda int, b []T, ldb int) (_ triangle[T], _ view.Matrix[T], ok bool) {
	right, upper, transposed, unit := isRight(s), isUpper(ul), isTransposed(tA), isUnit(d)
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	k := m
	if right {
		k, transposed = n, !transposed
	}
	va := operand(k, k, transposed, a, lda, badLdA)
	vb := operand(m, n, false, b, ldb, badLdB)
	if ok = m > 0 && n > 0; ok {
		requireData(va, a, shortA)
		requireData(vb, b, shortB)
	}
	return triangle[T]{va, upper != transposed, unit}, vb.TransposedIf(right), ok
}

// split cuts a and b in two, such that a·b has the parts a1·b1 and a21·b1 + a2·b2.
// For an upper triangle, part 1 is the one at the bottom.
func (a triangle[T]) split(b view.Matrix[T]) (a1, a2 triangle[T], a21, b1, b2 view.Matrix[T]) {
	h := half(a.Height, triangleLeaf)
	topLeft, topRight, bottomLeft, bottomRight := a.Quarters(h)
	top, bottom := b.SplitRows(h)
	a1, a2 = a, a
	if a.upper {
		a1.Matrix, a2.Matrix = bottomRight, topLeft
		return a1, a2, topRight, bottom, top
	}
	a1.Matrix, a2.Matrix = topLeft, bottomRight
	return a1, a2, bottomLeft, top, bottom
}

// solve computes b = alpha·a⁻¹·b.
func (a triangle[T]) solve(e *kernels.Engine, alpha T, b view.Matrix[T]) {
	if a.Height <= triangleLeaf {
		a.applyLeaf(true, alpha, b)
		return
	}
	a1, a2, a21, b1, b2 := a.split(b)
	a1.solve(e, alpha, b1)
	multiplyAdd(e, -1, a21, b1, alpha, b2)
	a2.solve(e, 1, b2)
}

// multiply computes b = alpha·a·b.
func (a triangle[T]) multiply(e *kernels.Engine, alpha T, b view.Matrix[T]) {
	if a.Height <= triangleLeaf {
		a.applyLeaf(false, alpha, b)
		return
	}
	a1, a2, a21, b1, b2 := a.split(b)
	a2.multiply(e, alpha, b2)
	multiplyAdd(e, alpha, a21, b1, 1, b2)
	a1.multiply(e, alpha, b1)
}
