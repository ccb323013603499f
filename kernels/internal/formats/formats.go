// Package formats describes each weight format once: how its values are coded, and how they lie in
// the panels that the micro-kernels read. The library and the generator of its assembly both read it.
package formats

import "github.com/autotune/autotune/profiles"

// A Format is a way to store weights. Its Type gives its name, and the values and bytes of a block.
type Format struct {
	Type profiles.Type
	Layout
	// Integers is nil unless the format is multiplied in integers, by activations rounded to 8 bits.
	*Integers
	// Encode fills one block, and reports whether the format can hold the values.
	Encode func(block []byte, values []float32) bool
	Decode func(values []float32, block []byte)
	// Holds says, for an error message, which values Encode accepts.
	Holds string
}

// Integers describes a block of scaled integers.
type Integers struct {
	// Signed codes are bytes. The others are nibbles, from which Offset is taken.
	Signed bool
	Offset int
	// HasMin says that a minimum follows the block's scale.
	HasMin bool
}

// All lists the weight formats.
var All = []*Format{
	floating(profiles.F32, 0, encodeF32, decodeF32, ""),
	floating(profiles.F16, 0, encodeF16, decodeF16, ""),
	floating(profiles.BF16, 1, encodeBF16, decodeBF16, ""),
	floating(profiles.SFP, 2, encodeSFP, decodeSFP, "finite values up to ±1.875; EncodeScaledSFP scales larger ones"),
	quantised(profiles.Q8_0, Integers{Signed: true}, encodeQ8_0, decodeQ8_0),
	quantised(profiles.Q4_0, Integers{Offset: 8}, encodeQ4_0, decodeQ4_0),
	quantised(profiles.Q4_1, Integers{HasMin: true}, encodeQ4_1, decodeQ4_1),
}

func floating(t profiles.Type, shift int, encode func([]byte, []float32) bool, decode func([]float32, []byte), holds string) *Format {
	_, bytes := t.Block()
	return &Format{t, Layout{shift, PanelCols * bytes << shift}, nil, encode, decode, holds}
}

func quantised(t profiles.Type, q Integers, encode func([]byte, []float32) bool, decode func([]float32, []byte)) *Format {
	_, bytes := t.Block()
	return &Format{t, Layout{5, PanelCols * bytes}, &q, encode, decode, "finite values whose block scale fits a float16"}
}

var byType = func() (table [256]*Format) {
	for _, f := range All {
		table[f.Type] = f
	}
	return table
}()

// Of returns the format of a type, or nil if weights cannot have that type.
func Of(t profiles.Type) *Format { return byType[t] }
