package main

import (
	"math"
	"slices"
)

// An activation is named as in package micro. The smooth ones are x / (1 + 2^t), where
// t = linear·x + cubic·x³.
type activation struct {
	name          string
	linear, cubic float32
	// lowest is an x at which t is about 126, so that the divisor overflows and the result is −0.
	// Lower ones, and −Inf, are raised to it.
	lowest float32
}

const geluSlope = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E

var (
	relu        = activation{name: "ReLU"}
	activations = []activation{{name: "Identity"}, relu, {"GELU", geluSlope, 0.044715 * geluSlope, -10}, {"SiLU", -math.Log2E, 0, -87}}
)

// A smoothMachine has the further instructions that smooth activations take.
type smoothMachine interface {
	subtract(dst, a vec, b operand)
	// multiplyAdd sets x = x·factor + addend with one rounding.
	multiplyAdd(x, factor vec, addend operand)
	// atLeast sets dst to the greater of x and limit, and keeps a NaN.
	atLeast(dst vec, x, limit operand)
	// atLeastNegative is atLeast for a negative limit, in the integer units. It may lose a NaN.
	atLeastNegative(x vec, limit operand)
}

// A strand is the registers for one of several vectors that go through the same steps side by side.
type strand struct {
	x, t, power, p, q vec
	disp              int
}

// strands are written step by step, as one vector's steps would each wait for the one before.
type strands []strand

func (ss strands) each(step func(strand)) {
	for _, s := range ss {
		step(s)
	}
}

// finish writes a routine of micro.ElementTools.Finish.
func (g gen) finish(a activation) {
	var all strands
	for r := range slices.Chunk(g.newVecs(g.vectors/8*5), 5) { // the rest are for constants
		all = append(all, strand{r[0], r[1], r[2], r[3], r[4], len(all) * g.vectorBytes})
	}
	sums, gate, residual, c := g.argGPR("A"), g.argGPR("B"), g.argGPR("Carry"), g.argGPR("C")
	left, offset, ahead, temp := g.newGPR(), g.newGPR(), g.newGPR(), g.newGPR()
	at := func(row gpr, s strand) mem { return mem{base: row, index: offset, scale: 1, disp: s.disp} }
	combine := func(o op, row gpr, ss strands) {
		absent := g.newLabel("absent")
		g.jumpIfZero(row, absent)
		g.sum(temp, row, ahead, 0)
		for _, s := range ss {
			if s.disp%lineBytes == 0 {
				g.prefetchFar(at(temp, s))
			}
			g.do(o, s.x, s.x, g.source(s.t, at(row, s)))
		}
		g.place(absent)
	}
	g.loadGPR(ahead, g.arg("Ahead"))
	g.repeat(g.argGPR("Rows"), 1, func() {
		g.loadGPR(left, g.arg("Cols"))
		g.clearGPR(offset)
		for ss := all; len(ss)*g.lanes() >= granule; ss = ss[:len(ss)/2] {
			g.repeat(left, len(ss)*g.lanes(), func() {
				g.activate(a, ss, func(s strand) mem { return at(sums, s) })
				combine(mulF, gate, ss)
				combine(addF, residual, ss)
				ss.each(func(s strand) { g.store(at(c, s), s.x) })
				g.addImmediate(offset, len(ss)*g.vectorBytes)
			})
		}
		for i, row := range []gpr{sums, gate, residual, c} {
			g.loadGPR(temp, g.arg([]string{"ARow", "BRow", "CarryRow", "CRow"}[i]))
			g.sum(row, row, temp, 0)
		}
	})
}

// activate sets each strand's x to the activation of what is in memory.
func (g gen) activate(a activation, ss strands, from func(strand) mem) {
	if a.linear != 0 {
		g.smooth(a, ss, from)
		return
	}
	for _, s := range ss {
		if g.load(s.x, from(s)); a == relu {
			g.load(s.t, from(s))
			g.keepIfPositive(s.x, s.t, g.constant(0).(vec))
		}
	}
}

// smooth splits t into an integer n and a fraction f, and takes 2^f as p/q, which shares the one
// division: 1 / (1 + 2^t) = q / (q + 2^n·p). Every step is rounded as IEEE 754 says, so all machines
// agree.
func (g gen) smooth(a activation, ss strands, from func(strand) mem) {
	const (
		// With these, (f² + c1·f + c0) / (f² − c1·f + c0) is within 4.4e-7 of 2^f for |f| ≤ ½.
		c0, c1 = 25.039107, 8.677839
		// Adding rounder leaves n in the low bits, with the bias of an exponent.
		rounder = 3<<22 + 127
		// Below lowestT, 2^t is lost beside 1.
		lowestT = -64
	)
	m := g.machine.(smoothMachine)
	number := func(x float32) operand { return g.constant(math.Float32bits(x)) }
	ss.each(func(s strand) { m.atLeast(s.x, g.source(s.x, from(s)), number(a.lowest)) })
	if a.cubic == 0 {
		ss.each(func(s strand) { g.do(mulF, s.t, s.x, number(a.linear)) })
	} else {
		ss.each(func(s strand) { g.do(mulF, s.t, s.x, number(a.cubic)) })
		ss.each(func(s strand) { m.multiplyAdd(s.t, s.x, number(a.linear)) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, s.x) })
	}
	ss.each(func(s strand) { m.atLeastNegative(s.t, number(lowestT)) })
	ss.each(func(s strand) { g.do(addF, s.power, s.t, number(rounder)) })
	ss.each(func(s strand) { m.subtract(s.q, s.power, number(rounder)) })
	ss.each(func(s strand) { m.subtract(s.t, s.t, s.q) }) // now f
	ss.each(func(s strand) { g.shiftLeft32(s.power, s.power, 23) })
	ss.each(func(s strand) { g.do(addF, s.p, s.t, number(c1)) })
	ss.each(func(s strand) { m.subtract(s.q, s.t, number(c1)) })
	ss.each(func(s strand) { m.multiplyAdd(s.p, s.t, number(c0)) })
	ss.each(func(s strand) { m.multiplyAdd(s.q, s.t, number(c0)) })
	ss.each(func(s strand) { m.multiplyAdd(s.p, s.power, s.q) })
	ss.each(func(s strand) { g.do(divF, s.q, s.q, s.p) })
	ss.each(func(s strand) { g.do(mulF, s.x, s.x, s.q) })
}
