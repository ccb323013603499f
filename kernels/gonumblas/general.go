package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/internal/view"
)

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
	vx, vy := column(cols, x, incX, shortX), column(rows, y, incY, shortY)
	requireData(va, a, shortA)

	if incY < 0 {
		reverse(vy)
		defer reverse(vy)
	}
	if incX > 0 {
		multiplyAdd(e, alpha, va, vx, beta, vy)
		return
	}
	// Others may be reading x, so it is reversed into scratch, a piece at a time.
	const piece = 4096
	work, loan := borrow[T](min(cols, piece), m, n, 1)
	defer loan.Return()
	for j := 0; j < cols; j += piece {
		count := min(piece, cols-j)
		for i := range count {
			work[i] = x[(cols-1-j-i)*vx.Pitch()]
		}
		multiplyAdd(e, alpha, va.Block(0, j, rows, count), dense(count, 1, work), beta, vy)
		beta = 1
	}
}

// column returns a vector's elements in the order of memory, which is backwards if inc is negative.
func column[T any](n int, data []T, inc int, short string) view.Matrix[T] {
	v := view.Of(data, view.Stored(n, 1, max(inc, -inc), false))
	requireData(v, data, short)
	return v
}

func reverse[T any](column view.Matrix[T]) {
	data, step := column.Elements(), column.Pitch()
	for i, j := 0, (column.Height-1)*step; i < j; i, j = i+step, j-step {
		data[i], data[j] = data[j], data[i]
	}
}
