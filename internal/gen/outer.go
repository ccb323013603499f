package main

// outerKernel multiplies operands of any stride.
func (g gen) outerKernel(s shape, partial bool) {
	t := g.newTile(s, g.stepRegisters(s, 1))
	t.partial = partial
	o := outerLoop{g.newStepper(s), g.newGPR(), g.newGPR()}
	o.tile, t.last = t, g.prepareEdge(s.cols, partial, t.k, o.b)
	t.eachTileOfRuns(o.b, o.oneTile)
}

// eachTileOfRuns runs body for each tile of Args.Runs runs. Between them it changes the free register.
func (t *tile) eachTileOfRuns(free gpr, body func()) {
	pointers := []string{"A", "B", "C", "Carry"}
	nextRun := func() {
		t.loadGPR(free, t.arg("RunTiles"))
		t.storeGPR(t.arg("Tiles"), free)
		t.advance(free, t.k, pointers, "Down")
	}
	t.each("Runs", free, nextRun, func() { t.eachTile(free, t.k, pointers, body) })
}

// An outerLoop is a stepper that can prefetch.
type outerLoop struct {
	stepper
	// spare is three rows of B in the unrolled loop, and otherwise where A is prefetched.
	ahead, spare gpr
}

func (o outerLoop) oneTile() {
	o.prefetchC(o.b)
	o.sumSharingOr(o.sumByRows, "Carry", "Upcoming", "Ahead")
	o.updateC(o.b)
}

// sumByRows gives each row its own vectors.
func (o outerLoop) sumByRows() {
	o.branch("Carry", o.b, o.zeroSums, func() {
		o.eachRow("Carry", o.b, func(sums []vec) {
			for v, sum := range sums {
				o.loadVector(sum, o.b, v)
			}
		})
	})
	o.start()
	o.betweenBursts(o.quickestSteps)
}

// quickestSteps takes k steps, in the quickest loop that prefetches what is asked for.
func (o outerLoop) quickestSteps() {
	o.branch("Ahead", o.ahead, func() {
		if o.unroll() > 1 {
			o.unrolled()
		}
		o.steps()
	}, func() {
		o.loadGPR(o.spare, o.arg("AheadA"))
		if o.sum(o.spare, o.spare, o.a.pointers[0], 0); o.a.offset != "" {
			o.sum(o.spare, o.spare, o.a.offset, 0)
		}
		s := o.stepper
		s.ahead, s.aheadA = o.ahead, o.spare
		s.steps()
	})
}

// unrolled takes four steps at a time, and leaves the rest. A is contiguous along K or along its rows, and either
// way displacements can stand in for most of the additions. For the while, last is a pointer.
func (o outerLoop) unrolled() {
	done := o.newLabel("done")
	o.sum(o.spare, "", o.k, 0)
	o.step(o.spare, -4, negative, done)
	o.sum(o.spare, o.bRow, o.bRow, 1)
	if o.last != "" {
		o.sum(o.last, o.last, o.b, 0)
	}
	o.sum(o.ahead, "", o.aCol, 0)
	o.addImmediate(o.ahead, -o.size)
	o.branchOn(o.ahead, func() { o.fourSteps(true) }, func() {
		o.fourSteps(false)
		for i, p := range o.a.pointers[1:] {
			o.a.follow(p, o.a.pointers[i])
		}
	})
	if o.last != "" {
		o.sum(o.ahead, "", o.b, 0)
		o.negate(o.ahead)
		o.sum(o.last, o.last, o.ahead, 0)
	}
	o.place(done)
}

func (o outerLoop) fourSteps(alongK bool) {
	a := o.a.pointers[0]
	o.repeat(o.k, 4, func() {
		for k := range 4 {
			rowOf := func(base gpr, disp int) mem {
				return mem{base: base, index: []gpr{"", o.bRow, o.bRow, o.spare}[k], scale: []int{1, 1, 2, 1}[k], disp: disp}
			}
			o.floatStep(func(row int) mem {
				if alongK {
					return o.a.at(row, k*o.size)
				}
				return mem{base: a, index: []gpr{"", o.aCol}[k%2], scale: 1, disp: row * o.size}
			}, func(dst vec, v int) {
				if o.last != "" && v == o.vectors-1 {
					o.loadVectorAt(dst, rowOf(o.last, 0), v)
				} else {
					o.loadVectorAt(dst, rowOf(o.b, v*o.vectorBytes), v)
				}
			})
			if !alongK && k%2 == 1 {
				o.sum(a, a, o.aCol, 1)
			}
		}
		if alongK {
			o.a.move(4 * o.size)
		}
		if o.sum(o.b, o.b, o.bRow, 2); o.last != "" {
			o.sum(o.last, o.last, o.bRow, 2)
		}
	})
}
