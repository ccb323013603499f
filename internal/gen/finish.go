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

// A finishMachine has the further instructions that these routines take.
type finishMachine interface {
	keepBits(r gpr, mask int)
	subtract(dst, a vec, b operand)
	// multiplyAdd sets x = x·factor + addend with one rounding.
	multiplyAdd(x, factor vec, addend operand)
	// atLeast raises x to limit, and keeps a NaN.
	atLeast(x vec, limit operand)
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

// A finisher goes along the rows of its four matrices, which are all at the same offset.
type finisher struct {
	gen
	activation
	sums, gate, residual, c gpr
	offset, ahead, temp     gpr
}

// finish writes a routine of micro.ElementTools.Finish.
func (g gen) finish(a activation) {
	var all strands
	for r := range slices.Chunk(g.newVecs(g.vectors/8*5), 5) { // the rest are for constants
		all = append(all, strand{r[0], r[1], r[2], r[3], r[4], len(all) * g.vectorBytes})
	}
	f := finisher{g, a, g.argGPR("A"), g.argGPR("B"), g.argGPR("Carry"), g.argGPR("C"), g.newGPR(), g.argGPR("Ahead"), g.newGPR()}
	left := g.argGPR("Cols")
	g.machine.(finishMachine).keepBits(left, g.lanes()-1)
	g.preparePart(left, f.temp)
	g.repeat(g.argGPR("Rows"), 1, func() {
		g.loadGPR(left, g.arg("Cols"))
		g.clearGPR(f.offset)
		for ss := all; len(ss) > 0; ss = ss[:len(ss)/2] {
			g.repeat(left, len(ss)*g.lanes(), func() { f.wholeVectors(ss) })
		}
		g.unlessZero(left, func() { f.partOfVector(all[0]) })
		for i, row := range []gpr{f.sums, f.gate, f.residual, f.c} {
			g.loadGPR(f.temp, g.arg([]string{"ARow", "BRow", "CarryRow", "CRow"}[i]))
			g.sum(row, row, f.temp, 0)
		}
	})
}

func (g gen) unlessZero(r gpr, body func()) {
	skip := g.newLabel("skip")
	g.jumpIfZero(r, skip)
	body()
	g.place(skip)
}

func (f finisher) wholeVectors(ss strands) {
	at := func(row gpr, s strand) mem { return mem{base: row, index: f.offset, scale: 1, disp: s.disp} }
	ss.each(func(s strand) { f.load(s.x, at(f.sums, s)) })
	f.activate(ss)
	f.combine(func(o op, row gpr) {
		f.sum(f.temp, row, f.ahead, 0)
		for _, s := range ss {
			if s.disp%lineBytes == 0 {
				f.prefetchFar(at(f.temp, s))
			}
			f.do(o, s.x, s.x, f.source(s.t, at(row, s)))
		}
	})
	ss.each(func(s strand) { f.store(at(f.c, s), s.x) })
	f.addImmediate(f.offset, len(ss)*f.vectorBytes)
}

func (f finisher) partOfVector(s strand) {
	at := func(row gpr) gpr {
		f.sum(f.temp, row, f.offset, 0)
		return f.temp
	}
	f.loadPart(s.x, mem{base: at(f.sums)})
	f.activate(strands{s})
	f.combine(func(o op, row gpr) {
		f.loadPart(s.t, mem{base: at(row)})
		f.do(o, s.x, s.x, s.t)
	})
	f.storePart(at(f.c), s.x)
}

// combine applies the gate and then the residual, where there are any.
func (f finisher) combine(apply func(o op, row gpr)) {
	f.unlessZero(f.gate, func() { apply(mulF, f.gate) })
	f.unlessZero(f.residual, func() { apply(addF, f.residual) })
}

// activate replaces each strand's x by its activation.
func (f finisher) activate(ss strands) {
	switch {
	case f.linear != 0:
		f.smooth(f.activation, ss)
	case f.activation == relu:
		for _, s := range ss {
			f.do(or, s.t, s.x, s.x)
			f.keepIfPositive(s.x, s.t, f.constant(0).(vec))
		}
	}
}

// smooth has the power of two share its one division: 1 / (1 + 2^t) = q / (q + 2^n·p).
func (g gen) smooth(a activation, ss strands) {
	const lowestT = -64 // below it, 2^t is lost beside 1
	m := g.machine.(finishMachine)
	ss.each(func(s strand) { m.atLeast(s.x, g.number(a.lowest)) })
	if a.cubic == 0 {
		ss.each(func(s strand) { g.do(mulF, s.t, s.x, g.number(a.linear)) })
	} else {
		ss.each(func(s strand) { g.do(mulF, s.t, s.x, g.number(a.cubic)) })
		ss.each(func(s strand) { m.multiplyAdd(s.t, s.x, g.number(a.linear)) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, s.x) })
	}
	ss.each(func(s strand) { m.atLeastNegative(s.t, g.number(lowestT)) })
	g.powerOfTwo(ss)
	ss.each(func(s strand) { m.multiplyAdd(s.p, s.power, s.q) })
	ss.each(func(s strand) { g.do(divF, s.q, s.q, s.p) })
	ss.each(func(s strand) { g.do(mulF, s.x, s.x, s.q) })
}
