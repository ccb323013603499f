package micro

import "unsafe"

// The kernels of some families multiply pairs of bfloat16, with an instruction that takes subnormal
// numbers for zero. They get only operands for which no such number can arise, and so give the same
// bits as the others.

// MultipliesPairs reports whether the family's activations are bfloat16, as [Family.PackPairs] leaves them.
func (f *Family) MultipliesPairs() bool { return f.packPairs != 0 }

// Widened returns the kernel that takes the place of those that multiply pairs, on float32 activations.
func (f *Family) Widened() *Kernel {
	for _, k := range Kernels {
		if k.Form == f.Form && k.Type == f.Type && !k.MultipliesPairs() {
			return k // its instruction set is the next best, which this one extends
		}
	}
	return nil
}

// PackPairs copies k activations with the two of each pair exchanged, and fills the last 64 bytes up
// with zeros. It reports whether they can meet weights whose least biased exponent is given.
func (f *Family) PackPairs(dst, src unsafe.Pointer, k, leastExponent int) bool {
	// The last place of a bfloat16 is worth 2^(exponent−134). If the product of two such is no less
	// than 2⁻¹²⁶, every sum is a multiple of that, and so is either normal or zero.
	const leastSum, mantissaBits = 2*134 - 126, 7
	// The routine masks its last load with Beta, and sets Rows if a magnitude is between 0 and Alpha.
	args := Args{A: src, C: dst, K: k, Alpha: Scalar(max(leastSum-leastExponent, 1) << mantissaBits), Beta: 1<<(k%32) - 1}
	f.packPairs.Call(&args)
	return args.Rows == 0 && leastExponent > 0
}
