package main

// A stepper holds the registers of an outer-product tile's loop along K.
type stepper struct {
	*tile
	a             *cursor
	aCol, b, bRow gpr
	// If set, ahead is the distance from a row of B to the one to prefetch, and aheadA where A is prefetched.
	ahead, aheadA gpr
}

// newStepper returns one for tiles of at most a shape. It lacks the tile.
func (g gen) newStepper(s shape) stepper {
	var a *cursor
	if g.embedsFactors(s.cols, g.size) {
		a = &cursor{gen: g, pointers: []gpr{g.newGPR()}, stride: g.argGPR("ARow")}
	} else {
		a = g.newCursor(s.rows, "ARow", 0).shareOffset()
	}
	return stepper{a: a, aCol: g.argGPR("ACol"), b: g.newGPR(), bRow: g.argGPR("BRow")}
}

// embedsFactors reports whether the FMAs of a tile so wide read A from memory themselves.
func (isa *isa) embedsFactors(cols, size int) bool { return isa.vectorBytes == 64 && cols*size <= 64 }

// start points at the first step, and sets k to Args.K.
func (s stepper) start() {
	s.a.start("A")
	s.loadGPR(s.b, s.arg("B"))
	if s.stripOffset != "" {
		s.sum(s.b, s.b, s.stripOffset, 0)
	}
	s.loadGPR(s.k, s.arg("K"))
}

// steps takes k steps.
func (s stepper) steps() {
	if s.embedsFactors(s.cols, s.size) {
		s.unindexedSteps()
		return
	}
	s.repeat(s.k, 1, func() {
		s.prefetchB()
		s.prefetchA()
		s.floatStep(func(row int) mem { return s.a.at(row, 0) }, s.loadB)
		s.a.moveBy(s.aCol)
		s.sum(s.b, s.b, s.bRow, 0)
	})
}

func (s stepper) loadB(dst vec, v int) { s.loadVector(dst, s.b, v) }

func (s stepper) prefetchB() {
	if s.ahead != "" {
		s.prefetchRow(mem{base: s.b, index: s.ahead, scale: 1})
	}
}

func (s stepper) prefetchA() {
	if s.aheadA != "" {
		s.prefetch(mem{base: s.aheadA})
		s.sum(s.aheadA, s.aheadA, s.aCol, 0)
	}
}

func (s stepper) prefetchRow(row mem) {
	for ; row.disp < s.vectors*s.vectorBytes; row.disp += lineBytes {
		s.prefetch(row)
	}
}

// unindexedSteps reaches A without an index, which would make each FMA two micro-operations on Intel's CPUs.
// A is contiguous along its rows, which displacements then reach, or along K. Then one pointer, in the
// place of aCol, goes down the rows and takes several steps in each.
func (s stepper) unindexedSteps() {
	a, row := s.a.pointers[0], s.aCol
	s.addImmediate(s.aCol, -s.size)
	s.branchOn(s.aCol, func() {
		for _, steps := range []int{4, 2, 1} {
			s.repeat(s.k, steps, func() {
				for _, b := range s.temps[:steps] {
					s.prefetchB()
					s.loadB(b, 0)
					s.sum(s.b, s.b, s.bRow, 0)
				}
				for i, sums := range s.sums {
					at := a
					if i == 1 {
						s.sum(row, a, s.a.stride, 0)
					} else if i > 1 {
						s.sum(row, row, s.a.stride, 0)
					}
					if i > 0 {
						at = row
					}
					for k, b := range s.temps[:steps] {
						s.onSum(sums[0], func() { s.fmaFactor(sums[0], b, mem{base: at, disp: k * s.size}) })
					}
				}
				s.addImmediate(a, steps*s.size)
			})
		}
		s.loadGPR(s.aCol, s.arg("ACol"))
	}, func() {
		s.addImmediate(s.aCol, s.size)
		s.repeat(s.k, 1, func() {
			s.prefetchB()
			s.prefetchA()
			s.floatStep(func(row int) mem { return mem{base: a, disp: row * s.size} }, s.loadB)
			s.sum(a, a, s.aCol, 0)
			s.sum(s.b, s.b, s.bRow, 0)
		})
	})
}
