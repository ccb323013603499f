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

// A layerRun is the memory of one call of LinearAll.
type layerRun struct {
	bound   []loops.Layer
	choices []*engine.Choice
}

var layerRuns = sync.Pool{New: func() any { return new(layerRun) }}

// LinearAll has the effect of [Linear] on each layer in turn, to the bit, so a layer's gate or residual
// may be an earlier one's result. a is rounded to 8 bits once, for all the layers in quantised formats.
//
// It panics, before it touches any result, if Linear would for any layer.
func LinearAll[T float32 | BFloat16](e *Engine, a Matrix[T], layers ...Layer) {
	for i := range layers {
		checkLayer(&layers[i], a)
	}
	run := layerRuns.Get().(*layerRun)
	for i := range layers {
		switch l := &layers[i]; {
		case l.C.v.Empty():
		case a.v.Empty():
			l.runWithNoDepth()
		default:
			choice := e.orDefault().Dispatch(new(layerSignature(l, a)))
			bound := bindLayer(choice, l, a)
			bound.Timed = choice.Timed()
			run.choices = append(run.choices, choice)
			run.bound = append(run.bound, bound)
		}
	}
	loops.RunLayers(run.bound, func() bool { return rowsAreIndependent(layers) })
	var waited time.Duration
	for i, choice := range run.choices {
		choice.DoneInTurn(waited, run.bound[i].Took)
		waited += run.bound[i].Took
	}
	clear(run.choices)
	clear(run.bound) // or the pool would keep the operands alive
	run.bound, run.choices = run.bound[:0], run.choices[:0]
	layerRuns.Put(run)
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
