package kernels

import (
	"fmt"
	"unsafe"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/plans"
)

// Float16 is the bits of an IEEE float16.
type Float16 uint16

// BFloat16 is the upper half of a float32's bits. [Linear] takes activations of this type.
type BFloat16 uint16

// Half is a float of 16 bits.
type Half interface{ Float16 | BFloat16 }

func formatOf[H Half]() Format {
	if _, ok := any(H(0)).(Float16); ok {
		return F16
	}
	return BF16
}

// ToBFloat16 rounds x to the nearest bfloat16, ties to even, as [Encode] does.
func ToBFloat16(x float32) BFloat16 { return BFloat16(formats.ToBFloat16(x)) }

// Narrow sets dst to the values of src, rounded as [Encode] does. It panics if they differ in length.
func Narrow[H Half](dst []H, src []float32) {
	checkLengths(len(dst), len(src))
	loops.Narrow(plans.HostTools(), formatOf[H](), unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(dst))), len(dst)), src)
}

// Widen sets dst to the values of src. It panics if they differ in length.
func Widen[H Half](dst []float32, src []H) {
	checkLengths(len(dst), len(src))
	loops.Widen(plans.HostTools(), formatOf[H](), loops.MatrixOf(Dense(1, len(dst), dst).v), loops.MatrixOf(Dense(1, len(src), src).v), 1, len(src))
}

func checkLengths(result, input int) {
	if result != input {
		panic(fmt.Sprintf("kernels: an input of %d values for a result of %d", input, result))
	}
}

// PreparedHalf is a [Prepared] product whose b holds 16-bit values.
type PreparedHalf[H Half] struct{ prepared preparedCall[float32] }

// PrepareHalf is [Prepare] for a b of 16-bit values, such as a cache of keys or values, which each run reads where
// it lies. Without [Config.FastMath], the results have the bits of a product with the widened b. c cannot be a
// transposed view.
func PrepareHalf[H Half](e *Engine, alpha float32, a Matrix[float32], b Matrix[H], beta float32, c Matrix[float32]) *PreparedHalf[H] {
	if c.v.Transposed() {
		panic("kernels: the result of a product with 16-bit values cannot be a transposed view")
	}
	return &PreparedHalf[H]{prepareCall(e, formatOf[H](), alpha, a.v.Layout, b.v.Layout, beta, c.v.Layout)}
}

// Run is [Prepared.Run].
func (p *PreparedHalf[H]) Run(c, a []float32, b []H) { p.RunBatch(1, Steps{}, c, a, b) }

// RunBatch is [Prepared.RunBatch].
func (p *PreparedHalf[H]) RunBatch(count int, steps Steps, c, a []float32, b []H) {
	checkBatch(count, steps)
	runBatch(&p.prepared, count, steps, c, a, b)
}
