package kernels

import (
	"unsafe"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/shortcut"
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
		(&signature{a: a.v.Layout, b: b.v.Layout, c: c.v.Layout}).checkSizes()
		Gemm(e, alpha, b.T(), a.T(), beta, c.T())
		return
	}
	p.A, p.B, p.C, p.Rows, p.Cols, p.K, p.CRow = unsafe.Pointer(a.v.Data), unsafe.Pointer(b.v.Data), unsafe.Pointer(c.v.Data), m, n, k, c.v.Stride*size
	if p.Alpha, p.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta); shortcut.MayOverlap(&p, size) {
		checkOverlap(c, a, b)
	}
	if e == nil {
		e = Default()
	}
	if small := e.gate.For(typeOf[T](), m, n, k); small != nil && isSmall(m, n, k) && p.Alpha != 0 {
		e.gate.Count()
		small.Multiply(&p, a.v.Transposed(), b.v.Transposed())
		return
	}
	if m == 0 || n == 0 || k == 0 || alpha == 0 {
		view.Scale(c.v, beta)
		return
	}
	var s signature
	s.a, s.b, s.c, s.kind.typ = a.v.Layout, b.v.Layout, c.v.Layout, typeOf[T]()
	choice := e.dispatch(&s)
	choice.call.Multiply(p.A, p.B, p.C, p.Alpha, p.Beta, 1, loops.Steps{})
	choice.done()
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

func checkOverlap[T Float](c, a, b Matrix[T]) {
	if a.v.Empty() || b.v.Empty() {
		return
	}
	if out := c.footprint(); out.overlaps(a.footprint()) || out.overlaps(b.footprint()) {
		panic(overlapMessage)
	}
}
