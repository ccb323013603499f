package kernels

import (
	"unsafe"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// ReLU sets dst to 0 where src is at most 0, and to src elsewhere, so NaN stays NaN. It runs on
// engine e, or on [Default] if e is nil.
//
// dst may be src. ReLU panics if they overlap in any other way, or differ in length.
func ReLU(e *Engine, dst, src []float32) {
	op := profiles.ReLU
	if unsafe.SliceData(dst) == unsafe.SliceData(src) {
		op = profiles.ReLUInPlace
	}
	rectify(e, op, dst, src, src)
}

// ReLUGradient sets dx, the gradient of ReLU's input x, to 0 where x is at most 0, and to dy
// elsewhere. dx may be x or dy; otherwise the rules are those of [ReLU].
func ReLUGradient(e *Engine, dx, x, dy []float32) { rectify(e, profiles.ReLUGradient, dx, x, dy) }

func rectify(e *Engine, op profiles.Op, dst, x, y []float32) {
	n := len(dst)
	for _, in := range [...][]float32{x, y} {
		checkLengths(n, len(in))
		if n > 0 && &in[0] != &dst[0] && sliceFootprint(dst).overlaps(sliceFootprint(in)) {
			panic("kernels: the result partly overlaps an input")
		}
	}
	if n == 0 {
		return
	}
	row := view.Stored(1, n, n, false)
	choice := e.orDefault().Dispatch(&engine.Signature{A: view.Stored(1, 1, n, false), B: row, C: row, Kind: engine.Kind{Op: op}})
	choice.Call.Rectify(unsafe.Pointer(&dst[0]), unsafe.Pointer(&x[0]), unsafe.Pointer(&y[0]))
	choice.Done()
}
