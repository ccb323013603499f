// Package gonumblas puts the kernels behind gonum's BLAS interfaces, and so under its mat and lapack
// packages:
//
//	blas64.Use(gonumblas.Implementation{})
//
// Gemm of all four types runs on the kernels, and so do Symm, Syrk, Syr2k, Trmm, Trsm and Gemv of the
// real ones. Their Ger, Symv, Syr2, Trmv, Trsv, Iamax and Swap are vectorised, and Nrm2 is faster
// too. Every other routine is gonum's own, and so are small calls where gonum gives all that is promised here.
//
// A symmetric or triangular matrix is halved again and again, so that nearly all the work is a Gemm
// on blocks off the diagonal. Triangular systems are solved by substitution; nothing is inverted. A
// complex product is a real one of twice the width and depth, in which each element of B stands as a
// 2×2 block (the 1m method of Van Zee).
//
// Arguments are checked as gonum checks them, with the same messages. Two things differ. Gonum skips
// zeros in A, which hides a NaN or Inf that they multiply; in the routines above it reaches the result, at
// every size. And an output that shares an element with an input may panic, where gonum gives a wrong answer.
package gonumblas

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/kernels"
)

// Implementation is a BLAS for float32, float64, complex64 and complex128. The zero value is ready
// to use, and many goroutines may call it at once.
type Implementation struct {
	stock
	// Engine runs the products. If it is nil, [kernels.Default] does. Most routines are several
	// products, so closing it while one runs can make that panic with its result half written.
	Engine *kernels.Engine
}

type stock = gonum.Implementation

var (
	_ blas.Float32    = Implementation{}
	_ blas.Float64    = Implementation{}
	_ blas.Complex64  = Implementation{}
	_ blas.Complex128 = Implementation{}
)
