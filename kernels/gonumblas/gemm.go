package gonumblas

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// Sgemm computes C = alpha·op(A)·op(B) + beta·C.
func (impl Implementation) Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	var p micro.SmallArgs
	p.A, p.B, p.C = start(a), start(b), start(c)
	p.Alpha, p.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
	p.Rows, p.Cols, p.K = m, n, k
	p.ARow, p.BRow, p.CRow = lda, ldb, ldc
	if !multiplySmall(impl.Engine, profiles.F32, &p, tA, tB, len(a), len(b), len(c)) {
		gemm(impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

// Dgemm is [Implementation.Sgemm] for float64.
func (impl Implementation) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	var p micro.SmallArgs
	p.A, p.B, p.C = start(a), start(b), start(c)
	p.Alpha, p.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
	p.Rows, p.Cols, p.K = m, n, k
	p.ARow, p.BRow, p.CRow = lda, ldb, ldc
	if !multiplySmall(impl.Engine, profiles.F64, &p, tA, tB, len(a), len(b), len(c)) {
		gemm(impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
	}
}

func gemm[T kernels.Float](e *kernels.Engine, tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) {
	if va, vb, vc, ok := gemmOperands(tA, tB, m, n, k, a, lda, b, ldb, c, ldc); ok {
		multiplyAdd(e, alpha, va, vb, beta, vc)
	}
}

func start[T any](data []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(data)) }

// multiplySmall computes a small product whose arguments are plainly right, and reports whether it did.
// Making views would take longer than the product. p has the strides as gonum gives them, in ARow, BRow
// and CRow, and the slices have these lengths.
func multiplySmall(e *kernels.Engine, t profiles.Type, p *micro.SmallArgs, tA, tB blas.Transpose, a, b, c int) bool {
	if e == nil {
		e = kernels.Default()
	}
	m, n, k := p.Rows, p.Cols, p.K
	lda, ldb, ldc := p.ARow, p.BRow, p.CRow
	size := 4 << (t & 1)
	if !schedule.IsSmall(m, n, k) || p.Alpha == 0 || uint(lda|ldb|ldc) >= 1<<30 {
		return false
	}
	// These return the elements from an operand's first to its last, or too many if it is wrong.
	length := func(lines, width, stride int) uint { return uint((lines-1)*stride+width) | uint((stride-width)>>31) }
	operand := func(t blas.Transpose, rows, cols, stride int, row, col *int) uint {
		if t == blas.NoTrans {
			*row, *col = stride*size, size
			return length(rows, cols, stride)
		}
		*row, *col = size, stride*size
		return length(cols, rows, stride)
	}
	needA := operand(tA, m, k, lda, &p.ARow, &p.ACol)
	needB := operand(tB, k, n, ldb, &p.BRow, &p.BCol)
	needC := length(m, n, ldc)
	if needA > uint(a) || needB > uint(b) || needC > uint(c) {
		return false
	}
	if tA != blas.NoTrans && tA != blas.Trans || tB != blas.NoTrans && tB != blas.Trans {
		return false
	}
	p.CRow = ldc * size
	small := (*engine.Engine)(e).Small(t, engine.ShapeHash(m, n, k), p.A, p.B, p.C, int(needA)*size, int(needB)*size, int(needC)*size)
	if small != nil {
		small.Multiply(p, tA != blas.NoTrans, tB != blas.NoTrans)
	}
	return small != nil
}
