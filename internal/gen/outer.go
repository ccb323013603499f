package main

// outerKernel multiplies operands of any stride.
func (g gen) outerKernel(s shape, partial bool) {
	t := g.newTile(s, g.stepRegisters(s, 1))
	t.partial = partial
	o := outerLoop{tile: t, a: g.newCursor(s.rows, "ARow", 0).shareOffset(), aCol: g.argGPR("ACol")}
	o.b, o.ahead, o.bRow = g.newGPR(), g.newGPR(), g.argGPR("BRow")
	o.spare, t.last = g.newGPR(), g.prepareEdge(s.cols, partial, t.k, o.b)
	g.eachTile(o.b, t.k, []string{"A", "B", "C", "Carry"}, func() {
		t.prefetchC(o.b)
		g.branch("Carry", o.b, t.zeroSums, func() {
			t.eachRow("Carry", o.b, func(sums []vec) {
				for v, sum := range sums {
					t.loadVector(sum, o.b, v)
				}
			})
		})
		o.a.start("A")
		g.loadGPR(o.b, g.arg("B"))
		o.betweenBursts(o.steps)
		t.updateC(o.b)
	})
}

// An outerLoop holds the registers of the loop along K.
type outerLoop struct {
	*tile
	a              *cursor
	aCol           gpr
	b, bRow, ahead gpr
	// spare is three rows of B in the unrolled loop, and otherwise where A is prefetched.
	spare gpr
}

func (o outerLoop) prefetchRow(row mem) {
	for ; row.disp < o.vectors*o.vectorBytes; row.disp += lineBytes {
		o.prefetch(row)
	}
}

// steps takes k steps, in the quickest loop that prefetches what is asked for.
func (o outerLoop) steps() {
	if o.unroll() > 1 {
		o.branch("AheadA", o.ahead, o.unrolled, func() {})
		o.singleSteps(true)
		return
	}
	o.branch("Ahead", o.ahead, func() { o.singleSteps(false) }, func() { o.singleSteps(true) })
}

func (o outerLoop) singleSteps(prefetch bool) {
	if prefetch {
		o.loadGPR(o.ahead, o.arg("Ahead"))
		o.loadGPR(o.spare, o.arg("AheadA"))
		if o.sum(o.spare, o.spare, o.a.pointers[0], 0); o.a.offset != "" {
			o.sum(o.spare, o.spare, o.a.offset, 0)
		}
	}
	o.repeat(o.k, 1, func() {
		if prefetch {
			o.prefetchRow(mem{base: o.b, index: o.ahead, scale: 1})
			o.prefetch(mem{base: o.spare})
			o.sum(o.spare, o.spare, o.aCol, 0)
		}
		o.floatStep(func(row int) mem { return o.a.at(row, 0) }, func(dst vec, v int) { o.loadVector(dst, o.b, v) })
		o.a.moveBy(o.aCol)
		o.sum(o.b, o.b, o.bRow, 0)
	})
}

// unrolled takes four steps at a time. A is contiguous along K or along its rows, and either way
// displacements can stand in for most of the additions. For the while, last and ahead are pointers.
func (o outerLoop) unrolled() {
	o.sum(o.spare, o.bRow, o.bRow, 1)
	if o.last != "" {
		o.sum(o.last, o.last, o.b, 0)
	}
	alongK, done := o.newLabel("alongK"), o.newLabel("done")
	o.sum(o.ahead, "", o.aCol, 0)
	o.addImmediate(o.ahead, -o.size)
	o.jumpIfZero(o.ahead, alongK)
	o.loadGPR(o.ahead, o.arg("Ahead"))
	o.fourSteps(false, true)
	for i, p := range o.a.pointers[1:] {
		o.a.follow(p, o.a.pointers[i])
	}
	o.jump(done)
	o.place(alongK)
	o.branch("Ahead", o.ahead, func() { o.fourSteps(true, false) }, func() { o.fourSteps(true, true) })
	o.place(done)
	if o.last != "" {
		o.sum(o.ahead, "", o.b, 0)
		o.negate(o.ahead)
		o.sum(o.last, o.last, o.ahead, 0)
	}
}

func (o outerLoop) fourSteps(alongK, prefetch bool) {
	pointers := []gpr{o.b}
	if o.last != "" {
		pointers = append(pointers, o.last)
	}
	if prefetch {
		o.sum(o.ahead, o.ahead, o.b, 0)
		pointers = append(pointers, o.ahead)
	}
	a := o.a.pointers[0]
	o.repeat(o.k, 4, func() {
		for k := range 4 {
			rowOf := func(base gpr, disp int) mem {
				return mem{base: base, index: []gpr{"", o.bRow, o.bRow, o.spare}[k], scale: []int{1, 1, 2, 1}[k], disp: disp}
			}
			if prefetch {
				o.prefetchRow(rowOf(o.ahead, 0))
			}
			o.floatStep(func(row int) mem {
				if alongK {
					return o.a.at(row, k*o.size)
				}
				return mem{base: a, index: []gpr{"", o.aCol}[k%2], scale: 1, disp: row * o.size}
			}, func(dst vec, v int) {
				switch {
				case o.partial:
					o.loadPart(dst, rowOf(o.b, 0))
				case o.last != "" && v == o.vectors-1:
					o.load(dst, rowOf(o.last, 0))
				default:
					o.load(dst, rowOf(o.b, v*o.vectorBytes))
				}
			})
			if !alongK && k%2 == 1 {
				o.sum(a, a, o.aCol, 1)
			}
		}
		if alongK {
			o.a.move(4 * o.size)
		}
		for _, p := range pointers {
			o.sum(p, p, o.bRow, 2)
		}
	})
}
