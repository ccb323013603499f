// Package view is the matrix view of packages kernels and gonumblas. It trusts its callers to have
// checked that a view lies within its slice.
package view

import "unsafe"

// A Matrix is a view of somebody's elements.
type Matrix[T any] struct {
	Data *T
	Layout
}

// A Layout describes elements as they are stored: Height lines of Width elements. A transposed view,
// whose lines are its columns, has ^stride for its Stride: with a fifth word the compiler would no
// longer keep a Matrix in registers.
type Layout struct{ Height, Width, Stride int }

// Stored returns the layout of so many lines, which are rows unless transposed is set.
func Stored(height, width, stride int, transposed bool) Layout {
	if height <= 1 {
		stride = width // any value would do, even one that overflows when it is counted in bytes
	}
	if transposed {
		stride = ^stride
	}
	return Layout{height, width, stride}
}

// Transposed reports whether the lines are columns.
func (l Layout) Transposed() bool { return l.Stride < 0 }

// Transpose returns the layout of the transposed view.
func (l Layout) Transpose() Layout { return Layout{l.Height, l.Width, ^l.Stride} }

// Empty reports whether there are no elements.
func (l Layout) Empty() bool { return l.Height == 0 || l.Width == 0 }

// Dims returns the size of the view.
func (l Layout) Dims() (rows, cols int) {
	if l.Transposed() {
		return l.Width, l.Height
	}
	return l.Height, l.Width
}

// Pitch returns the number of elements from one line to the next.
func (l Layout) Pitch() int { return max(l.Stride, ^l.Stride) }

// Length returns the number of elements from the first to the last.
func (l Layout) Length() int { return (l.Height-1)*l.Pitch() + l.Width }

// Line returns the i-th row of m as it lies in memory.
func (m Matrix[T]) Line(i int) []T {
	return unsafe.Slice((*T)(unsafe.Add(unsafe.Pointer(m.Data), i*m.Pitch()*int(unsafe.Sizeof(*m.Data)))), m.Width)
}

// Scale multiplies m by beta. If that is 0 it does not read m.
func Scale[T float32 | float64](m Matrix[T], beta T) {
	if beta == 1 || m.Empty() {
		return
	}
	for i := range m.Height {
		line := m.Line(i)
		if beta == 0 {
			clear(line)
			continue
		}
		for j := range line {
			line[j] *= beta
		}
	}
}
