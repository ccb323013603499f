package main

import (
	"math"
	"slices"
)

func (g gen) number(x float32) operand { return g.constant(math.Float32bits(x)) }

// powerOfTwo gives each strand's 2^t as power·p/q, for t from −127, which gives zero, to 127. It splits t into an
// integer n and a fraction f. Every step is rounded as IEEE 754 says, so all machines agree.
func (g gen) powerOfTwo(ss strands) {
	const (
		// With these, (f² + c1·f + c0) / (f² − c1·f + c0) is within 4.4e-7 of 2^f for |f| ≤ ½.
		c0, c1 = 25.039107, 8.677839
		// Adding rounder leaves n in the low bits, with the bias of an exponent.
		rounder = 3<<22 + 127
	)
	m := g.machine.(finishMachine)
	ss.each(func(s strand) { g.do(addF, s.power, s.t, g.number(rounder)) })
	ss.each(func(s strand) { m.subtract(s.q, s.power, g.number(rounder)) })
	ss.each(func(s strand) { m.subtract(s.t, s.t, s.q) }) // now f
	ss.each(func(s strand) { g.shiftLeft32(s.power, s.power, 23) })
	ss.each(func(s strand) { g.do(addF, s.p, s.t, g.number(c1)) })
	ss.each(func(s strand) { m.subtract(s.q, s.t, g.number(c1)) })
	ss.each(func(s strand) { m.multiplyAdd(s.p, s.t, g.number(c0)) })
	ss.each(func(s strand) { m.multiplyAdd(s.q, s.t, g.number(c0)) })
}

func (g gen) scale() {
	g.reduce(func(ss strands, alpha vec) {
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, alpha) })
		ss.each(func(s strand) { g.machine.(finishMachine).atLeast(s.x, s.t) })
	})
}

func (g gen) exponentiate() {
	m := g.machine.(finishMachine)
	g.reduce(func(ss strands, alpha vec) {
		ss.each(func(s strand) { m.subtract(s.t, s.t, alpha) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, g.number(math.Log2E)) })
		ss.each(func(s strand) { m.atLeast(s.t, g.number(-127)) })
		g.powerOfTwo(ss)
		ss.each(func(s strand) { g.do(divF, s.t, s.p, s.q) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, s.power) })
		ss.each(func(s strand) { g.do(addF, s.x, s.x, s.t) })
	})
}

// reduce has step change each granule of A, in the strands' t, on its way to C. Their x are the values at Carry.
func (g gen) reduce(step func(ss strands, alpha vec)) {
	var ss strands
	for r := range slices.Chunk(g.newVecs(granule/g.lanes()*5), 5) {
		ss = append(ss, strand{r[0], r[1], r[2], r[3], r[4], len(ss) * g.vectorBytes})
	}
	alpha, a, c, carry := g.newVecs(1)[0], g.argGPR("A"), g.argGPR("C"), g.argGPR("Carry")
	g.broadcast(alpha, g.arg("Alpha"))
	ss.each(func(s strand) { g.load(s.x, mem{base: carry, disp: s.disp}) })
	g.repeat(g.argGPR("K"), granule, func() {
		ss.each(func(s strand) { g.load(s.t, mem{base: a, disp: s.disp}) })
		step(ss, alpha)
		ss.each(func(s strand) { g.store(mem{base: c, disp: s.disp}, s.t) })
		g.addImmediate(a, 4*granule)
		g.addImmediate(c, 4*granule)
	})
	ss.each(func(s strand) { g.store(mem{base: carry, disp: s.disp}, s.x) })
}
