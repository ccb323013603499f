package main

import "math/bits"

// smallRows returns the most rows of a small product's tile so wide. Where rows take pointers or strides
// of their own, more would save little, and cost every call their setting up.
func (isa *isa) smallRows(cols, size int) int {
	if isa.embedsFactors(cols, size) {
		return 16
	}
	return 8
}

// A smallRoutine covers all the rows of a small product with tiles of one width.
type smallRoutine struct {
	gen
	shape
	partial bool
	// strips says that the routine can repeat each tile along a row.
	strips                      bool
	loop                        stepper
	b, k, last, offset          gpr
	start, tallTile, middleTile label
}

// smallKernel is documented at micro.SmallArgs.
func (g gen) smallKernel(s shape, partial bool) {
	g.argStruct = "SmallArgs"
	r := smallRoutine{
		gen: g, shape: s, partial: partial, strips: s.cols > g.lanes() && s.cols%g.lanes() == 0,
		loop: g.newStepper(s), k: g.newGPR(),
		start: g.newLabel("rows"), tallTile: g.newLabel("tall"), middleTile: g.newLabel("middle"),
	}
	r.b = r.loop.b
	r.last = g.prepareEdge(s.cols, partial, r.k, r.b)
	if r.strips {
		r.offset = g.newGPR()
	}
	many := g.newLabel("many")
	g.place(r.start)
	g.loadGPR(r.k, g.arg("Rows"))
	g.step(r.k, -s.rows, positive, many)
	r.chooseTile(1, s.rows, s.rows)
	// A last tile of a row or two would wait on FMA latency, so it shares the rows of the one before.
	g.place(many)
	if r.middle() < s.rows {
		g.step(r.k, -s.rows/2, negative, r.middleTile)
	}
	g.jump(r.tallTile)
}

func (r smallRoutine) middle() int { return r.rows/2 + 1 }

// chooseTile finds the number of rows by bisection. The register k holds it, less taken.
func (r smallRoutine) chooseTile(least, most, taken int) {
	if least == most {
		r.tile(least)
		return
	}
	half, upper := (least+most)/2, r.newLabel("upper")
	r.step(r.k, taken-half, positive, upper)
	r.chooseTile(least, half, half)
	r.place(upper)
	r.chooseTile(half+1, most, half)
}

// tile computes so many rows, and then returns or goes on to those below.
func (r smallRoutine) tile(rows int) {
	defer func(used int) { r.usedVecs = used }(r.usedVecs)
	s := shape{rows, r.cols}
	t, loop := r.tileOn(s, r.stepRegisters(s, 1), r.k), r.loop
	loop.tile, loop.a = t, loop.a.firstRows(rows)
	t.partial, t.last, t.stripOffset = r.partial, r.last, r.offset
	if rows == r.rows {
		r.place(r.tallTile)
	} else if rows == r.middle() {
		r.place(r.middleTile)
	}
	strip := r.newLabel("strip")
	if r.strips {
		r.loadGPR(r.offset, r.arg("Back"))
		r.place(strip)
	}
	loop.sumSharingOr(func() {
		t.zeroSums()
		loop.start()
		loop.steps()
	})
	if t.updateC(r.b); r.strips {
		r.step(r.offset, r.cols*r.size, notPositive, strip)
	}
	if rows != r.rows && rows != r.middle() {
		r.ret()
		return
	}
	more := r.newLabel("more")
	r.loadGPR(r.k, r.arg("Rows"))
	r.step(r.k, -rows, positive, more)
	r.ret()
	r.place(more)
	r.storeGPR(r.arg("Rows"), r.k)
	r.moveDown("A", rows)
	r.moveDown("C", rows)
	r.jump(r.start)
}

// moveDown moves the pointer to a matrix on by so many rows.
func (r smallRoutine) moveDown(matrix string, rows int) {
	r.loadGPR(r.b, r.arg(matrix))
	r.loadGPR(r.k, r.arg(matrix+"Row"))
	if rows > 8 && rows%2 == 0 { // an index is scaled by at most 8
		r.sum(r.k, "", r.k, 1)
		rows /= 2
	}
	for left := uint(rows); left != 0; left &= left - 1 {
		r.sum(r.b, r.b, r.k, bits.TrailingZeros(left))
	}
	r.storeGPR(r.arg(matrix), r.b)
}
