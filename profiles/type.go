package profiles

// Type is the element type of a product, or the format of stored weights.
type Type uint8

// The types. MatMul takes F32 and F64, and F16 and BF16 for its B alone. Weights takes all but F64, and ReLU F32.
//
//nolint:revive // The formats keep the names that ggml gives them.
const (
	F32 Type = iota
	F64
	F16
	BF16
	SFP
	Q8_0
	Q4_0
	Q4_1
	Q5_0
	Q5_1
	Q2_K
	Q3_K
	Q4_K
	Q5_K
	Q6_K
	IQ4_NL
	IQ4_XS
	MXFP4
)

// types gives each type's name, and how many values along K it stores together in how many bytes.
var types = [...]struct {
	name          string
	values, bytes int
}{
	F32:    {"f32", 1, 4},
	F64:    {"f64", 1, 8},
	F16:    {"f16", 1, 2},
	BF16:   {"bf16", 1, 2},
	SFP:    {"sfp", 1, 1},
	Q8_0:   {"q8_0", 32, 34},
	Q4_0:   {"q4_0", 32, 18},
	Q4_1:   {"q4_1", 32, 20},
	Q5_0:   {"q5_0", 32, 22},
	Q5_1:   {"q5_1", 32, 24},
	Q2_K:   {"q2_k", 256, 84},
	Q3_K:   {"q3_k", 256, 110},
	Q4_K:   {"q4_k", 256, 144},
	Q5_K:   {"q5_k", 256, 176},
	Q6_K:   {"q6_k", 256, 210},
	IQ4_NL: {"iq4_nl", 32, 18},
	IQ4_XS: {"iq4_xs", 256, 136},
	MXFP4:  {"mxfp4", 32, 17},
}

var typeNames = func() (names []string) {
	for _, t := range types {
		names = append(names, t.name)
	}
	return names
}()

// String returns the name used in files and flags, such as "q4_0".
func (t Type) String() string { return nameOf(typeNames, t) }

// MarshalText returns the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name in any letter case.
func (t *Type) UnmarshalText(text []byte) error { return parseName(t, typeNames, "type", text) }

// Block returns how many values along K the type stores together, and in how many bytes.
// A number that names no type counts as F32.
func (t Type) Block() (values, bytes int) {
	if int(t) >= len(types) {
		t = F32
	}
	return types[t].values, types[t].bytes
}
