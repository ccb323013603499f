package main

import "math"

// These routines convert between float32 and 16-bit floats; see micro.WeightTools.

// alongRow calls body with the first element of each vector in a row of k, which are at least a granule. move
// goes on by so many elements. A ragged end is covered by a last granule that overlaps the one before.
func (g gen) alongRow(k gpr, body func(first int), move func(elements gpr)) {
	oneGranule := func() {
		for i := 0; i < granule; i += g.lanes() {
			body(i)
		}
	}
	whole := g.newGPR()
	g.clearGPR(whole)
	g.addImmediate(whole, granule)
	g.repeat(k, granule, func() {
		oneGranule()
		move(whole)
	})
	g.unlessZero(k, func() {
		g.addImmediate(k, -granule)
		move(k)
		oneGranule()
	})
}

func (g gen) widen(load func(dst vec, src mem)) {
	x, a, c, k := g.newVecs(1)[0], g.newGPR(), g.newGPR(), g.newGPR()
	ahead := g.argGPR("Ahead")
	g.each("Rows", k, func() { g.advance(a, c, []string{"A", "C"}, "Row") }, func() {
		g.loadGPR(a, g.arg("A"))
		g.loadGPR(c, g.arg("C"))
		g.loadGPR(k, g.arg("K"))
		g.alongRow(k, func(i int) {
			if i == 0 {
				g.prefetch(mem{base: a, index: ahead, scale: 1})
			}
			load(x, mem{base: a, disp: 2 * i})
			g.store(mem{base: c, disp: 4 * i}, x)
		}, func(elements gpr) {
			g.sum(a, a, elements, 1)
			g.sum(c, c, elements, 2)
		})
	})
}

// narrowRow has store round each vector, for which it gets three temporaries.
func (g gen) narrowRow(store func(dst mem, x vec, temps []vec)) {
	x, temps := g.newVecs(1)[0], g.newVecs(3)
	a, c := g.argGPR("A"), g.argGPR("C")
	g.alongRow(g.argGPR("K"), func(i int) {
		g.load(x, mem{base: a, disp: 4 * i})
		store(mem{base: c, disp: 2 * i}, x, temps)
	}, func(elements gpr) {
		g.sum(a, a, elements, 2)
		g.sum(c, c, elements, 1)
	})
}

const infinityBits = 0x7f800000

// storeAsF16 rounds as formats.ToFloat16 does, which drops the payload of a NaN.
func (g gen) storeAsF16(dst mem, x vec, temps []vec) {
	magnitude := temps[0]
	g.do(and, magnitude, x, g.constant(math.MaxInt32))
	g.do(xor, x, x, magnitude)
	g.do(min32, magnitude, magnitude, g.constant(infinityBits+1))
	g.do(or, x, x, magnitude)
	g.storeF16(dst, x)
}

// storeAsBF16 rounds as formats.ToBFloat16 does: to even, but a NaN is cut short and made quiet.
func (g gen) storeAsBF16(dst mem, x vec, temps []vec) {
	const quietBit = 22
	isNaN, increment, mask := temps[0], temps[1], temps[2]
	g.do(and, isNaN, x, g.constant(math.MaxInt32))
	g.do(add32, isNaN, isNaN, g.constant(math.MaxInt32-infinityBits)) // which only a NaN carries into the top bit
	g.shiftRight32(isNaN, isNaN, 31)
	g.shiftRight32(increment, x, 16)
	g.do(and, increment, increment, g.constant(1))
	g.do(add32, increment, increment, g.constant(math.MaxInt16))
	g.do(sub32, mask, isNaN, g.constant(1))
	g.do(and, increment, increment, mask)
	g.do(add32, x, x, increment)
	g.shiftLeft32(isNaN, isNaN, quietBit)
	g.do(or, x, x, isNaN)
	g.shiftRight32(x, x, 16)
	g.storeWords(dst, x, mask)
}
