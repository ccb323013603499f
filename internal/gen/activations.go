package main

import (
	"fmt"
	"math"
	"slices"
)

// weightTools writes the routines of micro.WeightTools, and returns their part of the table.
func (f *file) weightTools() string {
	unpack := func(t format) int { return f.add("unpack_"+t.name, 4, func(g gen) { g.unpack(t) }) }
	quantise := func(from format, blocks int) int {
		if blocks > 1 && !slices.ContainsFunc(f.families, func(fam family) bool { return fam.superBlocks }) {
			return 0
		}
		return f.add(fmt.Sprintf("quantise_%s_%d", from.name, blocks*blockValues), 4, func(g gen) { g.quantise(from, blocks) })
	}
	const superBlock = 256 / blockValues
	return fmt.Sprintf(`WeightTools{
Unpack: []Routine{profiles.F32: %d, profiles.F16: %d, profiles.BF16: %d, profiles.SFP: %d},
Widen: [...]Routine{profiles.F16: %d, profiles.BF16: %d},
Narrow: [...]Routine{profiles.F16: %d, profiles.BF16: %d},
Quantise: Quantisers{%d, %d}, QuantiseSuperBlocks: Quantisers{%d, %d}, MoveBits: %d,
}`,
		unpack(f32), unpack(f16), unpack(bf16), unpack(sfp),
		f.add("widen_f16", 4, func(g gen) { g.widen(g.loadF16) }), f.add("widen_bf16", 4, func(g gen) { g.widen(g.loadBF16) }),
		f.add("narrow_f16", 4, func(g gen) { g.narrowRow(g.storeAsF16) }), f.add("narrow_bf16", 4, func(g gen) { g.narrowRow(g.storeAsBF16) }),
		quantise(f32, 1), quantise(bf16, 1), quantise(f32, superBlock), quantise(bf16, superBlock),
		f.add("move_bits", 4, gen.moveBits))
}

// A quantiser holds the registers that round activations to blocks.
type quantiser struct {
	gen
	// x holds a block's values, and y is as many more.
	x, y                       []vec
	temp, zeros, scale, factor vec
	a, c                       gpr
	// superBlocks has sums stored in pairs, for which previous keeps that of the block before.
	superBlocks bool
	previous    vec
	// loadValues loads a vector of activations, each of valueBytes.
	loadValues func(dst vec, src mem)
	valueBytes int
}

// quantise gives each run of so many blocks one scale.
func (g gen) quantise(from format, blocks int) {
	n := blockValues / g.lanes()
	q := quantiser{gen: g, x: g.newVecs(n), y: g.newVecs(n), a: g.argGPR("A"), c: g.argGPR("C"), loadValues: g.load, valueBytes: 4}
	r := g.newVecs(4)
	q.temp, q.zeros = r[0], r[1]
	q.scale, q.factor = r[2], r[3]
	q.superBlocks = blocks > 1
	if q.superBlocks {
		q.previous = g.newVecs(1)[0]
	}
	if from == bf16 {
		q.loadValues, q.valueBytes = g.loadBF16, 2
	}
	g.zero(q.zeros)
	g.repeat(g.argGPR("K"), blocks, func() {
		q.findScale(blocks)
		for range blocks {
			q.roundBlock()
		}
	})
}

func (q quantiser) loadVector(dst vec, i int) {
	q.loadValues(dst, mem{base: q.a, disp: i * q.lanes() * q.valueBytes})
}

// findScale sets the scale of the next blocks, and the factor that takes their largest value to 127.
func (q quantiser) findScale(blocks int) {
	// Compared as integers, NaN is larger than any number.
	for i := range blocks * len(q.x) {
		x, largest := q.x[i%len(q.x)], q.y[i%len(q.y)]
		q.loadVector(x, i)
		if i < len(q.y) {
			q.do(and, largest, x, q.constant(math.MaxInt32))
		} else {
			q.do(and, x, x, q.constant(math.MaxInt32))
			q.do(max32, largest, largest, x)
		}
	}
	q.fold(max32, q.y, q.temp)
	largest := q.y[0]
	q.do(divF, q.scale, largest, q.constant(math.Float32bits(127)))
	q.do(fma, q.scale, largest, q.zeros) // turns Inf into NaN, as machines round Inf·0 to different integers
	q.do(max32, largest, largest, q.constant(math.Float32bits(0x1p-120)))
	q.do(divF, q.factor, q.constant(math.Float32bits(127)), largest)
}

// roundBlock writes one block, and moves past it.
func (q quantiser) roundBlock() {
	x, y, half := q.x, q.y, len(q.x)/2
	q.storeElement(mem{base: q.c, disp: blockScale}, q.scale)
	for i := range x {
		q.loadVector(x[i], i)
		q.do(mulF, x[i], x[i], q.factor)
		q.toInteger(x[i], x[i])
		q.copyVector(y[i], x[i])
	}
	q.storeBytes(mem{base: q.c}, x)
	q.fold(add32, y[:half], q.temp)
	q.fold(add32, y[half:], q.temp)
	q.do(add32, x[0], y[0], y[half])
	whole, halves := x[0], [2]vec{y[0], y[half]}
	if q.superBlocks {
		q.storePair(blockSum, q.previous, whole, x[1])
		q.storePair(blockHalfSums, halves[0], halves[1], x[1])
		q.copyVector(q.previous, whole)
	} else {
		q.storeFloat(blockSum, whole)
		q.storeFloat(blockHalfSums, halves[0])
		q.storeFloat(blockHalfSums+4, halves[1])
	}
	q.storeNegative(blockLess8, whole, 8)
	q.storeNegative(blockLess128, whole, 128)
	q.storeNegative(blockHalfLess4, halves[0], 4)
	q.storeNegative(blockHalfLess4+4, halves[1], 4)
	q.addImmediate(q.a, blockValues*q.valueBytes)
	q.addImmediate(q.c, blockBytes)
}

func (q quantiser) storeFloat(at int, sum vec) {
	q.toFloat(q.temp, sum)
	q.storeElement(mem{base: q.c, disp: at}, q.temp)
}

// storePair stores two sums in 16 bits each.
func (q quantiser) storePair(at int, low, high, temp vec) {
	q.shiftLeft32(temp, high, 16)
	q.do(and, q.temp, low, q.constant(math.MaxUint16))
	q.do(or, q.temp, q.temp, temp)
	q.storeElement(mem{base: q.c, disp: at}, q.temp)
}

// storeNegative stores a sum times minus a power of two.
func (q quantiser) storeNegative(at int, sum vec, factor int) {
	q.do(sub32, q.temp, q.zeros, sum)
	q.shiftLeft32(q.temp, q.temp, log2(factor))
	q.storeElement(mem{base: q.c, disp: at}, q.temp)
}
