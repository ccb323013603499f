package gonumblas

import "gonum.org/v1/gonum/blas"

// Ssymv computes y = alpha·A·x + beta·y for a symmetric A.
func (impl Implementation) Ssymv(ul blas.Uplo, n int, alpha float32, a []float32, lda int, x []float32, incX int, beta float32, y []float32, incY int) {
	if n < smallSymv || !hasVectors() {
		impl.stock.Ssymv(ul, n, alpha, a, lda, x, incX, beta, y, incY)
		return
	}
	symv(ul, n, alpha, a, lda, x, incX, beta, y, incY)
}

// Dsymv is [Implementation.Ssymv] for float64.
func (impl Implementation) Dsymv(ul blas.Uplo, n int, alpha float64, a []float64, lda int, x []float64, incX int, beta float64, y []float64, incY int) {
	if n < smallSymv || !hasVectors() {
		impl.stock.Dsymv(ul, n, alpha, a, lda, x, incX, beta, y, incY)
		return
	}
	symv(ul, n, alpha, a, lda, x, incX, beta, y, incY)
}

// Ssyr2 computes one triangle of A += alpha·(x·yᵀ + y·xᵀ).
func (impl Implementation) Ssyr2(ul blas.Uplo, n int, alpha float32, x []float32, incX int, y []float32, incY int, a []float32, lda int) {
	if n < smallSymv || !hasVectors() {
		impl.stock.Ssyr2(ul, n, alpha, x, incX, y, incY, a, lda)
		return
	}
	syr2(ul, n, alpha, x, incX, y, incY, a, lda)
}

// Dsyr2 is [Implementation.Ssyr2] for float64.
func (impl Implementation) Dsyr2(ul blas.Uplo, n int, alpha float64, x []float64, incX int, y []float64, incY int, a []float64, lda int) {
	if n < smallSymv || !hasVectors() {
		impl.stock.Dsyr2(ul, n, alpha, x, incX, y, incY, a, lda)
		return
	}
	syr2(ul, n, alpha, x, incX, y, incY, a, lda)
}

// Strmv computes x = op(A)·x for a triangular A.
func (impl Implementation) Strmv(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []float32, lda int, x []float32, incX int) {
	if n < smallTrmv || !hasVectors() {
		impl.stock.Strmv(ul, tA, d, n, a, lda, x, incX)
		return
	}
	trsv(false, ul, tA, d, n, a, lda, x, incX)
}

// Dtrmv is [Implementation.Strmv] for float64.
func (impl Implementation) Dtrmv(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []float64, lda int, x []float64, incX int) {
	if n < smallTrmv || !hasVectors() {
		impl.stock.Dtrmv(ul, tA, d, n, a, lda, x, incX)
		return
	}
	trsv(false, ul, tA, d, n, a, lda, x, incX)
}

// Strsv solves op(A)·z = x for a triangular A, and z replaces x.
func (impl Implementation) Strsv(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []float32, lda int, x []float32, incX int) {
	if n < smallTrsv || !hasVectors() {
		impl.stock.Strsv(ul, tA, d, n, a, lda, x, incX)
		return
	}
	trsv(true, ul, tA, d, n, a, lda, x, incX)
}

// Dtrsv is [Implementation.Strsv] for float64.
func (impl Implementation) Dtrsv(ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []float64, lda int, x []float64, incX int) {
	if n < smallTrsv || !hasVectors() {
		impl.stock.Dtrsv(ul, tA, d, n, a, lda, x, incX)
		return
	}
	trsv(true, ul, tA, d, n, a, lda, x, incX)
}

// Ssymm computes C = alpha·A·B + beta·C, or with B·A if s is [blas.Right], for a symmetric A.
func (impl Implementation) Ssymm(s blas.Side, ul blas.Uplo, m, n int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	if isSmallSymm(s, m, n) {
		impl.stock.Ssymm(s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	symm(impl.Engine, s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Dsymm is [Implementation.Ssymm] for float64.
func (impl Implementation) Dsymm(s blas.Side, ul blas.Uplo, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	if isSmallSymm(s, m, n) {
		impl.stock.Dsymm(s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	symm(impl.Engine, s, ul, m, n, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Ssyrk computes one triangle of C = alpha·op(A)·op(A)ᵀ + beta·C.
func (impl Implementation) Ssyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float32, a []float32, lda int, beta float32, c []float32, ldc int) {
	if isSmallUpdate(tA, n, k, smallSyrk) {
		impl.stock.Ssyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
		return
	}
	syrk(impl.Engine, ul, tA, n, k, alpha, a, lda, beta, c, ldc)
}

// Dsyrk is [Implementation.Ssyrk] for float64.
func (impl Implementation) Dsyrk(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	if isSmallUpdate(tA, n, k, smallSyrk) {
		impl.stock.Dsyrk(ul, tA, n, k, alpha, a, lda, beta, c, ldc)
		return
	}
	syrk(impl.Engine, ul, tA, n, k, alpha, a, lda, beta, c, ldc)
}

// Ssyr2k computes one triangle of C = alpha·(op(A)·op(B)ᵀ + op(B)·op(A)ᵀ) + beta·C.
func (impl Implementation) Ssyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float32, a []float32, lda int, b []float32, ldb int, beta float32, c []float32, ldc int) {
	if isSmallUpdate(tA, n, k, smallSyr2k) {
		impl.stock.Ssyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	syr2k(impl.Engine, ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Dsyr2k is [Implementation.Ssyr2k] for float64.
func (impl Implementation) Dsyr2k(ul blas.Uplo, tA blas.Transpose, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	if isSmallUpdate(tA, n, k, smallSyr2k) {
		impl.stock.Dsyr2k(ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	syr2k(impl.Engine, ul, tA, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Strmm computes B = alpha·op(A)·B, or alpha·B·op(A) if s is [blas.Right], for a triangular A.
func (impl Implementation) Strmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float32, a []float32, lda int, b []float32, ldb int) {
	trsm(impl.Engine, false, s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

// Dtrmm is [Implementation.Strmm] for float64.
func (impl Implementation) Dtrmm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	trsm(impl.Engine, false, s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

// Strsm solves op(A)·X = alpha·B, or X·op(A) = alpha·B if s is [blas.Right], for a triangular A.
// X replaces B.
func (impl Implementation) Strsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float32, a []float32, lda int, b []float32, ldb int) {
	trsm(impl.Engine, true, s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

// Dtrsm is [Implementation.Strsm] for float64.
func (impl Implementation) Dtrsm(s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha float64, a []float64, lda int, b []float64, ldb int) {
	trsm(impl.Engine, true, s, ul, tA, d, m, n, alpha, a, lda, b, ldb)
}

// Cgemm computes C = alpha·op(A)·op(B) + beta·C, where op may also conjugate.
func (impl Implementation) Cgemm(tA, tB blas.Transpose, m, n, k int, alpha complex64, a []complex64, lda int, b []complex64, ldb int, beta complex64, c []complex64, ldc int) {
	if isSmallComplex(m, n, k) {
		impl.stock.Cgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	complexGemm[float32](impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// Zgemm is [Implementation.Cgemm] for complex128.
func (impl Implementation) Zgemm(tA, tB blas.Transpose, m, n, k int, alpha complex128, a []complex128, lda int, b []complex128, ldb int, beta complex128, c []complex128, ldc int) {
	if isSmallComplex(m, n, k) {
		impl.stock.Zgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
		return
	}
	complexGemm[float64](impl.Engine, tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}
