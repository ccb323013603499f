package kernels_test

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/probe"
)

// resultHashes holds on every vector instruction set. A change to one is a change to users' results.
var resultHashes = map[string]uint64{
	"f32 7x9x5 NN":                        0xf09fdd25b3b74a12,
	"f32 35x67x19 NN":                     0xecc71107b82530bf,
	"f32 13x18x261 TN":                    0xe8db84d4b4599c8d,
	"f32 9x21x35 NT":                      0x748ecf3be9cbbf5b,
	"f32 18x7x35 TT":                      0x00f51800d71db5fb,
	"f32 2x37x530 NN":                     0x68a63f7c4747aefc,
	"f32 19x3x77 NN":                      0x90d624ff683de4db,
	"f32 1x6x4150 NT":                     0x741620bd368fd383,
	"f32 21x7x131 NN":                     0xb5273a440d8a0f69,
	"f32 11x16x131 NT":                    0xa07ae59b1928fa21,
	"f64 7x9x5 NN":                        0xa5b6f3bc983496e4,
	"f64 35x67x19 NN":                     0xff9fd0755063e902,
	"f64 13x18x261 TN":                    0xaa610a7c57376eb7,
	"f64 9x21x35 NT":                      0x8abdab49a842085c,
	"f64 18x7x35 TT":                      0xaf1bbf3db9077b7a,
	"f64 2x37x530 NN":                     0xc55759c76f25f441,
	"f64 19x3x77 NN":                      0x4132105995b54902,
	"f64 1x6x4150 NT":                     0x7539dfeb746b0d76,
	"f64 21x7x131 NN":                     0x5bc65530e7ac03c3,
	"f64 11x16x131 NT":                    0xee4d2f7af30ac4aa,
	"f32 1x70x263 weights":                0x9c0f1482ea9ccc83,
	"f32 17x37x37 weights":                0x439fd426365bb0c0,
	"f32 8x16x37 weights, bf16 input":     0xf73c9f01fbaacdda,
	"f16 1x70x263 weights":                0x3de4c07bfbe527c3,
	"f16 17x37x37 weights":                0xfe705e2077f8abc5,
	"f16 8x16x37 weights, bf16 input":     0x8ed283f5b9cf0ab0,
	"bf16 1x70x263 weights":               0x20b4cc58abe98f42,
	"bf16 17x37x37 weights":               0x65ce25b373b2b08e,
	"bf16 8x16x37 weights, bf16 input":    0xf41a899f694920eb,
	"sfp 1x70x263 weights":                0x2cd519c1543978a7,
	"sfp 17x37x37 weights":                0x987f2cb00154cabe,
	"sfp 8x16x37 weights, bf16 input":     0xa8e6c803f698a726,
	"q8_0 1x70x1056 weights":              0xf8681d14ca16e343,
	"q8_0 17x37x64 weights":               0x30055d4b5081dc34,
	"q8_0 8x16x64 weights, bf16 input":    0x892fe39eefb4d00c,
	"q4_0 1x70x1056 weights":              0x4fb0d423c0a36775,
	"q4_0 17x37x64 weights":               0xc0f87ad531b4ecd7,
	"q4_0 8x16x64 weights, bf16 input":    0xe90c568cc099cc9f,
	"q4_1 1x70x1056 weights":              0x9b8406d707b33853,
	"q4_1 17x37x64 weights":               0x52b2a7271536fd6e,
	"q4_1 8x16x64 weights, bf16 input":    0xb4afff26ae905cee,
	"q5_0 1x70x1056 weights":              0xf73b48003c1f6446,
	"q5_0 17x37x64 weights":               0xc9e583abc0e93e1c,
	"q5_0 8x16x64 weights, bf16 input":    0x54b90f90f90337a8,
	"q5_1 1x70x1056 weights":              0x1f3971ce6233f7a8,
	"q5_1 17x37x64 weights":               0xa12277c6aca8e9a7,
	"q5_1 8x16x64 weights, bf16 input":    0xa33adacafdd946ff,
	"q2_k 1x70x1280 weights":              0xae357145068ba551,
	"q2_k 17x37x512 weights":              0x2846948067b7b1d1,
	"q2_k 8x16x512 weights, bf16 input":   0x80d0a6c77053daff,
	"q3_k 1x70x1280 weights":              0xa0f992a4d8074e0c,
	"q3_k 17x37x512 weights":              0x979537be1fe6f949,
	"q3_k 8x16x512 weights, bf16 input":   0xf999a98422ff7505,
	"q4_k 1x70x1280 weights":              0x78d58af40a7db77a,
	"q4_k 17x37x512 weights":              0xb82048a4aa226590,
	"q4_k 8x16x512 weights, bf16 input":   0x5e05ca1e9346d9c3,
	"q5_k 1x70x1280 weights":              0x701e9e1a3d4be30d,
	"q5_k 17x37x512 weights":              0x94073bcfeca3483d,
	"q5_k 8x16x512 weights, bf16 input":   0x992eeef6bea30339,
	"q6_k 1x70x1280 weights":              0x100bc88295134b7b,
	"q6_k 17x37x512 weights":              0x7761ff836d7c9600,
	"q6_k 8x16x512 weights, bf16 input":   0xf551670bdce126a5,
	"iq4_nl 1x70x1056 weights":            0x34b36f0bc5b7c9b2,
	"iq4_nl 17x37x64 weights":             0x4b96eb8e6a694ba7,
	"iq4_nl 8x16x64 weights, bf16 input":  0x9c05958d7a7a5d56,
	"iq4_xs 1x70x1280 weights":            0x2b54e22279addceb,
	"iq4_xs 17x37x512 weights":            0x3b5147f4e03b605d,
	"iq4_xs 8x16x512 weights, bf16 input": 0x0ad5c6d337bde563,
	"mxfp4 1x70x1056 weights":             0xbcb1b0057fa04705,
	"mxfp4 17x37x64 weights":              0xa8ce39bcd6f5b3ac,
	"mxfp4 8x16x64 weights, bf16 input":   0x2496aacef5914c23,
	"relu 309":                            0x5671c56ab8ad64a6,
	"relu-in-place 309":                   0x5671c56ab8ad64a6,
	"relu-gradient 309":                   0xa53020f4a33c1bc5,
}

