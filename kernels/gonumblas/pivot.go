package gonumblas

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/kernels"
)

// Once the products are fast, finding and swapping pivots is much of what is left of a
// factorisation. Calls that are unusual or wrong go to gonum.

// Isamax returns the index of the first element of x that has the largest magnitude.
func (impl Implementation) Isamax(n int, x []float32, incX int) int {
	if n < smallIamax || !isForward(n, x, incX) {
		return impl.stock.Isamax(n, x, incX)
	}
	return largest(n, reinterpret[uint32](x), incX, math.Float32bits(float32(math.Inf(1))))
}

// Idamax is [Implementation.Isamax] for float64.
func (impl Implementation) Idamax(n int, x []float64, incX int) int {
	if n < smallIamax || !isForward(n, x, incX) {
		return impl.stock.Idamax(n, x, incX)
	}
	return largest(n, reinterpret[uint64](x), incX, math.Float64bits(math.Inf(1)))
}

// Sswap exchanges the elements of x and y.
func (impl Implementation) Sswap(n int, x []float32, incX int, y []float32, incY int) {
	if n < smallSwap || incX != 1 || incY != 1 || min(len(x), len(y)) < n || !hasVectors() {
		impl.stock.Sswap(n, x, incX, y, incY)
		return
	}
	swap(x[:n], y[:n])
}

// Dswap is [Implementation.Sswap] for float64.
func (impl Implementation) Dswap(n int, x []float64, incX int, y []float64, incY int) {
	if n < smallSwap || incX != 1 || incY != 1 || min(len(x), len(y)) < n || !hasVectors() {
		impl.stock.Dswap(n, x, incX, y, incY)
		return
	}
	swap(x[:n], y[:n])
}

// isForward reports whether x holds a vector that is not empty and has a positive increment.
func isForward[T any](n int, x []T, inc int) bool { return n > 0 && inc > 0 && holds(x, n, 1, inc) }

// largest compares the bits of floats, which without their signs are ordered as the magnitudes are.
// As in gonum, a NaN wins only if it comes first.
func largest[U uint32 | uint64](n int, x []U, inc int, infinity U) int {
	best := record[U]{0, x[0] << 1, infinity << 1}
	done := 0
	if inc == 1 && hasVectors() {
		for lanes := 64 / sizeOf[U](); n-done >= lanes; {
			count := min(n-done, largestBlock) & -lanes
			best = best.scanLanes(x, done, done+count)
			done += count
		}
	}
	return best.scan(x, inc, done, n, 1).index
}

// A record is the first of the largest elements so far. Its bits are shifted left, to drop the sign.
type record[U uint32 | uint64] struct {
	index          int
	bits, infinity U
}

// scan looks at the elements of a vector whose indices are from, from+step and so on, below to.
func (r record[U]) scan(x []U, inc, from, to, step int) record[U] {
	for i := from; i < to; i += step {
		if bits := x[i*inc] << 1; bits >= r.bits && bits <= r.infinity && (bits > r.bits || i < r.index) {
			r.index, r.bits = i, bits
		}
	}
	return r
}

// scanLanes is scan for whole rows of 64 bytes. It finds the columns with the largest leading 32 bits,
// and looks only at those.
func (r record[U]) scanLanes(x []U, from, to int) record[U] {
	var tops [16]uint32
	var args micro.Args
	args.A, args.K, args.C = unsafe.Pointer(&x[from]), (to-from)*sizeOf[U](), unsafe.Pointer(&tops)
	hostISA.Largest.Call(&args)
	words, top := sizeOf[U]()/4, uint32(0)
	for i := words - 1; i < len(tops); i += words {
		top = max(top, tops[i])
	}
	if top<<1 >= uint32(r.infinity>>(32*(words-1))) { // It may be a NaN, which hides the rest of its column.
		return r.scan(x, 1, from, to, 1)
	}
	for lane := range len(tops) / words {
		if tops[(lane+1)*words-1] == top {
			r = r.scan(x, 1, from+lane, to, len(tops)/words)
		}
	}
	return r
}

func swap[T kernels.Float](x, y []T) {
	r := hostRoutines[T]()
	for len(x)*sizeOf[T]() >= r.isa.VectorBytes {
		var args micro.Args
		args.A, args.C = unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0])
		args.K, _ = r.split(min(len(x), largestBlock))
		r.isa.Swap.Call(&args)
		x, y = x[args.K/sizeOf[T]():], y[args.K/sizeOf[T]():]
	}
	for i, v := range x {
		x[i], y[i] = y[i], v
	}
}
