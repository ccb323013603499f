package gonumblas

import "math"

// Once the products are fast, finding and swapping pivots is much of what is left of a
// factorisation. Calls that are unusual or wrong go to gonum.

// Isamax returns the index of the first element of x that has the largest magnitude.
func (impl Implementation) Isamax(n int, x []float32, incX int) int {
	if n < smallScan || !isForward(n, x, incX) {
		return impl.stock.Isamax(n, x, incX)
	}
	return largest(n, reinterpret[uint32](x), incX, math.Float32bits(float32(math.Inf(1))))
}

// Idamax is [Implementation.Isamax] for float64.
func (impl Implementation) Idamax(n int, x []float64, incX int) int {
	if n < smallScan || !isForward(n, x, incX) {
		return impl.stock.Idamax(n, x, incX)
	}
	return largest(n, reinterpret[uint64](x), incX, math.Float64bits(math.Inf(1)))
}

// Sswap exchanges the elements of x and y.
func (impl Implementation) Sswap(n int, x []float32, incX int, y []float32, incY int) {
	if n < smallScan || !swapRows(n, x, incX, y, incY) {
		impl.stock.Sswap(n, x, incX, y, incY)
	}
}

// Dswap is [Implementation.Sswap] for float64.
func (impl Implementation) Dswap(n int, x []float64, incX int, y []float64, incY int) {
	if n < smallScan || !swapRows(n, x, incX, y, incY) {
		impl.stock.Dswap(n, x, incX, y, incY)
	}
}

// isForward reports whether x holds a vector that is not empty and has a positive increment.
func isForward[T any](n int, x []T, inc int) bool { return n > 0 && inc > 0 && holds(x, n, 1, inc) }

// largest compares the bits of floats, which without their signs are ordered as the magnitudes are.
// As in gonum, a NaN wins only if it comes first.
func largest[U uint32 | uint64](n int, x []U, inc int, infinity U) int {
	x = x[:(n-1)*inc+1]
	at := 0
	for i := 0; ; i += inc {
		if i = nextAbove(x, i, inc, x[at]<<1); i >= len(x) {
			return at / inc
		}
		if x[i]<<1 <= infinity<<1 {
			at = i
		}
	}
}

// nextAbove returns the first index from i on whose magnitude exceeds limit, or one past x.
func nextAbove[U uint32 | uint64](x []U, i, inc int, limit U) int {
	for ; inc == 1 && i+4 <= len(x); i += 4 {
		if v := (*[4]U)(x[i:]); v[0]<<1 > limit || v[1]<<1 > limit || v[2]<<1 > limit || v[3]<<1 > limit {
			break
		}
	}
	for i < len(x) && x[i]<<1 <= limit {
		i += inc
	}
	return i
}

// swapRows exchanges contiguous vectors by copy, which is vectorised, and reports whether it did.
func swapRows[T any](n int, x []T, incX int, y []T, incY int) bool {
	if incX != 1 || incY != 1 || len(x) < n || len(y) < n {
		return false
	}
	var buffer [128]T
	for x, y = x[:n], y[:n]; len(x) > 0; {
		count := copy(buffer[:], x)
		copy(x, y[:count])
		copy(y, buffer[:count])
		x, y = x[count:], y[count:]
	}
	return true
}
