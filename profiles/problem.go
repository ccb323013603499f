package profiles

import (
	"cmp"
	"fmt"
)

// Op is the operation of a problem.
type Op uint8

// The operations.
const (
	MatMul       Op = iota // C = α·A·B + β·C on the caller's matrices
	Weights                // activations [M×K] times stored weights [N×K]
	ReLU                   // max(x, 0) over N values, into another slice
	ReLUInPlace            // max(x, 0) over N values, where they lie
	ReLUGradient           // the input gradient of ReLU over N values
	BatchMatMul            // MatMul on each of a batch of operands of one shape
)

var opNames = []string{"matmul", "weights", "relu", "relu-in-place", "relu-gradient", "batch-matmul"}

// Elementwise reports whether the operation works on N values one by one, and so is no product.
func (o Op) Elementwise() bool { return o == ReLU || o == ReLUInPlace || o == ReLUGradient }

// String returns the name used in files and flags, such as "matmul".
func (o Op) String() string { return nameOf(opNames, o) }

// MarshalText returns the operation's name.
func (o Op) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads an operation's name in any letter case.
func (o *Op) UnmarshalText(text []byte) error { return parseName(o, opNames, "operation", text) }

// Problem describes one call. Matrices are row-major: C[M×N] = A[M×K]·B[K×N].
//
// A Weights problem has TransB set and TransA clear. A ReLU problem has N values, and M and K are 1.
type Problem struct {
	M    int  `json:"m"`
	N    int  `json:"n"`
	K    int  `json:"k"`
	Op   Op   `json:"op"`
	Type Type `json:"type"`
	// TransA and TransB say that the operand is stored transposed.
	TransA bool `json:"trans_a,omitempty"`
	TransB bool `json:"trans_b,omitempty"`
	// BF16Input says that the activations of a Weights problem are bfloat16, not float32.
	BF16Input bool `json:"bf16_input,omitempty"`
	// Aliased says that the row stride of some operand aliases in cache; see [Aliases].
	// Only MatMul and BatchMatMul problems set it.
	Aliased bool `json:"aliased,omitempty"`
	// SharedA and SharedB say that all products of a BatchMatMul problem have the same operand.
	SharedA bool `json:"shared_a,omitempty"`
	SharedB bool `json:"shared_b,omitempty"`
	// FastMath says that the call is a product on an engine with that setting, so its plan may round differently.
	FastMath bool `json:"fast_math,omitempty"`
	// Batch is the number of products of a BatchMatMul problem, at least 2. It is 0 in any other.
	Batch int `json:"batch,omitempty"`
}

// Aliases reports whether rows that lie stride bytes apart crowd into a few cache sets.
func Aliases(rows, stride int) bool { return rows > 1 && stride > 0 && stride%1024 == 0 }

// HalfB reports whether p multiplies float32 by a matrix of the caller's that holds F16 or BF16.
func (p Problem) HalfB() bool {
	return (p.Op == MatMul || p.Op == BatchMatMul) && (p.Type == F16 || p.Type == BF16)
}

// Types returns those of A, B and C.
func (p Problem) Types() [3]Type {
	switch {
	case p.Op == Weights && p.BF16Input:
		return [3]Type{BF16, p.Type, F32}
	case p.Op == Weights || p.HalfB():
		return [3]Type{F32, p.Type, F32}
	}
	return [3]Type{p.Type, p.Type, p.Type}
}

// Sizes returns the bytes in an element, or a block, of A, B and C.
func (p Problem) Sizes() (sizes [3]int) {
	for i, t := range p.Types() {
		_, sizes[i] = t.Block()
	}
	return sizes
}

// Flops returns the multiplications and additions of a product or a whole batch, and 0 for ReLU.
func (p Problem) Flops() float64 {
	if p.Op.Elementwise() {
		return 0
	}
	return 2 * float64(max(1, p.Batch)) * float64(p.M) * float64(p.N) * float64(p.K)
}

// Dense returns p as it is when no operand has padding between its rows.
func (p Problem) Dense() Problem { return p.WithStrides(Strides{}) }

