package probe

import "github.com/autotune/autotune/internal/micro"

// IntegerPeak runs about 50 µs of independent dot products of bytes, as the kernels for 4-bit weights
// form them on the CPU's best instruction set. It returns the number of multiplications and additions.
func IntegerPeak() (operations float64) {
	const dots = 200_000
	rounds := dots / widest.PeakFMAs
	widest.IntegerPeak.Call(&micro.Args{K: rounds})
	return float64(2 * rounds * widest.PeakFMAs * widest.VectorBytes)
}
