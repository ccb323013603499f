package loops

import (
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// weights is what a call knows of a B that is stored weights. It is zero for any other.
type weights struct {
	layout    micro.Layout
	quantised bool
}

// describeWeights completes the call of a product with stored weights.
func (c *Call) describeWeights() {
	p := &c.Problem
	c.stored = true
	c.layout = micro.LayoutOf(p.Type)
	c.product.B = Matrix{Row: c.layout.StepBytes, Col: c.layout.PanelBytes(p.K) / micro.PanelCols}
	if !c.Plan.PackB {
		c.bShift = c.layout.Shift
	}
	c.quantised = micro.Quantised(p.Type)
	if c.quantised {
		c.aShift = bits.TrailingZeros(uint(len(micro.Block{}.Q)))
	}
}

// takePairs gives a block the rows of A at (ic, pc) as pairs of bfloat16. If that could lose a
// subnormal number it reports false, and has the block multiplied in float32.
func (r *runner) takePairs(p *product, b *block, ic, pc int) bool {
	b.tiler = &r.tiler
	b.a = r.scratch(r.areas.PackedA)
	b.a.Col = 2
	for i := range b.m {
		if !r.Kernel.PackPairs(b.a.at(i, 0), p.A.at(ic+i, pc), min(r.Plan.KC, p.K-pc), p.LeastExponent) {
			b.tiler = &r.fallback
			return false
		}
	}
	return true
}

// packActivations makes quantised blocks, or float32 rows that are padded to whole steps of the weights.
func (r *runner) packActivations(packed, a Matrix, m, k int) Matrix {
	switch {
	case r.quantised:
		packed.Col = int(unsafe.Sizeof(micro.Block{}))
		quantise := r.quantiser()
		for i := range m {
			quantise.Call(&micro.Args{A: a.at(i, 0), C: packed.at(i, 0), K: k >> r.aShift})
		}
		return packed
	case r.Problem.BF16Input:
		Widen(r.tools, profiles.BF16, packed, a, m, k)
	default:
		r.move(packed, a, m, k)
	}
	if padding := r.layout.Padded(k) - k; padding > 0 {
		for i := range m {
			clear(unsafe.Slice((*float32)(packed.at(i, k)), padding))
		}
	}
	return packed
}

func (c *Call) quantiser() micro.Routine {
	routines := c.tools.Quantise
	if c.Kernel.SuperBlocks {
		routines = c.tools.QuantiseSuperBlocks
	}
	if c.Problem.BF16Input {
		return routines.BF16
	}
	return routines.F32
}

// unpack decodes k rows of a panel of stored weights.
func (r *runner) unpack(dst, panel Matrix, k int) {
	args := micro.Args{CRow: dst.Row, Ahead: r.Plan.Prefetch * lineBytes}
	for i := 0; i < k; i += callValues {
		args.B = panel.at(i>>r.layout.Shift, 0)
		args.C = dst.at(i, 0)
		args.K = min(callValues, k-i) >> r.layout.Shift
		r.tools.Unpack[r.Problem.Type].Call(&args)
	}
}
