package gonumblas

import "gonum.org/v1/gonum/blas"

// Below these sizes the way into the vector routines costs more than they save, so gonum's own
// routine runs or, if that skips zeros or inverts, a plain loop. BenchmarkRoutine shows both sides of each.
const (
	smallSwap    = 24   // elements
	smallIamax   = 40   // elements
	smallMatrix  = 256  // elements of the matrix, in Gemv and Ger
	shortRow     = 20   // bytes of a row, in Ger
	rowCost      = 16   // the elements that a row counts as at least, in Gemv and Ger
	smallSymv    = 20   // rows, in Symv and Syr2
	smallTrmv    = 24   // rows
	smallTrsv    = 12   // rows
	smallPanel   = 20   // elements of B, in Trsm and Trmm from the right
	smallSymm    = 256  // m·n·k, in Symm
	smallUpdate  = 128  // n·n·k, in Syrk and Syr2k of a transposed A
	smallSyrk    = 384  // n·n·k, where A is not transposed
	smallSyr2k   = 1024 // the same
	smallComplex = 100  // m·n·k, in Cgemm and Zgemm
)

func isSmallComplex(m, n, k int) bool { return uint(m|n|k) < smallComplex && m*n*k < smallComplex }

func isSmallMatrix(m, n int) bool { return m*max(n, rowCost) < smallMatrix }

func isSmallGer[T any](m, n int) bool {
	return isSmallMatrix(m, n) || n*sizeOf[T]() < shortRow || !hasVectors()
}

// isSmallUpdate is for Syrk and Syr2k. Of those, gonum skips zeros only in a transposed A. With no terms it would still
// multiply by alpha, which may be infinite.
func isSmallUpdate(tA blas.Transpose, n, k, limit int) bool {
	return tA == blas.NoTrans && k > 0 && uint(n|k) < uint(limit) && n*n*k < limit
}

func isSmallSymm(s blas.Side, m, n int) bool {
	if s == blas.Right {
		return m*n*n < smallSymm
	}
	return m*n*m < smallSymm
}

// largeGemv is the number of elements from which Gemv is a product on the engine, which has threads
// but must plan each new size.
const largeGemv = 1 << 17

// Assembly is not preempted, so longer rows and larger matrices take several calls.
const (
	longestRow   = 4096
	largestBlock = 1 << 17
)
