package kernels

import (
	"fmt"
	"unsafe"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// MatMul sets c = a·b on the default engine. It is [Gemm] with alpha 1 and beta 0.
func MatMul[T Float](c, a, b Matrix[T]) { Gemm(nil, 1, a, b, 0, c) }

// Gemm sets c = alpha·a·b + beta·c on engine e, or on [Default] if e is nil. Any of the three may be
// a transposed view.
//
// As in BLAS, c is not read if beta is 0, and a and b are not read if alpha is 0. Otherwise every
// NaN and Inf reaches the result, even when it is multiplied by zero.
//
// Gemm panics, before it touches c, if the sizes do not match or c shares an element with a or b.
func Gemm[T Float](e *Engine, alpha T, a, b Matrix[T], beta T, c Matrix[T]) {
	// The smallest products take as long as these checks, so they avoid every call and copy that they can.
	size := int(unsafe.Sizeof(alpha))
	var p micro.SmallArgs
	m, k := stepsOf(a.v.Layout, size, &p.ARow, &p.ACol)
	depth, n := stepsOf(b.v.Layout, size, &p.BRow, &p.BCol)
	if c.v.Transposed() || c.v.Height != m || c.v.Width != n || depth != k {
		checkSizes(a.v.Layout, b.v.Layout, c.v.Layout)
		Gemm(e, alpha, b.T(), a.T(), beta, c.T())
		return
	}
	p.A = unsafe.Pointer(a.v.Data)
	p.B = unsafe.Pointer(b.v.Data)
	p.C = unsafe.Pointer(c.v.Data)
	p.Rows, p.Cols, p.K = m, n, k
	p.CRow = c.v.Stride * size
	p.Alpha, p.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
	on := e.orDefault()
	if isSmall(m, n, k) && p.Alpha != 0 {
		if small := on.Small(typeOf[T](), shapeHash(m, n, k), p.A, p.B, p.C, (m-1)*p.ARow+(k-1)*p.ACol+size, (k-1)*p.BRow+(n-1)*p.BCol+size, (m-1)*p.CRow+n*size); small != nil {
			small.Multiply(&p, a.v.Transposed(), b.v.Transposed())
			return
		}
	}
	if sharesElements(c, a) || sharesElements(c, b) {
		panic(overlapMessage)
	}
	if m == 0 || n == 0 || k == 0 || alpha == 0 {
		view.Scale(c.v, beta)
		return
	}
	var s engine.Signature
	s.A = a.v.Layout
	s.B = b.v.Layout
	s.C = c.v.Layout
	s.Type = typeOf[T]()
	choice := on.Dispatch(&s)
	choice.Call.Multiply(p.A, p.B, p.C, p.Alpha, p.Beta, 1, loops.Steps{})
	choice.Done()
}

// isSmall is here because generic code is compiled in its user's package, where functions of our internal
// packages are inlined only by way of ours.
func isSmall(m, n, k int) bool { return schedule.IsSmall(m, n, k) }

func shapeHash(m, n, k int) uint32 { return engine.ShapeHash(m, n, k) }

func checkSizes(a, b, c view.Layout) {
	m, k := a.Dims()
	depth, n := b.Dims()
	if rows, cols := c.Dims(); rows != m || cols != n || depth != k {
		panic(fmt.Sprintf("kernels: cannot multiply %d×%d by %d×%d into %d×%d", m, k, depth, n, rows, cols))
	}
}

func typeOf[T Float]() profiles.Type {
	if unsafe.Sizeof(T(0)) == 8 {
		return profiles.F64
	}
	return profiles.F32
}

// stepsOf returns a view's size, and sets the bytes from one row to the next and from one column to the next.
func stepsOf(l view.Layout, size int, row, col *int) (rows, cols int) {
	if l.Transposed() {
		*row, *col = size, ^l.Stride*size
		return l.Width, l.Height
	}
	*row, *col = l.Stride*size, size
	return l.Height, l.Width
}
