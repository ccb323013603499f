package loops

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
)

// softmaxChain is how many values are summed in float32 before their sums are added in float64.
const softmaxChain = 1024

type granule [micro.Granule]float32

var noScores = func() (g granule) {
	for i := range g {
		g[i] = float32(math.Inf(-1))
	}
	return g
}()

// Softmax sets dst to the softmax of scale·src, which is not empty.
func Softmax(tools *micro.Tools, dst, src []float32, scale float32) {
	// The values that fill no granule go through the same routines, beside some that weigh nothing.
	whole := len(src) &^ (micro.Granule - 1)
	rest, peaks := noScores, noScores
	for i, x := range src[whole:] {
		rest[i] = x * scale
	}
	if whole < len(src) {
		peaks = rest
	}
	for i := 0; i < whole; i += softmaxChain {
		reduce(tools.Scale, dst[i:], src[i:min(i+softmaxChain, whole)], scale, &peaks)
	}
	largest := peaks[0]
	for _, x := range &peaks {
		if x > largest { // a NaN need not win, since it reaches the sum
			largest = x
		}
	}

	var total float64
	exponentiate := func(values []float32) {
		var sums granule
		reduce(tools.Exponentiate, values, values, largest, &sums)
		for i := range len(sums) / 4 {
			total += float64(sums[i] + sums[i+4] + (sums[i+8] + sums[i+12]))
		}
	}
	for i := 0; i < whole; i += softmaxChain {
		exponentiate(dst[i:min(i+softmaxChain, whole)])
	}
	if whole < len(src) {
		exponentiate(rest[:])
	}

	inverse := float32(1 / total)
	for i := 0; i < whole; i += softmaxChain {
		reduce(tools.Scale, dst[i:], dst[i:min(i+softmaxChain, whole)], inverse, &peaks)
	}
	for i := range dst[whole:] {
		dst[whole+i] = rest[i] * inverse
	}
}

func reduce(r micro.Routine, dst, src []float32, alpha float32, lanes *granule) {
	r.Call(&micro.Args{
		A: unsafe.Pointer(&src[0]), C: unsafe.Pointer(&dst[0]), Carry: unsafe.Pointer(lanes), K: len(src),
		Alpha: micro.Scalar(math.Float32bits(alpha)),
	})
}
