package gonumblas

import (
	"unsafe"

	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

func dense[T any](rows, cols int, data []T) view.Matrix[T] {
	return view.Of(data[:rows*cols], view.Stored(rows, cols, cols, false))
}

// half returns where to cut n > leaf rows, so that all leaves but the last are whole.
func half(n, leaf int) int { return (n + leaf) / (2 * leaf) * leaf }

// multiplyAdd computes c = alpha·a·b + beta·c.
func multiplyAdd[T kernels.Float](e *kernels.Engine, alpha T, a, b view.Matrix[T], beta T, c view.Matrix[T]) {
	kernels.Gemm(e, alpha, matrix(a), matrix(b), beta, matrix(c))
}

func matrix[T kernels.Float](v view.Matrix[T]) kernels.Matrix[T] {
	m := kernels.Strided(v.Height, v.Width, v.Pitch(), v.Elements())
	if v.Transposed() {
		return m.T()
	}
	return m
}

// borrow returns scratch to hold during a call of m·n·k multiply-adds, and the loan to return.
func borrow[T any](elements, m, n, k int) ([]T, *scratch.Buffer) {
	var element T
	class := scratch.Enclosing + scratch.ClassOf(float64(m)*float64(n)*float64(k))
	loan := scratch.Take(class, elements*int(unsafe.Sizeof(element)))
	return reinterpret[T](loan.Bytes)[:elements], loan
}

func reinterpret[To, From any](s []From) []To {
	var to To
	var from From
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
}
