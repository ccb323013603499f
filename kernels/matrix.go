package kernels

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/view"
)

// Float is the element type of a product.
type Float interface{ float32 | float64 }

// A Matrix is a view of the caller's slice. It is a small value that copies no elements.
type Matrix[T Float | Half] struct{ v view.Matrix[T] }

// Dense returns data as a row-major matrix. It panics if data is shorter than rows·cols.
func Dense[T Float | Half](rows, cols int, data []T) Matrix[T] {
	return Strided(rows, cols, cols, data)
}

// Strided is like [Dense] for rows that start stride elements apart. Nothing between the rows is
// read or written.
func Strided[T Float | Half](rows, cols, stride int, data []T) Matrix[T] {
	overflow, lastRow := bits.Mul(uint(rows-1), uint(stride))
	if rows|cols < 0 || stride < cols ||
		rows > 0 && cols > 0 && (overflow != 0 || cols > len(data) || lastRow > uint(len(data)-cols)) {
		panicBadView(rows, cols, stride, len(data))
	}
	return Matrix[T]{view.Matrix[T]{Data: unsafe.SliceData(data), Layout: view.Stored(rows, cols, stride, false)}}
}

func panicBadView(rows, cols, stride, length int) {
	switch {
	case rows < 0 || cols < 0:
		panic(fmt.Sprintf("kernels: negative size %d×%d", rows, cols))
	case stride < cols:
		panic(fmt.Sprintf("kernels: stride %d is less than the %d columns", stride, cols))
	}
	panic(fmt.Sprintf("kernels: a slice of %d elements is too short for %d×%d with stride %d", length, rows, cols, stride))
}

// T returns the transpose of m, as a view of the same elements.
func (m Matrix[T]) T() Matrix[T] {
	m.v.Layout = m.v.Transpose()
	return m
}

// Dims returns the number of rows and of columns.
func (m Matrix[T]) Dims() (rows, cols int) { return m.v.Dims() }
