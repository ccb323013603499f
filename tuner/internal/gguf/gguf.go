// Package gguf reads the header of a GGUF file: its metadata, and where each tensor lies.
//
// It takes versions 2 and 3, little-endian, and refuses a header of more than 64 MiB, 65,536 tensors
// or 65,536 keys.
package gguf

import (
	"cmp"
	"fmt"

	"github.com/autotune/autotune/profiles"
)

// Magic starts every file.
const Magic = "GGUF"

// Header is what a file says before its data. Names and strings are as the file has them, and so
// may hold any bytes.
type Header struct {
	// The metadata, by key. Integers holds truth values too, as 0 and 1. Arrays are not kept.
	Integers map[string]int64
	Floats   map[string]float64
	Strings  map[string]string

	Tensors []Tensor
}

// Tensor describes one array of a file.
type Tensor struct {
	Name string
	// Sizes are innermost first, so K comes before N.
	Sizes []int
	Type  Type
	// Offset is where the tensor's bytes start, from the start of the file. Bytes is how many there
	// are, or 0 if the type has no Format. The file may be shorter than they say.
	Offset, Bytes int64
}

// Type is ggml's number for a tensor's type.
type Type uint32

var typeNames = map[Type]string{
	0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1",
	10: "Q2_K", 11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K",
	16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS",
	24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16", 34: "TQ1_0", 35: "TQ2_0",
	39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0",
}

// String returns ggml's name for the type, such as "Q4_K".
func (t Type) String() string { return cmp.Or(typeNames[t], fmt.Sprint("type ", uint32(t))) }

// Format returns the format of stored weights that has the type's layout, if there is one.
func (t Type) Format() (format profiles.Type, ok bool) {
	err := format.UnmarshalText([]byte(t.String())) // the formats keep ggml's names
	return format, err == nil && format != profiles.F64
}