// hashedProblems reaches every form of summation, with edges and more than one chain.
func hashedProblems() (problems []profiles.Problem) {
	for _, t := range []profiles.Type{profiles.F32, profiles.F64} {
		for _, p := range []profiles.Problem{
			{M: 7, N: 9, K: 5},
			{M: 35, N: 67, K: 19},
			{M: 13, N: 18, K: 261, TransA: true},
			{M: 9, N: 21, K: 35, TransB: true},
			{M: 18, N: 7, K: 35, TransA: true, TransB: true},
			{M: 2, N: 37, K: 530},
			{M: 19, N: 3, K: 77},
			{M: 1, N: 6, K: 4150, TransB: true},
			{M: 21, N: 7, K: 131},
			{M: 11, N: 16, K: 131, TransB: true},
		} {
			p.Type = t
			problems = append(problems, p)
		}
	}
	for _, format := range weightFormats {
		depth, shallow := 263, 37
		if block, _ := format.Block(); block > 1 {
			depth, shallow = 1024+block, 2*block
		}
		for _, p := range []profiles.Problem{
			{M: 1, N: 70, K: depth}, {M: 17, N: 37, K: shallow}, {M: 8, N: 16, K: shallow, BF16Input: true},
		} {
			p.Op, p.Type, p.TransB = profiles.Weights, format, true
			problems = append(problems, p)
		}
	}
	for _, op := range []profiles.Op{profiles.ReLU, profiles.ReLUInPlace, profiles.ReLUGradient} {
		problems = append(problems, profiles.Problem{M: 1, N: 309, K: 1, Op: op})
	}
	return problems
}

func TestResultHashes(t *testing.T) {
	if !vectorised {
		t.Skip("the portable kernels round differently")
	}
	r := seeded(1)
	ran := make(map[string]bool)
	for _, p := range hashedProblems() {
		t.Run(p.String(), func(t *testing.T) {
			run := hashedCall(seeded(2), p)
			check := func(plan *profiles.Plan) {
				if got, want := run(engineFor(plan)), resultHashes[p.String()]; got != want {
					t.Fatalf("plan %v: hash %#016x, want %#016x", plan, got, want)
				}
			}
			check(nil)
			for _, kernel := range kernelsFor(p) {
				for range scaled(20) {
					check(new(randomPlan(r, kernel)))
				}
			}
		})
		for _, kernel := range kernelsFor(p) {
			ran[kernel] = true
		}
	}
	for _, k := range probe.Kernels(plans.Host()) {
		if k.ISA != "go" && !ran[k.Name] && !micro.Lookup(k.Name).NeedsFastMath() {
			t.Errorf("no hash covers %s", k.Name)
		}
	}
}

