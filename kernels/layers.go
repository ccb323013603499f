package kernels

import (
	"sync"
	"time"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/loops"
)

// A Layer is the result, the weights and the fused steps of one [Linear] call.
type Layer struct {
	C     Matrix[float32]
	W     *Weights
	Fused Fused
}

// A layerCall is the memory of one call of LinearAll.
type layerCall struct {
	bound   []loops.Layer
	choices []*engine.Choice
}

var layerCalls = sync.Pool{New: func() any { return new(layerCall) }}

// LinearAll has the effect of [Linear] on each layer in turn, to the bit, so a layer's gate or residual
// may be an earlier one's result. a is rounded to 8 bits once, for all the layers in quantised formats.
//
// It panics, before it touches any result, if Linear would for any layer.
func LinearAll[T float32 | BFloat16](e *Engine, a Matrix[T], layers ...Layer) {
	for i := range layers {
		checkLayer(&layers[i], a)
	}
	call := layerCalls.Get().(*layerCall)
	for i := range layers {
		switch l := &layers[i]; {
		case l.C.v.Empty():
		case a.v.Empty():
			l.runWithNoDepth()
		default:
			choice := e.orDefault().Dispatch(new(layerSignature(l, a)))
			bound := bindLayer(choice, l, a)
			bound.Timed = choice.Timed()
			call.choices = append(call.choices, choice)
			call.bound = append(call.bound, bound)
		}
	}
	loops.RunLayers(call.bound, func() bool { return rowsAreIndependent(layers) })
	var waited time.Duration
	for i, choice := range call.choices {
		choice.DoneInTurn(waited, call.bound[i].Took)
		waited += call.bound[i].Took
	}
	clear(call.choices)
	clear(call.bound) // or the pool would keep the operands alive
	call.bound, call.choices = call.bound[:0], call.choices[:0]
	layerCalls.Put(call)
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
