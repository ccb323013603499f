package kernels

import (
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/loops"
	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/plans"
	"github.com/autotune/autotune/kernels/internal/view"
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
	m, k := a.v.Dims()
	depth, n := b.v.Dims()
	if rows, cols := c.v.Dims(); rows != m || cols != n || depth != k {
		(&signature{a: a.v.Layout, b: b.v.Layout, c: c.v.Layout}).checkSizes()
	}
	if c.v.Transposed() {
		a, b, c, m, n = b.T(), a.T(), c.T(), n, m
	}
	size := int(unsafe.Sizeof(alpha))
	x, y, out := unsafe.Pointer(a.v.Data), unsafe.Pointer(b.v.Data), unsafe.Pointer(c.v.Data)
	if bytes := c.v.Length() * size; rangesMeet(out, bytes, x, a.v.Length()*size) || rangesMeet(out, bytes, y, b.v.Length()*size) {
		checkOverlap(c, a, b)
	}
	if e == nil {
		e = Default()
	}
	if plans.IsSmall(m, n, k) && alpha != 0 {
		if small := e.shortcut(typeOf[T](), m, n, k); small != nil {
			// A composite literal would be built aside and copied, which stalls the smallest calls.
			var p micro.SmallArgs
			p.A, p.B, p.C, p.Rows, p.Cols, p.K, p.CRow = x, y, out, m, n, k, c.v.Stride*size
			p.ARow, p.ACol = steps(a.v.Layout, size)
			p.BRow, p.BCol = steps(b.v.Layout, size)
			p.Alpha, p.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
			if p.Scaled = p.Alpha ^ small.One; recording && e.config.Plan == nil {
				(&signature{a.v.Layout, b.v.Layout, c.v.Layout, kind{typ: typeOf[T]()}}).record()
			}
			if route := small.Route(&p, a.v.Transposed(), b.v.Transposed()); route == loops.Direct {
				small.Routine(n).CallSmall(&p)
			} else {
				small.Run(route, &p, 1, loops.Steps{})
			}
			return
		}
	}
	if m == 0 || n == 0 || k == 0 || alpha == 0 {
		view.Scale(c.v, beta)
		return
	}
	var s signature
	s.a, s.b, s.c, s.kind.typ = a.v.Layout, b.v.Layout, c.v.Layout, typeOf[T]()
	choice := e.dispatch(&s)
	choice.call.Multiply(x, y, out, micro.ScalarOf(alpha), micro.ScalarOf(beta), 1, loops.Steps{})
	choice.done()
}

func typeOf[T Float]() profiles.Type {
	if unsafe.Sizeof(T(0)) == 8 {
		return profiles.F64
	}
	return profiles.F32
}

// steps returns the bytes from one row of a view to the next, and from one column to the next.
func steps(l view.Layout, size int) (row, col int) {
	if l.Transposed() {
		return size, l.Pitch() * size
	}
	return l.Stride * size, size
}

func checkOverlap[T Float](c, a, b Matrix[T]) {
	if a.v.Empty() || b.v.Empty() {
		return
	}
	if out := c.footprint(); out.overlaps(a.footprint()) || out.overlaps(b.footprint()) {
		panic(overlapMessage)
	}
}
