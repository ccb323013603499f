package main

import "math"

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
