package gonumblas

import (
	"unsafe"

	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// A vector is n elements, inc apart. If inc is negative, the first is the last in memory.
type vector[T kernels.Float] struct {
	first  *T
	n, inc int
}

// vectorOf checks that data holds n > 0 elements, and returns them.
func vectorOf[T kernels.Float](n int, data []T, inc int, short string) vector[T] {
	require(holds(data, n, 1, max(inc, -inc)), short)
	if n == 1 {
		inc = 1
	}
	return vector[T]{&data[max(0, (1-n)*inc)], n, inc}
}

func (v vector[T]) at(i int) *T { return (*T)(unsafe.Add(unsafe.Pointer(v.first), i*v.step())) }

// step returns the number of bytes from one element to the next.
func (v vector[T]) step() int { return v.inc * sizeOf[T]() }

// part returns n > 0 elements, from the i-th on.
func (v vector[T]) part(i, n int) vector[T] { return vector[T]{v.at(i), n, v.inc} }

// elements returns a contiguous v as a slice.
func (v vector[T]) elements() []T { return unsafe.Slice(v.first, v.n) }

// column returns a contiguous v as a matrix.
func (v vector[T]) column() view.Matrix[T] { return dense(v.n, 1, v.elements()) }

// scale multiplies a contiguous v by beta. If that is 0 it does not read v.
func (v vector[T]) scale(beta T) { view.Scale(dense(1, v.n, v.elements()), beta) }

// gather returns v if it is contiguous, and otherwise a copy in work.
func (v vector[T]) gather(work []T) vector[T] {
	if v.inc == 1 {
		return v
	}
	for i := range work[:v.n] {
		work[i] = *v.at(i)
	}
	return vector[T]{&work[0], v.n, 1}
}

// scatter stores what gather returned.
func (v vector[T]) scatter(gathered vector[T]) {
	if v.inc == 1 {
		return
	}
	for i, value := range gathered.elements() {
		*v.at(i) = value
	}
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
