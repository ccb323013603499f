package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// symmetricLeaf is the size of the diagonal blocks that go through scratch as whole squares.
const symmetricLeaf = 64

func symm[T kernels.Float](e *kernels.Engine, s blas.Side, ul blas.Uplo, m, n int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) {
	right, upper := isRight(s), isUpper(ul)
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	k := m
	if right {
		k = n
	}
	va := operand(k, k, upper, a, lda, badLdA) // An upper triangle is a transposed lower one.
	vb := operand(m, n, false, b, ldb, badLdB)
	vc := operand(m, n, false, c, ldc, badLdC)
	if m == 0 || n == 0 {
		return
	}
	requireData(va, a, shortA)
	requireData(vb, b, shortB)
	requireData(vc, c, shortC)

	if alpha == 0 {
		view.Scale(vc, beta)
		return
	}
	work, loan := borrow[T](symmetricLeaf*symmetricLeaf, m, n, k)
	defer loan.Return()
	multiplySymmetric(e, alpha, va, vb.TransposedIf(right), beta, vc.TransposedIf(right), work)
}

// multiplySymmetric computes c = alpha·a·b + beta·c from the lower triangle of a.
func multiplySymmetric[T kernels.Float](e *kernels.Engine, alpha T, a, b view.Matrix[T], beta T, c view.Matrix[T], work []T) {
	n := a.Height
	if n <= symmetricLeaf {
		row, col := a.Steps()
		data := a.Elements()
		for i := range n {
			for j := range i + 1 {
				v := data[i*row+j*col]
				work[i*n+j], work[j*n+i] = v, v
			}
		}
		multiplyAdd(e, alpha, dense(n, n, work), b, beta, c)
		return
	}
	h := half(n, symmetricLeaf)
	a11, _, a21, a22 := a.Quarters(h)
	b1, b2 := b.SplitRows(h)
	c1, c2 := c.SplitRows(h)
	multiplySymmetric(e, alpha, a11, b1, beta, c1, work)
	multiplyAdd(e, alpha, a21.T(), b2, 1, c1)
	multiplySymmetric(e, alpha, a22, b2, beta, c2, work)
	multiplyAdd(e, alpha, a21, b1, 1, c2)
}

func syrk[T kernels.Float](e *kernels.Engine, ul blas.Uplo, tA blas.Transpose, n, k int, alpha T, a []T, lda int, beta T, c []T, ldc int) {
	if va, _, vc, ok := updateOperands(ul, tA, n, k, a, lda, a, lda, c, ldc); ok {
		updateTriangle(e, ul == blas.Upper, alpha, va, va, beta, vc)
	}
}

func syr2k[T kernels.Float](e *kernels.Engine, ul blas.Uplo, tA blas.Transpose, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) {
	if va, vb, vc, ok := updateOperands(ul, tA, n, k, a, lda, b, ldb, c, ldc); ok {
		updateTriangle(e, ul == blas.Upper, alpha, va, vb, beta, vc)
		updateTriangle(e, ul == blas.Upper, alpha, vb, va, 1, vc)
	}
}

// updateOperands checks the arguments of a rank update, and reports whether there is a result to compute.
func updateOperands[T any](ul blas.Uplo, tA blas.Transpose, n, k int, a []T, lda int, b []T, ldb int, c []T, ldc int) (va, vb, vc view.Matrix[T], ok bool) {
	isUpper(ul)
	tB := blas.Trans
	if isTransposed(tA) {
		tB = blas.NoTrans
	}
	require(n >= 0, nLT0)
	va, vb, vc, ok = gemmOperands(tA, tB, n, n, k, a, lda, b, ldb, c, ldc)
	return va, vb.T(), vc, ok
}

// updateTriangle computes one triangle of c = alpha·a·bᵀ + beta·c.
func updateTriangle[T kernels.Float](e *kernels.Engine, upper bool, alpha T, a, b view.Matrix[T], beta T, c view.Matrix[T]) {
	n, k := a.Dims()
	if alpha == 0 || k == 0 {
		for i := range n {
			from, to := triangleRow(upper, i, n)
			view.Scale(c.Block(i, from, 1, to-from), beta)
		}
		return
	}
	if n <= symmetricLeaf && k < smallUpdate && n*n*k < smallUpdate {
		updateByElements(upper, alpha, a, b, beta, c)
		return
	}
	if n <= symmetricLeaf {
		updateLeaf(e, upper, alpha, a, b, beta, c)
		return
	}
	h := half(n, symmetricLeaf)
	a1, a2 := a.SplitRows(h)
	b1, b2 := b.SplitRows(h)
	c11, c12, c21, c22 := c.Quarters(h)
	updateTriangle(e, upper, alpha, a1, b1, beta, c11)
	if upper {
		multiplyAdd(e, alpha, a1, b2.T(), beta, c12)
	} else {
		multiplyAdd(e, alpha, a2, b1.T(), beta, c21)
	}
	updateTriangle(e, upper, alpha, a2, b2, beta, c22)
}

func updateLeaf[T kernels.Float](e *kernels.Engine, upper bool, alpha T, a, b view.Matrix[T], beta T, c view.Matrix[T]) {
	n, k := a.Dims()
	work, loan := borrow[T](n*n, n, n, k)
	defer loan.Return()
	square := dense(n, n, work)
	multiplyAdd(e, alpha, a, b.T(), 0, square)
	for i := range n {
		from, to := triangleRow(upper, i, n)
		dst, src := c.Line(i)[from:to], square.Line(i)[from:to]
		if beta == 0 {
			copy(dst, src)
			continue
		}
		for j, v := range src {
			dst[j] = T(beta*dst[j]) + v //nolint:unconvert // Keeps arm64 from fusing, and so rounding differently.
		}
	}
}

//nolint:unconvert // The conversions keep arm64 from fusing, and so rounding differently.
func updateByElements[T kernels.Float](upper bool, alpha T, a, b view.Matrix[T], beta T, c view.Matrix[T]) {
	n, depth := a.Dims()
	aRow, aCol := a.Steps()
	bRow, bCol := b.Steps()
	x, y := a.Elements(), b.Elements()
	for i := range n {
		line := c.Line(i)
		for j, to := triangleRow(upper, i, n); j < to; j++ {
			var sum T
			for k := range depth {
				sum += T(x[i*aRow+k*aCol] * y[j*bRow+k*bCol])
			}
			sum = T(alpha * sum)
			if beta != 0 {
				sum += T(beta * line[j])
			}
			line[j] = sum
		}
	}
}

// triangleRow returns the columns of row i that lie in a triangle of an n×n matrix.
func triangleRow(upper bool, i, n int) (from, to int) {
	if upper {
		return i, n
	}
	return 0, i + 1
}
