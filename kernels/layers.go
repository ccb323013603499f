package kernels

import (
	"sync"

	"github.com/autotune/autotune/kernels/internal/loops"
)

// A Layer is the result, the weights and the fused steps of one [Linear] call.
type Layer struct {
	C     Matrix[float32]
	W     *Weights
	Fused Fused
}

var boundLayers = sync.Pool{New: func() any { return new([]loops.Layer) }}

// LinearAll has the effect of [Linear] on each layer in turn, to the bit, so a layer's gate or residual
// may be an earlier one's result. a is rounded to 8 bits once, for all the layers in quantised formats.
//
// It panics, before it touches any result, if Linear would for any layer.
func LinearAll[T float32 | BFloat16](e *Engine, a Matrix[T], layers ...Layer) {
	for i := range layers {
		checkLayer(&layers[i], a)
	}
	bound := boundLayers.Get().(*[]loops.Layer)
	for i := range layers {
		switch l := &layers[i]; {
		case l.C.v.Empty():
		case l.W.k == 0:
			l.runWithNoDepth()
		default:
			choice := e.dispatch(new(layerSignature(l, a)))
			if choice.borrowed { // rare, so the cost of a defer in a loop is rare too
				defer choice.done()
			}
			*bound = append(*bound, bindLayer(choice, l, a))
		}
	}
	loops.RunLayers(*bound, func() bool { return rowsAreIndependent(layers) })
	clear(*bound) // or the pool would keep the operands alive
	*bound = (*bound)[:0]
	boundLayers.Put(bound)
}

// rowsAreIndependent reports whether the layers use each other's results only as they are.
func rowsAreIndependent(layers []Layer) bool {
	for _, writer := range layers {
		for _, l := range layers {
			for _, m := range [...]Matrix[float32]{l.C, l.Fused.Gate, l.Fused.Residual, l.Fused.biasRow()} {
				if m != writer.C && sharesElements(writer.C, m) {
					return false
				}
			}
		}
	}
	return true
}
