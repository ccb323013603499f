package main

import (
	"math"
	"slices"
)

// These are the passes of a softmax; see micro.ElementTools.

// A pass goes along a row one granule at a time, in the t of its strands. Their x gather the result.
type pass struct {
	gen
	strands
	// last holds the results of the row's last granule, which may overlap the one before. So that a pass can work in
	// place, it reads that granule first and writes it last.
	last        []vec
	alpha, beta vec
	a, c, k     gpr
}

func (g gen) newPass() pass {
	vectors := granule / g.lanes()
	p := pass{gen: g, last: g.newVecs(vectors), a: g.argGPR("A"), c: g.argGPR("C"), k: g.argGPR("K")}
	for r := range slices.Chunk(g.newVecs(vectors*4), 4) {
		p.strands = append(p.strands, strand{x: r[0], t: r[1], p: r[2], q: r[3], disp: len(p.strands) * g.vectorBytes})
	}
	scalars := g.newVecs(2)
	p.alpha, p.beta = scalars[0], scalars[1]
	g.broadcast(p.alpha, g.arg("Alpha"))
	g.broadcast(p.beta, g.arg("Beta"))
	return p
}

// run multiplies each granule by alpha, and hands it to step. It writes the results to C if asked to.
func (p pass) run(writes bool, step func(isLast bool)) {
	end := p.newGPR()
	read := func(row gpr) {
		p.strands.each(func(s strand) { p.do(mulF, s.t, p.alpha, p.source(s.t, mem{base: row, disp: s.disp})) })
	}
	atLastGranule := func(row gpr) {
		p.sum(end, row, p.k, 2)
		p.addImmediate(end, -4*granule)
	}
	atLastGranule(p.a)
	read(end)
	step(true)
	for i, s := range p.strands {
		p.copyVector(p.last[i], s.t)
	}
	atLastGranule(p.c)
	p.addImmediate(p.k, -1)
	p.repeat(p.k, granule, func() {
		read(p.a)
		step(false)
		p.addImmediate(p.a, 4*granule)
		if writes {
			p.strands.each(func(s strand) { p.store(mem{base: p.c, disp: s.disp}, s.t) })
			p.addImmediate(p.c, 4*granule)
		}
	})
	for i, s := range p.strands {
		if writes {
			p.store(mem{base: end, disp: s.disp}, p.last[i])
		}
	}
}

// storeResult folds the strands' x into Args.Scaled.
func (p pass) storeResult(o op) {
	var results []vec
	p.strands.each(func(s strand) { results = append(results, s.x) })
	p.fold(o, results, p.strands[0].t)
	p.storeElement(p.arg("Scaled"), results[0])
}

func (g gen) largestScaled() {
	p := g.newPass()
	p.run(false, func(isLast bool) {
		p.strands.each(func(s strand) {
			if isLast {
				g.copyVector(s.x, s.t)
			} else {
				g.do(maxF, s.x, s.x, s.t)
			}
		})
	})
	p.storeResult(maxF)
}

func (g gen) scale() { g.newPass().run(true, func(bool) {}) }

func (g gen) exponentiate() {
	p, m := g.newPass(), g.machine.(finishMachine)
	ss := p.strands
	for i, power := range g.newVecs(len(ss)) {
		ss[i].power = power
	}
	mask, count := g.newGPR(), g.argGPR("Cols")
	g.addressOf(mask, risingMask)
	g.sum(mask, mask, count, 2)
	g.addImmediate(mask, -4*granule)
	p.run(true, func(isLast bool) {
		ss.each(func(s strand) { m.subtract(s.t, s.t, p.beta) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, g.number(math.Log2E)) })
		ss.each(func(s strand) { m.atLeast(s.t, g.number(-127)) })
		g.powerOfTwo(ss)
		ss.each(func(s strand) { g.do(divF, s.t, s.p, s.q) })
		ss.each(func(s strand) { g.do(mulF, s.t, s.t, s.power) })
		if isLast {
			ss.each(func(s strand) { g.do(and, s.x, s.t, g.source(s.x, mem{base: mask, disp: s.disp})) })
		} else {
			ss.each(func(s strand) { g.do(addF, s.x, s.x, s.t) })
		}
	})
	p.storeResult(addF)
}
