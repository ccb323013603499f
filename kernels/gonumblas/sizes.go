package gonumblas

import "gonum.org/v1/gonum/blas"

// Below these sizes the way into the vector routines costs more than they save, so gonum's own
// routine runs. BenchmarkRoutine shows both sides of each.
const (
	smallSwap     = 48  // elements
	smallIamax    = 80  // elements
	smallMatrix   = 256 // elements of the matrix, in Gemv and Ger
	shortRow      = 12  // elements of a row, in Gemv and Ger
	smallSymv     = 20  // rows, in Symv and Syr2
	smallTrmv     = 24  // rows
	smallTrsv     = 12  // rows
	smallTriangle = 64  // the triangle's rows times the elements of B, in Trsm and Trmm
	smallSquare   = 256 // m·n·k, in Symm, Syrk and Syr2k
)

func isSmallMatrix(m, n int) bool { return m*n < smallMatrix || n < shortRow && m*n < largeGemv }

// isSmall reports whether a square on one side of an m×n matrix makes m·n·k less than a limit.
func isSmall(s blas.Side, m, n, limit int) bool {
	k := m
	if s == blas.Right {
		k = n
	}
	return m*n*k < limit
}

// isSmallSyrk leaves out the one case in which gonum reads a C that it should overwrite.
func isSmallSyrk(ul blas.Uplo, tA blas.Transpose, n, k int, overwrite bool) bool {
	return k > 0 && n*n*k < smallSquare && (ul == blas.Upper || tA == blas.NoTrans || !overwrite)
}

// largeGemv is the number of elements from which Gemv is a product on the engine, which has threads
// but must plan each new size.
const largeGemv = 1 << 17

// Assembly is not preempted, so longer rows and larger matrices take several calls.
const (
	longestRow   = 4096
	largestBlock = 1 << 17
)
