package kernels_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"

	"github.com/autotune/autotune/kernels"
)

// This file states the quantised formats and their sums one value at a time, apart from the library.

var (
	floatFormats     = []kernels.Format{kernels.F32, kernels.F16, kernels.BF16, kernels.SFP}
	quantisedFormats = []kernels.Format{
		kernels.Q8_0, kernels.Q4_0, kernels.Q4_1, kernels.Q5_0, kernels.Q5_1, kernels.Q2_K, kernels.Q3_K,
		kernels.Q4_K, kernels.Q5_K, kernels.Q6_K, kernels.IQ4_NL, kernels.IQ4_XS, kernels.MXFP4,
	}
	weightFormats = slices.Concat(floatFormats, quantisedFormats)
)

// scaleBytes gives the range of a block's bytes that hold floating-point scales.
var scaleBytes = map[kernels.Format][2]int{
	kernels.Q8_0: {0, 2}, kernels.Q4_0: {0, 2}, kernels.Q4_1: {0, 4}, kernels.Q5_0: {0, 2}, kernels.Q5_1: {0, 4},
	kernels.IQ4_NL: {0, 2}, kernels.IQ4_XS: {0, 2}, kernels.MXFP4: {0, 1},
	kernels.Q2_K: {80, 84}, kernels.Q3_K: {108, 110}, kernels.Q4_K: {0, 4}, kernels.Q5_K: {0, 4}, kernels.Q6_K: {208, 210},
}

func isScale(format kernels.Format, at int) bool {
	_, size := format.Block()
	return scaleBytes[format][0] <= at%size && at%size < scaleBytes[format][1]
}

// randomWeights returns n values in a format. Where an encoder might leave some valid bytes unused,
// it draws from them all.
func randomWeights(r *rand.Rand, format kernels.Format, n int) []byte {
	raw := must(kernels.Encode(format, uniform[float32](r, n)))
	redrawn := slices.Contains(quantisedFormats, format) && format != kernels.Q4_0 && format != kernels.Q4_1
	for i := range raw {
		if b := byte(r.Uint32()); format == kernels.SFP && b != 0x80 || redrawn && !isScale(format, i) {
			raw[i] = b
		}
	}
	return raw
}

type storedBlock []byte

func (b storedBlock) half(at int) float32 {
	return float16.Frombits(binary.LittleEndian.Uint16(b[at:])).Float32()
}

// field returns the i-th integer of so many bits, of those that fill runs of bytes from start on.
func (b storedBlock) field(start, bits, run, i int) int32 {
	perRun := 8 * run / bits
	return int32(b[start+i/perRun*run+i%run]) >> (i % perRun / run * bits) & (1<<bits - 1)
}

// level returns the i-th value before it is scaled.
func (b storedBlock) level(format kernels.Format, i int) int32 {
	uneven := [...]int32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	switch format {
	case kernels.Q4_0:
		return b.field(2, 4, 16, i) - 8
	case kernels.Q4_1:
		return b.field(4, 4, 16, i)
	case kernels.Q5_0:
		return b.field(6, 4, 16, i) + 16*b.field(2, 1, 1, i) - 16
	case kernels.Q5_1:
		return b.field(8, 4, 16, i) + 16*b.field(4, 1, 1, i)
	case kernels.Q2_K:
		return b.field(16, 2, 32, i)
	case kernels.Q3_K:
		return b.field(32, 2, 32, i) + 4*b.field(0, 1, 32, i) - 4
	case kernels.Q4_K:
		return b.field(16, 4, 32, i)
	case kernels.Q5_K:
		return b.field(48, 4, 32, i) + 16*b.field(16, 1, 32, i)
	case kernels.Q6_K:
		return b.field(0, 4, 64, i) + 16*b.field(128, 2, 32, i) - 32
	case kernels.IQ4_NL:
		return uneven[b.field(2, 4, 16, i)]
	case kernels.IQ4_XS:
		return uneven[b.field(8, 4, 16, i)]
	case kernels.MXFP4:
		code := b.field(1, 4, 16, i)
		return [...]int32{0, 1, 2, 3, 4, 6, 8, 12}[code%8] * (1 - code/8*2)
	default:
		return int32(int8(b[2+i]))
	}
}

