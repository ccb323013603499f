// Package kernels multiplies matrices, in Go and Go assembly.
//
// [MatMul] and [Gemm] work on views of the caller's float32 or float64 slices. [NewWeights] and
// [Linear] multiply activations by weights stored in the formats of ggml and gemma.cpp, which
// [Encode] and [Decode] convert. [ReLU] and [ReLUGradient] work on slices.
//
// Each call runs a plan: a micro-kernel, block sizes, what to pack and how many threads to use. The
// plan comes from the profile that "autotune tune" wrote for this CPU, which the first call loads,
// or else from a heuristic. The profile is the one that AUTOTUNE_PROFILE names ("off" for none),
// else the program's own (see [Engine.Use]), else the one in the user's store.
//
// A plan changes speed and never results. The order of summation depends on the problem alone, so
// the bits are the same for every plan, thread count and alignment, and on AVX2, AVX-512 and NEON,
// counting all NaNs as equal. Only the portable code for other CPUs rounds differently. An engine with
// [Config.FastMath] keeps an error bound in place of this promise, and of every other about equal bits.
//
// Every function may be called from many goroutines at once. A repeated call allocates nothing.
// Misuse, such as sizes that do not match, panics before the result is touched.
package kernels
