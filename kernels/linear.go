package kernels

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/kernels/internal/view"
	"github.com/autotune/autotune/profiles"
)

// MatMul sets c = a·wᵀ on the default engine. It is [Linear] with nothing fused.
func (w *Weights) MatMul(c, a Matrix[float32]) { Linear(nil, c, a, w, Fused{}) }

// Fused is what [Linear] does to each block of its result while that is still in cache.
type Fused struct {
	// Scale multiplies the product. Zero means 1.
	Scale float32
	// Bias, unless empty, is added to every row.
	Bias []float32
	// ReLU replaces what is at most 0 by 0.
	ReLU bool
}

// Linear sets c = relu(scale·a·wᵀ + bias) on engine e, or on [Default] if e is nil. A row of c depends
// only on its row of a, not on the batch. Before ReLU, a NaN or Inf in a row of a makes the whole
// row of c non-finite.
//
// The quantised formats round each block of 32 activations to 8 bits and multiply in integers.
// Apart from float32 rounding, each block then adds at most max|a|/254 · Σ|w| to an element's error,
// if max|a| is at least 2⁻¹²⁰.
//
// Linear panics, before it touches c, if the sizes do not match, if c or a is a transposed view, or
// if c shares an element with a or the bias.
func Linear[T float32 | BFloat16](e *Engine, c Matrix[float32], a Matrix[T], w *Weights, f Fused) {
	s := signature{a.v.Layout, view.Stored(w.n, w.k, w.k, true), c.v.Layout, kind{profiles.Weights, w.format, unsafe.Sizeof(*a.v.Data) == 2}}
	if s.a.Transposed() || s.c.Transposed() {
		panic("kernels: activations and their result cannot be transposed views")
	}
	s.checkSizes()
	if len(f.Bias) != 0 && len(f.Bias) != w.n {
		panic(fmt.Sprintf("kernels: a bias of %d values for %d columns", len(f.Bias), w.n))
	}
	if s.c.Empty() {
		return
	}
	out := c.footprint()
	if w.k > 0 && out.overlaps(a.footprint()) || len(f.Bias) > 0 && out.overlaps(sliceFootprint(f.Bias)) {
		panic(overlapMessage)
	}
	if w.k == 0 {
		for i := range s.c.Height {
			row := c.v.Line(i)
			clear(row[copy(row, f.Bias):])
			if f.ReLU {
				ReLU(e, row, row)
			}
		}
		return
	}
	var bias unsafe.Pointer
	if len(f.Bias) > 0 {
		bias = unsafe.Pointer(&f.Bias[0])
	}
	alpha := micro.ScalarOf(cmp.Or(f.Scale, 1))
	e.dispatch(&s).call.Linear(unsafe.Pointer(a.v.Data), unsafe.Pointer(&w.panels[0]), unsafe.Pointer(c.v.Data), alpha, bias, f.ReLU)
}