// factors returns the scale and the minimum of the group of value i, and the size of that group.
func (b storedBlock) factors(format kernels.Format, i int) (scale, low float32, group int) {
	switch j := i / 32; format {
	case kernels.Q4_1, kernels.Q5_1:
		return b.half(0), b.half(2), 32
	case kernels.Q2_K:
		return b.half(80) * float32(b[i/16]%16), -b.half(82) * float32(b[i/16]/16), 16
	case kernels.Q3_K:
		return b.half(108) * float32(b.field(96, 4, 8, i/16)+16*b.field(104, 2, 4, i/16)-32), 0, 16
	case kernels.Q4_K, kernels.Q5_K:
		s, m := b[4+j]%64, b[8+j]%64
		if j >= 4 {
			s, m = b[8+j]%16+16*(b[j]/64), b[8+j]/16+16*(b[4+j]/64)
		}
		return b.half(0) * float32(s), -b.half(2) * float32(m), 32
	case kernels.Q6_K:
		return b.half(208) * float32(int8(b[192+i/16])), 0, 16
	case kernels.IQ4_XS:
		return b.half(0) * float32(b.field(4, 4, 1, j)+16*b.field(2, 2, 1, j)-32), 0, 32
	case kernels.MXFP4:
		return float32(math.Ldexp(1, int(b[0])-128)), 0, 32
	default:
		return b.half(0), 0, 32
	}
}

type roundedBlock struct {
	scale float32
	q     [32]int32
}

// roundBlocks gives so many values together one scale.
func roundBlocks(a []float32, together int) (blocks []roundedBlock) {
	for values := range slices.Chunk(a, together) {
		largest := max(slices.Max(values), -slices.Min(values))
		for x := range slices.Chunk(values, 32) {
			b := roundedBlock{scale: largest / 127}
			for k := range x {
				b.q[k] = int32(math.RoundToEven(float64(x[k] * (127 / max(largest, 0x1p-120)))))
			}
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// A weightGroup is values that share their factors.
type weightGroup struct {
	levels     []int32
	scale, low float32
	// blockScale and blockLow are what those of a super-block's groups are whole multiples of.
	blockScale, blockLow float32
}

func groupsOf(format kernels.Format, raw []byte) (groups []weightGroup) {
	values, size := format.Block()
	for block := range slices.Chunk(raw, size) {
		for i := 0; i < values; {
			scale, low, count := storedBlock(block).factors(format, i)
			g := weightGroup{make([]int32, count), scale, low, 0, 0}
			if values == 256 {
				g.blockScale = storedBlock(block).half(scaleBytes[format][0])
				g.blockLow = -storedBlock(block).half(scaleBytes[format][1] - 2) // of no use without minimums
			}
			for k := range g.levels {
				g.levels[k] = storedBlock(block).level(format, i+k)
			}
			groups, i = append(groups, g), i+count
		}
	}
	return groups
}

// blockSum multiplies the rounded activations between two places along K by a row of weights.
func blockSum(a []roundedBlock, groups []weightGroup, from, to int) (sum float32) {
	size := len(groups[0].levels)
	for ; from < to; from += 32 {
		var term float32
		for i, g := range groups[from/size : (from+32)/size] {
			var dot, total int32
			for k, q := range a[from/32].q[i*size:][:size] {
				dot, total = dot+q*g.levels[k], total+q
			}
			term = fma(g.low, float32(total), fma(float32(dot), g.scale, term))
		}
		sum = fma(term, a[from/32].scale, sum)
	}
	return sum
}

// superBlockSum is blockSum for activations that have one scale for each 256.
func superBlockSum(a []roundedBlock, groups []weightGroup, from, to int) (sum float32) {
	size := len(groups[0].levels)
	for ; from < to; from += 256 {
		inBlock := groups[from/size : (from+256)/size]
		var scaled, lows int32
		for i, g := range inBlock {
			at := from + i*size
			for k, q := range a[at/32].q[at%32:][:size] {
				scaled += q * g.levels[k] * int32(g.scale/g.blockScale)
				lows += q * int32(g.low/g.blockLow)
			}
		}
		term := fma(float32(scaled), inBlock[0].blockScale, float32(float32(lows)*inBlock[0].blockLow))
		sum = fma(term, a[from/32].scale, sum)
	}
	return sum
}
