package kernels

import (
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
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
	// A composite literal would be built aside and copied, which stalls the smallest calls.
	var s signature
	s.a, s.b, s.c = a.v.Layout, b.v.Layout, c.v.Layout
	if unsafe.Sizeof(alpha) == 8 {
		s.kind.typ = profiles.F64
	}
	if s.a.Empty() || s.b.Empty() || alpha == 0 {
		s.checkSizes()
		checkOverlap(c, a, b)
		view.Scale(c.v, beta)
		return
	}
	choice := e.dispatch(&s)
	x, y, out := unsafe.Pointer(a.v.Data), unsafe.Pointer(b.v.Data), unsafe.Pointer(c.v.Data)
	if rangesMeet(out, choice.cBytes, x, choice.aBytes) || rangesMeet(out, choice.cBytes, y, choice.bBytes) {
		checkOverlap(c, a, b)
	}
	if s.c.Transposed() {
		x, y = y, x
	}
	choice.call.Multiply(x, y, out, micro.ScalarOf(alpha), micro.ScalarOf(beta))
}

func checkOverlap[T Float](c, a, b Matrix[T]) {
	if a.v.Empty() || b.v.Empty() {
		return
	}
	if out := c.footprint(); out.overlaps(a.footprint()) || out.overlaps(b.footprint()) {
		panic(overlapMessage)
	}
}