// WithStrides returns p with Aliased set as it is for operands with the given strides.
func (p Problem) WithStrides(strides Strides) Problem {
	p.Aliased = false
	if p.Op != MatMul && p.Op != BatchMatMul {
		return p
	}
	for operand, size := range p.Sizes() {
		rows, cols := p.Stored(operand)
		p.Aliased = p.Aliased || Aliases(rows, max(cols, strides[operand])*size)
	}
	return p
}

// WithFastMath returns p as an engine with FastMath calls it. That changes nothing for ReLU.
func (p Problem) WithFastMath() Problem {
	p.FastMath = !p.Op.Elementwise()
	return p
}

// Unsized returns p with its sizes cleared.
func (p Problem) Unsized() Problem {
	p.M, p.N, p.K = 0, 0, 0
	p.Batch = 0
	return p
}

// Single returns one product of a batch, and any other problem as it is.
func (p Problem) Single() Problem {
	if p.Op == BatchMatMul {
		p.Op = MatMul
		p.Batch = 0
		p.SharedA = false
		p.SharedB = false
	}
	return p
}

// Trans returns the transposes as BLAS spells them: "NN", "NT", "TN" or "TT".
func (p Problem) Trans() string {
	letter := map[bool]string{false: "N", true: "T"}
	return letter[p.TransA] + letter[p.TransB]
}

// String returns a short label, such as "f32 64x64x64 NT".
func (p Problem) String() string { return p.label(p.M, p.N, p.K, p.Batch) }

// label spells the problem with the given sizes, which may be ranges.
func (p Problem) label(m, n, k, batch any) string {
	if p.Op.Elementwise() {
		return fmt.Sprintf("%v %v", p.Op, n)
	}
	if p.FastMath {
		p.FastMath = false
		return p.label(m, n, k, batch) + ", fast math"
	}
	label := fmt.Sprintf("%v %vx%vx%v", p.Type, m, n, k)
	switch {
	case p.Op == Weights && p.BF16Input:
		return label + " weights, bf16 input"
	case p.Op == Weights:
		return label + " weights"
	}
	label += " " + p.Trans()
	switch {
	case p.Aliased && !p.Dense().Aliased:
		label += " aliased"
	case !p.Aliased && p.Dense().Aliased:
		label += " padded"
	}
	if p.Op == BatchMatMul {
		shared := map[[2]bool]string{{true, false}: ", shared A", {false, true}: ", shared B", {true, true}: ", shared A and B"}
		label += fmt.Sprintf(", batch of %v%s", batch, shared[[2]bool{p.SharedA, p.SharedB}])
	}
	return label
}

// compareProblems is the order of a profile's entries.
func compareProblems(p, q Problem) int {
	return cmp.Or(
		cmp.Compare(p.Op, q.Op), cmp.Compare(p.Type, q.Type),
		cmp.Compare(p.M, q.M), cmp.Compare(p.N, q.N), cmp.Compare(p.K, q.K),
		compareBools(p.TransA, q.TransA), compareBools(p.TransB, q.TransB),
		compareBools(p.BF16Input, q.BF16Input), compareBools(p.Aliased, q.Aliased),
		cmp.Compare(p.Batch, q.Batch), compareBools(p.SharedA, q.SharedA), compareBools(p.SharedB, q.SharedB),
		compareBools(p.FastMath, q.FastMath))
}

// CacheState says where a problem's operands are when a call starts.
type CacheState uint8

// The cache states.
const (
	Cold        CacheState = iota // every operand comes from memory
	ColdWeights                   // B comes from memory; A and C are in cache
	Warm                          // the call has just run on the same operands
)

// Opposite returns cold for warm, and otherwise warm.
func (s CacheState) Opposite() CacheState {
	if s == Warm {
		return Cold
	}
	return Warm
}

var cacheStateNames = []string{"cold", "cold-weights", "warm"}

// String returns the name used in files and flags, such as "cold-weights".
func (s CacheState) String() string { return nameOf(cacheStateNames, s) }

// MarshalText returns the state's name.
func (s CacheState) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a state's name in any letter case.
func (s *CacheState) UnmarshalText(text []byte) error {
	return parseName(s, cacheStateNames, "cache state", text)
}
