// Package formats describes each weight format once: how its values are coded, and how they lie in
// the panels that the micro-kernels read. The library and the generator of its assembly both read it.
package formats

import (
	"math/bits"

	"github.com/autotune/autotune/profiles"
)

// A Format is a way to store weights. Its Type gives its name, and the values and bytes of a block.
type Format struct {
	Type profiles.Type
	Layout
	// Integers is nil unless the format is multiplied in integers, by activations rounded to a [Block].
	*Integers
	// Encode fills one zeroed block, and reports whether the format can hold the values.
	Encode func(block []byte, values []float32) bool
	Decode func(values []float32, block []byte)
	// Holds says, for an error message, which values Encode accepts.
	Holds string
}

var (
	nonLinear = []int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	// doubledFP4 is twice the values of a 4-bit float.
	doubledFP4 = []int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}
)

// All lists the weight formats.
var All = []*Format{
	floating(profiles.F32, 1, encodeF32, decodeF32, ""),
	floating(profiles.F16, 1, encodeF16, decodeF16, ""),
	floating(profiles.BF16, 2, encodeBF16, decodeBF16, ""),
	floating(profiles.SFP, 4, encodeSFP, decodeSFP, "finite values up to ±1.875; EncodeScaledSFP scales larger ones"),

	quantised(profiles.Q8_0, Integers{Scale: half(0), Codes: packed(2, 8, 1).signed()}),
	quantised(profiles.Q4_0, Integers{Scale: half(0), Codes: packed(2, 4, 16).less(8)}),
	quantised(profiles.Q4_1, Integers{Scale: half(0), Min: half(2), Codes: packed(4, 4, 16)}),
	quantised(profiles.Q5_0, Integers{Scale: half(0), Codes: packed(6, 4, 16).below(packed(2, 1, 1)).less(16)}),
	quantised(profiles.Q5_1, Integers{Scale: half(0), Min: half(2), Codes: packed(8, 4, 16).below(packed(4, 1, 1))}),
	quantised(profiles.IQ4_NL, Integers{Scale: half(0), Codes: packed(2, 4, 16), Table: nonLinear}),
	quantised(profiles.MXFP4, Integers{Scale: packed(0, 8, 1), Codes: packed(1, 4, 16), Table: doubledFP4}),

	quantised(profiles.Q2_K, Integers{
		Scale: half(80), Min: half(82), Codes: packed(16, 2, 32),
		Group: 16, Scales: packed(0, 8, 1).part(0, 4), Mins: packed(0, 8, 1).part(4, 4),
	}),
	quantised(profiles.Q3_K, Integers{
		Scale: half(108), Codes: packed(32, 2, 32).below(packed(0, 1, 32)).less(4),
		Group: 16, Scales: packed(96, 4, 8).below(packed(104, 2, 4)).less(32),
	}),
	quantised(profiles.Q4_K, Integers{
		Scale: half(0), Min: half(2), Codes: packed(16, 4, 32), Scales: sixBits(4, 0), Mins: sixBits(8, 4),
	}),
	quantised(profiles.Q5_K, Integers{
		Scale: half(0), Min: half(2), Codes: packed(48, 4, 32).below(packed(16, 1, 32)), Scales: sixBits(4, 0), Mins: sixBits(8, 4),
	}),
	quantised(profiles.Q6_K, Integers{
		Scale: half(208), Codes: packed(0, 4, 64).below(packed(128, 2, 32)).less(32),
		Group: 16, Scales: packed(192, 8, 1).signed(),
	}),
	quantised(profiles.IQ4_XS, Integers{
		Scale: half(0), Codes: packed(8, 4, 16), Table: nonLinear, Scales: packed(4, 4, 1).below(packed(2, 2, 1)).less(32),
	}),
}

// floating describes a floating-point format whose steps hold so many values.
func floating(t profiles.Type, depth int, encode func([]byte, []float32) bool, decode func([]float32, []byte), holds string) *Format {
	_, bytes := t.Block()
	return &Format{t, Layout{log2(depth), PanelCols * depth * bytes}, nil, encode, decode, holds}
}

func quantised(t profiles.Type, q Integers) *Format {
	q.complete(t.Block())
	layout := Layout{log2(q.values), q.HeadBytes() + q.values/BlockValues*q.SliceBytes()}
	return &Format{t, layout, &q, q.encode, q.decode, "finite values whose block scale fits a float16"}
}

func log2(n int) int { return bits.TrailingZeros(uint(n)) }

var byType = func() (table [256]*Format) {
	for _, f := range All {
		table[f.Type] = f
	}
	return table
}()

// Of returns the format of a type, or nil if weights cannot have that type.
func Of(t profiles.Type) *Format { return byType[t] }

// DecodeAll decodes whole blocks into the start of values.
func (f *Format) DecodeAll(values []float32, raw []byte) {
	count, size := f.Type.Block()
	for i := range len(raw) / size {
		f.Decode(values[i*count:][:count], raw[i*size:][:size])
	}
}
