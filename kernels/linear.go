package kernels

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/autotune/autotune/internal/engine"
	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// MatMul sets c = a·wᵀ on the default engine. It is [Linear] with nothing fused.
func (w *Weights) MatMul(c, a Matrix[float32]) { Linear(nil, c, a, w, Fused{}) }

// An Activation is a function that [Linear] can apply. The zero value is none.
//
// For GELU and SiLU the error is at most 3e-7·|x| + 2⁻¹⁴⁹. It is also at most 2e-5 of the exact result, unless
// that is smaller than 1e-35. NaN and +Inf are kept, and −Inf gives −0.
type Activation uint8

// The activations.
const (
	// GELU is x/2 · (1 + tanh(√(2/π) · (x + 0.044715·x³))), the form that ggml and Gemma use.
	GELU Activation = 1
	// SiLU is x / (1 + e⁻ˣ).
	SiLU Activation = 2
	// ReLUActivation replaces what is at most 0 by 0, as [ReLU] does.
	ReLUActivation Activation = 3
)

// Fused is what [Linear] does to each block of its result while that is still in cache, in the order
// of the fields.
type Fused struct {
	// Scale multiplies the product. Zero means 1.
	Scale float32
	// Bias, unless empty, is added to every row.
	Bias []float32
	// Activation is applied to each element.
	Activation Activation
	// Gate, if set, multiplies the result element by element, and Residual, if set, is then added.
	// Each has the size of c, and may be c itself.
	Gate, Residual Matrix[float32]
}

// Linear sets c = activation(scale·a·wᵀ + bias)·gate + residual on engine e, or on [Default] if e is
// nil. Without [Config.FastMath], a row of c depends only on its rows of the inputs, not on the batch.
// Before the activation, a NaN or Inf in a row of a makes the whole row of c non-finite.
//
// The quantised formats round each block of 32 activations to 8 bits and multiply in integers.
// Apart from float32 rounding, each block then adds at most max|a|/254 · Σ|w| to an element's error,
// if max|a| is at least 2⁻¹²⁰.
//
// Linear panics, before it touches c, if the sizes do not match, if any matrix is a transposed view,
// or if c shares an element with an input, other than by being the gate or the residual.
func Linear[T float32 | BFloat16](e *Engine, c Matrix[float32], a Matrix[T], w *Weights, f Fused) {
	l := Layer{c, w, f}
	checkLayer(&l, a)
	switch {
	case c.v.Empty():
	case a.v.Empty():
		l.runWithNoDepth()
	default:
		choice := e.orDefault().Dispatch(new(layerSignature(&l, a)))
		bound := bindLayer(choice, &l, a)
		bound.Run()
		choice.Done()
	}
}

func layerSignature[T float32 | BFloat16](l *Layer, a Matrix[T]) engine.Signature {
	n, k := l.W.Dims()
	kind := engine.Kind{Op: profiles.Weights, Type: l.W.Format(), BF16Input: unsafe.Sizeof(*a.v.Data) == 2}
	return engine.Signature{A: a.v.Layout, B: view.Stored(n, k, k, true), C: l.C.v.Layout, Kind: kind}
}

func checkLayer[T float32 | BFloat16](l *Layer, a Matrix[T]) {
	s, f := layerSignature(l, a), &l.Fused
	if s.A.Transposed() || s.C.Transposed() {
		panic("kernels: activations and their result cannot be transposed views")
	}
	checkSizes(s.A, s.B, s.C)
	switch {
	case len(f.Bias) != 0 && len(f.Bias) != s.C.Width:
		panic(fmt.Sprintf("kernels: a bias of %d values for %d columns", len(f.Bias), s.C.Width))
	case f.Activation > ReLUActivation:
		panic(fmt.Sprintf("kernels: there is no activation %d", f.Activation))
	}
	checkOperand("gate", f.Gate, l.C)
	checkOperand("residual", f.Residual, l.C)
	if sharesElements(l.C, a) || sharesElements(l.C, f.biasRow()) {
		panic(overlapMessage)
	}
}

// checkOperand checks a matrix that meets the result element by element.
func checkOperand(name string, m, c Matrix[float32]) {
	switch {
	case m == Matrix[float32]{} || m == c:
	case m.v.Transposed():
		panic("kernels: the " + name + " cannot be a transposed view")
	case m.v.Height != c.v.Height || m.v.Width != c.v.Width:
		panic(fmt.Sprintf("kernels: a %s of %d×%d for a result of %d×%d", name, m.v.Height, m.v.Width, c.v.Height, c.v.Width))
	case sharesElements(c, m):
		panic(overlapMessage)
	}
}

func (f *Fused) biasRow() Matrix[float32] { return Dense(1, len(f.Bias), f.Bias) }

// bindLayer gives a choice the operands of a layer that has been checked and is not empty.
func bindLayer[T float32 | BFloat16](c *engine.Choice, l *Layer, a Matrix[T]) loops.Layer {
	alpha := micro.ScalarOf(cmp.Or(l.Fused.Scale, 1))
	return c.Call.Layer(unsafe.Pointer(a.v.Data), unsafe.Pointer(&l.W.impl().Panels()[0]), l.W.impl().LeastExponent(), unsafe.Pointer(l.C.v.Data), alpha, l.Fused.forLoops())
}

func (l *Layer) runWithNoDepth() {
	f := l.Fused.forLoops()
	f.WithNoDepth(plans.HostTools(), loops.MatrixOf(l.C.v), l.C.v.Height, l.C.v.Width)
}

func (f *Fused) forLoops() loops.Fused {
	activation := [...]micro.Activation{GELU: micro.GELU, SiLU: micro.SiLU, ReLUActivation: micro.ReLU}[f.Activation]
	return loops.Fused{Bias: loops.MatrixOf(f.biasRow().v).Data, Activation: activation, Gate: loops.MatrixOf(f.Gate.v), Residual: loops.MatrixOf(f.Residual.v)}
}
