package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// The sizes of the blocks that go through scratch, in complex elements.
const (
	blockRows  = 512 // of A, which is copied only if it is transposed
	blockDepth = 128
	blockCols  = 512
)

// complexGemm takes the rows of A and C as real ones of twice the length, and each element x+yi of
// B as the block
//
//	 x  y
//	-y  x
//
// T must be the type of the parts of a Z.
func complexGemm[T kernels.Float, Z complex64 | complex128](e *kernels.Engine, tA, tB blas.Transpose, m, n, k int, alpha Z, a []Z, lda int, b []Z, ldb int, beta Z, c []Z, ldc int) {
	va, vb, vc, ok := gemmOperands(tA, tB, m, n, k, a, lda, b, ldb, c, ldc)
	if !ok {
		return
	}
	// Gemm applies real factors. A complex beta is applied first, and a complex alpha goes into B.
	x := expansion[T]{tA == blas.ConjTrans, tB == blas.ConjTrans, factorOf[T](complex128(alpha))}
	realAlpha, realBeta := x.alpha.re, T(real(complex128(beta)))
	if x.alpha.im != 0 {
		realAlpha = 1
	}
	if f := factorOf[T](complex128(beta)); f.im != 0 {
		f.scale(parts[T](vc))
		realBeta = 1
	}
	if alpha == 0 || k == 0 {
		view.Scale(parts[T](vc), realBeta)
		return
	}

	height, sizeA := m, 0
	if va.Transposed() {
		height = min(m, blockRows)
		sizeA = height * min(k, blockDepth)
	}
	sizeB := 2 * min(k, blockDepth) * min(n, blockCols)
	work, loan := borrow[Z](sizeB+sizeA, m, 2*n, 2*k)
	defer loan.Return()
	for p := 0; p < k; p += blockDepth {
		depth := min(blockDepth, k-p)
		for j := 0; j < n; j += blockCols {
			cols := min(blockCols, n-j)
			blockB := x.expand(reinterpret[T](work), parts[T](vb.Block(p, j, depth, cols)))
			for i := 0; i < m; i += height {
				rows := min(height, m-i)
				blockA := va.Block(i, p, rows, depth)
				if blockA.Transposed() {
					blockA = byRows(work[sizeB:], blockA)
				}
				multiplyAdd(e, realAlpha, parts[T](blockA), blockB, realBeta, parts[T](vc.Block(i, j, rows, cols)))
			}
		}
		realBeta = 1
	}
}

// parts returns a view whose lines hold the real and imaginary parts of those of v.
func parts[T, Z any](v view.Matrix[Z]) view.Matrix[T] {
	return view.Of(reinterpret[T](v.Elements()), view.Stored(v.Height, 2*v.Width, 2*v.Pitch(), v.Transposed()))
}

// byRows copies a transposed view into work, as a plain one.
func byRows[Z any](work []Z, v view.Matrix[Z]) view.Matrix[Z] {
	const band = 8 // lines read at once, so that whole cache lines are written
	rows, cols := v.Dims()
	data, pitch := v.Elements(), v.Pitch()
	for first := 0; first < cols; first += band {
		for i := range rows {
			for j := first; j < min(first+band, cols); j++ {
				work[i*cols+j] = data[j*pitch+i]
			}
		}
	}
	return dense(rows, cols, work)
}

// A factor is a complex number in parts.
type factor[T kernels.Float] struct{ re, im T }

func factorOf[T kernels.Float](z complex128) factor[T] { return factor[T]{T(real(z)), T(imag(z))} }

func (f factor[T]) times(re, im T) (T, T) {
	return T(f.re*re) - T(f.im*im), T(f.re*im) + T(f.im*re) //nolint:unconvert // Keeps arm64 from fusing, and so rounding differently.
}

func (f factor[T]) scale(parts view.Matrix[T]) {
	for i := range parts.Height {
		line := parts.Line(i)
		for j := 1; j < len(line); j += 2 {
			line[j-1], line[j] = f.times(line[j-1], line[j])
		}
	}
}

// An expansion turns complex elements of B into real 2×2 blocks.
type expansion[T kernels.Float] struct {
	conjugateA, conjugateB bool
	alpha                  factor[T] // applied unless it is real
}

// expand fills work from the parts of b. The result is transposed if b is, so both run along lines.
func (x expansion[T]) expand(work []T, b view.Matrix[T]) view.Matrix[T] {
	signA, signB := sign[T](x.conjugateA), sign[T](x.conjugateB)
	// Conjugating A negates its imaginary parts, and so the row of the block that they meet.
	above, below := T(1), -signA
	if b.Transposed() {
		above, below = below, above
	}
	out := dense(2*b.Height, b.Width, work).TransposedIf(b.Transposed())
	for i := range b.Height {
		src, first, second := b.Line(i), out.Line(2*i), out.Line(2*i+1)
		for j := 1; j < len(src); j += 2 {
			re, im := src[j-1], signB*src[j]
			if x.alpha.im != 0 {
				re, im = x.alpha.times(re, im)
			}
			first[j-1], first[j] = re, above*im
			second[j-1], second[j] = below*im, signA*re
		}
	}
	return out
}

func sign[T kernels.Float](negative bool) T {
	if negative {
		return -1
	}
	return 1
}
