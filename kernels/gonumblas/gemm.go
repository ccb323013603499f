package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/kernels"
)

// Sgemm computes C = alpha·op(A)·op(B) + beta·C.
func (impl Implementation) Sgemm(tA, tB blas.Transpose, m, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	gemm(impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Dgemm is [Implementation.Sgemm] for float64.
func (impl Implementation) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	gemm(impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

func gemm[T kernels.Float](e *kernels.Engine, tA, tB blas.Transpose, m, n, k int, alpha T, a []T, lda int, b []T, ldb int, beta T, c []T, ldc int) {
	if va, vb, vc, ok := gemmOperands(tA, tB, m, n, k, a, lda, b, ldb, c, ldc); ok {
		multiplyAdd(e, alpha, va, vb, beta, vc)
	}
}
