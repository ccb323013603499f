package loops

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
)

// softmaxChain is about how many values are summed in float32 before their sums are added in float64.
const softmaxChain = 1024

type granule [micro.Granule]float32

// Softmax sets dst to the softmax of scale·src, which is not empty.
func Softmax(tools *micro.Tools, dst, src []float32, scale float32) {
	if len(src) >= micro.Granule {
		softmaxOfLast(tools, dst, src, scale, len(src))
		return
	}
	// Repeating a value changes neither the largest nor, since the repeats are left out of it, the sum.
	var padded granule
	start := len(padded) - len(src)
	for i := range start {
		padded[i] = src[0]
	}
	copy(padded[start:], src)
	softmaxOfLast(tools, padded[:], padded[:], scale, len(src))
	copy(dst, padded[start:])
}

// softmaxOfLast takes at least a granule, of which the last count values are the row.
func softmaxOfLast(tools *micro.Tools, dst, src []float32, scale float32, count int) {
	var args micro.Args
	// pass runs a routine over the chain that starts at i, and returns its result.
	pass := func(r micro.Routine, from []float32, i int) float32 {
		args.A, args.C = unsafe.Pointer(&from[i]), unsafe.Pointer(&dst[i])
		args.K = nextPiece(len(from)-i, softmaxChain)
		args.Cols = (min(args.K, count)-1)&(micro.Granule-1) + 1
		r.Call(&args)
		return math.Float32frombits(uint32(args.Scaled))
	}

	args.Alpha = micro.ScalarOf(scale)
	largest := float32(math.Inf(-1))
	for i := 0; i < len(src); i += args.K {
		if x := pass(tools.LargestScaled, src, i); x > largest { // a NaN need not win, since it reaches the sum
			largest = x
		}
	}
	args.Beta = micro.ScalarOf(largest)
	var total float64
	for i := 0; i < len(src); i += args.K {
		total += float64(pass(tools.Exponentiate, src, i))
	}
	args.Alpha = micro.ScalarOf(float32(1 / total))
	for i := 0; i < len(src); i += args.K {
		pass(tools.Scale, dst, i)
	}
}
