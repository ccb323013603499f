package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// weightTools writes the routines of micro.WeightTools, and returns their part of the table.
func (f *file) weightTools() string {
	unpack := func(t format) int { return f.add("unpack_"+t.name, 4, func(g gen) { g.unpack(t) }) }
	return fmt.Sprintf(`WeightTools{
Unpack: []Routine{profiles.F32: %d, profiles.F16: %d, profiles.BF16: %d, profiles.SFP: %d},
Widen: [...]Routine{profiles.F16: %d, profiles.BF16: %d},
Quantise: %d, QuantiseBF16: %d, MoveBits: %d,
}`,
		unpack(f32), unpack(f16), unpack(bf16), unpack(sfp),
		f.add("widen_f16", 4, func(g gen) { g.widen(g.loadF16) }), f.add("widen_bf16", 4, func(g gen) { g.widen(g.loadBF16) }),
		f.add("quantise", 4, func(g gen) { g.quantise(f32) }), f.add("quantise_bf16", 4, func(g gen) { g.quantise(bf16) }),
		f.add("move_bits", 4, gen.moveBits))
}

func (g gen) widen(load func(dst vec, src mem)) {
	x, a, c, k := g.newVecs(1)[0], g.newGPR(), g.newGPR(), g.newGPR()
	ahead := g.argGPR("Ahead")
	g.each("Rows", k, func() { g.advance(a, c, []string{"A", "C"}, "Row") }, func() {
		g.loadGPR(a, g.arg("A"))
		g.loadGPR(c, g.arg("C"))
		g.loadGPR(k, g.arg("K"))
		g.repeat(k, granule, func() {
			g.prefetch(mem{base: a, index: ahead, scale: 1})
			for i := 0; i < granule; i += g.lanes() {
				load(x, mem{base: a, disp: 2 * i})
				g.store(mem{base: c, disp: 4 * i}, x)
			}
			g.addImmediate(a, 2*granule)
			g.addImmediate(c, 4*granule)
		})
	})
}

func (g gen) quantise(from format) {
	n := blockValues / g.lanes()
	x, y, regs := g.newVecs(n), g.newVecs(n), g.newVecs(2)
	temp, zero, a, c := regs[0], regs[1], g.argGPR("A"), g.argGPR("C")
	load, size := g.load, 4
	if from == bf16 {
		load, size = g.loadBF16, 2
	}
	g.zero(zero)
	g.repeat(g.argGPR("K"), 1, func() {
		for i := range x {
			load(x[i], mem{base: a, disp: i * g.lanes() * size})
			g.do(and, y[i], x[i], g.constant(math.MaxInt32))
		}
		// Compared as integers, NaN is larger than any number.
		g.fold(max32, y, temp)
		largest, inverse := y[0], y[1]
		g.do(divF, temp, largest, g.constant(math.Float32bits(127)))
		g.do(fma, temp, largest, zero) // turns Inf into NaN, as machines round Inf·0 to different integers
		g.storeElement(mem{base: c, disp: blockScale}, temp)
		g.do(max32, largest, largest, g.constant(math.Float32bits(0x1p-120)))
		g.do(divF, inverse, g.constant(math.Float32bits(127)), largest)
		for i := range x {
			g.do(mulF, x[i], x[i], inverse)
			g.toInteger(x[i], x[i])
		}
		for i := range x {
			g.copyVector(y[i], x[i])
		}
		g.storeBytes(mem{base: c}, x)
		// storeSum stores a sum as a float, and its negative times powers of two.
		storeSum := func(sum vec, at int, less map[int]int) {
			g.toFloat(temp, sum)
			g.storeElement(mem{base: c, disp: at}, temp)
			g.do(sub32, sum, zero, sum)
			for _, shift := range slices.Sorted(maps.Keys(less)) {
				g.shiftLeft32(temp, sum, shift)
				g.storeElement(mem{base: c, disp: less[shift]}, temp)
			}
		}
		g.fold(add32, y[:n/2], temp)
		g.fold(add32, y[n/2:], temp)
		g.do(add32, x[0], y[0], y[n/2])
		storeSum(x[0], blockSum, map[int]int{3: blockLess8, 7: blockLess128})
		for half := range 2 {
			storeSum(y[half*n/2], blockHalfSums+4*half, map[int]int{2: blockHalfLess4 + 4*half})
		}
		g.addImmediate(a, blockValues*size)
		g.addImmediate(c, blockBytes)
	})
}
