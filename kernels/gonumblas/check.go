package gonumblas

import (
	"math/bits"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/view"
)

// Gonum's messages, which callers and its own tests compare against.
const (
	badTranspose = "blas: illegal transpose"
	badSide      = "blas: illegal side"
	badUplo      = "blas: illegal triangle"
	badDiag      = "blas: illegal diagonal"
	mLT0         = "blas: m < 0"
	nLT0         = "blas: n < 0"
	kLT0         = "blas: k < 0"
	badLdA       = "blas: bad leading dimension of A"
	badLdB       = "blas: bad leading dimension of B"
	badLdC       = "blas: bad leading dimension of C"
	zeroIncX     = "blas: zero x index increment"
	zeroIncY     = "blas: zero y index increment"
	shortA       = "blas: insufficient length of a"
	shortB       = "blas: insufficient length of b"
	shortC       = "blas: insufficient length of c"
	shortX       = "blas: insufficient length of x"
	shortY       = "blas: insufficient length of y"
)

func require(ok bool, message string) {
	if !ok {
		panic(message)
	}
}

func isTransposed(t blas.Transpose) bool {
	require(t == blas.NoTrans || t == blas.Trans || t == blas.ConjTrans, badTranspose)
	return t != blas.NoTrans
}

func isRight(s blas.Side) bool {
	require(s == blas.Left || s == blas.Right, badSide)
	return s == blas.Right
}

func isUpper(ul blas.Uplo) bool {
	require(ul == blas.Lower || ul == blas.Upper, badUplo)
	return ul == blas.Upper
}

func isUnit(d blas.Diag) bool {
	require(d == blas.NonUnit || d == blas.Unit, badDiag)
	return d == blas.Unit
}

// operand returns a rows×cols view of data, which may hold the transpose. It checks the stride.
func operand[T any](rows, cols int, transposed bool, data []T, stride int, badStride string) view.Matrix[T] {
	if transposed {
		rows, cols = cols, rows
	}
	require(stride >= max(1, cols), badStride)
	return view.Of(data, view.Stored(rows, cols, stride, transposed))
}

// requireData checks the length of a view's slice. Gonum does that last, and not for an empty result.
func requireData[T any](v view.Matrix[T], data []T, short string) {
	require(v.Height == 0 || holds(data, v.Height, v.Width, v.Pitch()), short)
}

// holds reports whether data has so many lines, at least one, that start stride elements apart.
func holds[T any](data []T, lines, width, stride int) bool {
	overflow, last := bits.Mul(uint(lines-1), uint(stride))
	return overflow == 0 && width <= len(data) && last <= uint(len(data)-width)
}

// gemmOperands checks the arguments of a Gemm, and reports whether there is a result to compute.
func gemmOperands[T any](tA, tB blas.Transpose, m, n, k int, a []T, lda int, b []T, ldb int, c []T, ldc int) (va, vb, vc view.Matrix[T], ok bool) {
	transA, transB := isTransposed(tA), isTransposed(tB)
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	require(k >= 0, kLT0)
	va = operand(m, k, transA, a, lda, badLdA)
	vb = operand(k, n, transB, b, ldb, badLdB)
	vc = operand(m, n, false, c, ldc, badLdC)
	ok = m > 0 && n > 0
	if ok {
		requireData(va, a, shortA)
		requireData(vb, b, shortB)
		requireData(vc, c, shortC)
	}
	return va, vb, vc, ok
}
