package gonumblas

import (
	"math"

	"github.com/autotune/autotune/kernels"
)

// Snrm2 returns the Euclidean norm of x.
func (impl Implementation) Snrm2(n int, x []float32, incX int) float32 {
	if isForward(n, x, incX) {
		if sum := sumOfSquares(vector[float32]{&x[0], n, incX}); isSafe(sum) {
			return float32(math.Sqrt(sum))
		}
	}
	return impl.stock.Snrm2(n, x, incX)
}

// Dnrm2 is [Implementation.Snrm2] for float64.
func (impl Implementation) Dnrm2(n int, x []float64, incX int) float64 {
	if isForward(n, x, incX) {
		if sum := sumOfSquares(vector[float64]{&x[0], n, incX}); isSafe(sum) {
			return math.Sqrt(sum)
		}
	}
	return impl.stock.Dnrm2(n, x, incX)
}

// isSafe reports whether no square overflowed, and those that underflowed are too small to matter.
// Otherwise gonum's Nrm2 is needed, which divides every element by the largest so far.
func isSafe(sumOfSquares float64) bool {
	return sumOfSquares >= 0x1p-900 && sumOfSquares <= math.MaxFloat64
}

// sumOfSquares keeps several sums going. LAPACK takes the norms of columns, where vectors would not help.
func sumOfSquares[T kernels.Float](x vector[T]) float64 {
	var s0, s1, s2, s3 float64
	square := func(i int) float64 {
		v := float64(*x.at(i))
		return float64(v * v) // The conversion keeps arm64 from fusing, and so rounding differently.
	}
	i := 0
	for ; i+4 <= x.n; i += 4 {
		s0 += square(i)
		s1 += square(i + 1)
		s2 += square(i + 2)
		s3 += square(i + 3)
	}
	for ; i < x.n; i++ {
		s0 += square(i)
	}
	return (s0 + s1) + (s2 + s3)
}