// hashedCall makes a problem's operands, and returns a function that hashes its result on an engine.
func hashedCall(r *rand.Rand, p profiles.Problem) func(*kernels.Engine) uint64 {
	switch {
	case p.Op >= profiles.ReLU:
		return hashedReLU(r, p)
	case p.Op == profiles.Weights:
		return hashedLinear(r, p)
	case p.Type == profiles.F64:
		return hashedGemm[float64](r, p, 0x1p-1040)
	}
	return hashedGemm[float32](r, p, 0x1p-130)
}

// awkwardRows returns uniform rows. If there are enough, some hold what instruction sets are most
// likely to treat differently: subnormals, negative zeros, an infinity and a NaN.
func awkwardRows[T kernels.Float](r *rand.Rand, rows, cols int, subnormal T) []T {
	values := uniform[T](r, rows*cols)
	if rows > 6 {
		for j := range cols {
			values[cols+j] *= subnormal
			values[2*cols+j] = T(math.Copysign(0, -1))
		}
		values[3*cols+1], values[5*cols-1] = T(math.Inf(-1)), T(math.NaN())
	}
	return values
}

func hashedGemm[T kernels.Float](r *rand.Rand, p profiles.Problem, subnormal T) func(*kernels.Engine) uint64 {
	stored := func(rows, cols int, transposed bool, values []T) kernels.Matrix[T] {
		if !transposed {
			return kernels.Dense(rows, cols, values)
		}
		flipped := make([]T, len(values))
		for i, x := range values {
			flipped[i%cols*rows+i/cols] = x
		}
		return kernels.Dense(cols, rows, flipped).T()
	}
	a, b := stored(p.M, p.K, p.TransA, awkwardRows(r, p.M, p.K, subnormal)), stored(p.K, p.N, p.TransB, uniform[T](r, p.K*p.N))
	start := uniform[T](r, 2*p.M*p.N)
	return func(e *kernels.Engine) uint64 {
		c := slices.Clone(start)
		kernels.Gemm(e, 1, a, b, 0, kernels.Dense(p.M, p.N, c))
		kernels.Gemm(e, -0.7, a, b, 0.3, kernels.Dense(p.M, p.N, c[p.M*p.N:]))
		return hashOf(c)
	}
}

func hashedLinear(r *rand.Rand, p profiles.Problem) func(*kernels.Engine) uint64 {
	a, raw := awkwardRows[float32](r, p.M, p.K, 0x1p-130), randomWeights(r, p.Type, p.N*p.K)
	// These weights, or their block scales, are subnormal in float16.
	small := uniform[float32](r, p.K)
	for k := range small {
		small[k] *= 0x1p-15
	}
	copy(raw, must(kernels.Encode(p.Type, small)))
	w := must(kernels.NewWeights(p.Type, p.N, p.K, raw))
	short, bias := toBFloat16s(a), uniform[float32](r, p.N)
	return func(e *kernels.Engine) uint64 {
		c := make([]float32, 2*p.M*p.N)
		for i, fused := range []kernels.Fused{{}, {Scale: 0.3, Bias: bias, Activation: kernels.ReLUActivation}} {
			if out := kernels.Dense(p.M, p.N, c[i*p.M*p.N:]); p.BF16Input {
				kernels.Linear(e, out, kernels.Dense(p.M, p.K, short), w, fused)
			} else {
				kernels.Linear(e, out, kernels.Dense(p.M, p.K, a), w, fused)
			}
		}
		return hashOf(c)
	}
}

func hashedReLU(r *rand.Rand, p profiles.Problem) func(*kernels.Engine) uint64 {
	x, dy := withSpecialValues(r, p.N), withSpecialValues(r, p.N)
	return func(e *kernels.Engine) uint64 {
		dst := make([]float32, p.N)
		switch p.Op {
		case profiles.ReLU:
			kernels.ReLU(e, dst, x)
		case profiles.ReLUInPlace:
			copy(dst, x)
			kernels.ReLU(e, dst, dst)
		default:
			kernels.ReLUGradient(e, dst, x, dy)
		}
		return hashOf(dst)
	}
}

// hashOf counts all NaNs as equal, and the two zeros as different.
func hashOf[T kernels.Float](values []T) uint64 {
	bytes := make([]byte, 0, 8*len(values))
	for _, x := range values {
		bits := math.Float64bits(float64(x))
		if x != x {
			bits = math.MaxUint64
		}
		bytes = binary.LittleEndian.AppendUint64(bytes, bits)
	}
	h := fnv.New64a()
	h.Write(bytes)
	return h.Sum64()
}
