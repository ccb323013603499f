package loops

import (
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// describeWeights completes the plan of a product with stored weights.
func (c *Plan) describeWeights(p profiles.Problem) {
	c.stored, c.format, c.layout, c.bf16Input = true, p.Type, micro.LayoutOf(p.Type), p.BF16Input
	if !c.PackB {
		c.bShift = c.layout.Shift
	}
	if c.quantised = micro.Quantised(p.Type); c.quantised {
		c.aShift = bits.TrailingZeros(uint(len(micro.Block{}.Q)))
	}
	if c.kernel.MultipliesPairs() {
		c.widened = c.tiling
		c.widened.kernel = c.kernel.Widened()
	}
}

// takePairs gives a block the rows of A at (ic, pc) as pairs of bfloat16. If that could lose a
// subnormal number it reports false, and has the block multiplied in float32.
func (r *runner) takePairs(p *product, b *block, ic, pc int) bool {
	b.tiling, b.m, b.a = &r.tiling, min(r.MC, p.M-ic), r.scratch(r.areas.PackedA)
	b.a.Col = 2
	for i := range b.m {
		if !r.kernel.PackPairs(b.a.at(i, 0), p.A.at(ic+i, pc), min(r.KC, p.K-pc), p.LeastExponent) {
			b.tiling = &r.widened
			return false
		}
	}
	return true
}

// packActivations makes quantised blocks, or float32 rows that are padded to whole steps of the weights.
func (r *runner) packActivations(packed, a Grid, m, k int) Grid {
	switch {
	case r.quantised:
		packed.Col = int(unsafe.Sizeof(micro.Block{}))
		quantise := r.tools.Quantise
		if r.bf16Input {
			quantise = r.tools.QuantiseBF16
		}
		for i := range m {
			quantise.Call(&micro.Args{A: a.at(i, 0), C: packed.at(i, 0), K: k >> r.aShift})
		}
		return packed
	case r.bf16Input:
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

// unpack decodes k rows of a panel of stored weights.
func (r *runner) unpack(dst, panel Grid, k int) {
	args := micro.Args{CRow: dst.Row, Ahead: r.Prefetch * lineBytes}
	for i := 0; i < k; i += callValues {
		args.B, args.C, args.K = panel.at(i>>r.layout.Shift, 0), dst.at(i, 0), min(callValues, k-i)>>r.layout.Shift
		r.tools.Unpack[r.format].Call(&args)
	}
}
