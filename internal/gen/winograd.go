package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// These routines are documented in micro/winograd.go.

// A mix is what one step of a Winograd tile takes: pairs of terms by the identity, and single terms by plain FMAs.
type mix struct{ pairs, singles int }

// A winogradTile walks the pairs and the single terms side by side, so that the adders and the FMA units all have work.
type winogradTile struct {
	*tile
	mix
	aPairs, aSingles *cursor
	bPairs, bSingles gpr
	bRow             gpr
	// prefetching says that bRow's register holds the address to prefetch, so that the stride must come from memory.
	prefetching bool
	// a0 and a1 hold a pair of A, x and y its sums with B, and b0, b1 and single rows of B.
	a0, a1, x, y   vec
	b0, b1, single []vec
}

// winogradKernel multiplies operands that have been packed and scaled.
func (g gen) winogradKernel(m mix, s shape, partial bool) {
	vectors := g.vectorsIn(s.cols)
	rowsOfB := 2
	if (s.rows+3)*vectors+4 < g.vectors { // the last register is for the mask of a partial tile
		rowsOfB = 3
	}
	t := &winogradTile{tile: g.newTile(s, 4+rowsOfB*vectors), mix: m}
	t.partial = partial
	t.a0, t.a1 = t.temps[0], t.temps[1]
	t.x, t.y = t.temps[2], t.temps[3]
	b := slices.Collect(slices.Chunk(t.temps[4:], vectors))
	t.b0, t.b1, t.single = b[0], b[1], b[rowsOfB-1]
	t.aPairs = g.newCursor(s.rows, "ARow", 0)
	t.aSingles = t.aPairs.twin()
	t.bPairs, t.bSingles = g.newGPR(), g.newGPR()
	t.bRow = g.argGPR("BRow")
	t.last = g.prepareEdge(s.cols, partial, t.k, t.bPairs)
	t.eachTileOfRuns(t.bPairs, t.oneTile)
}

func (t *winogradTile) oneTile() {
	t.prefetchC(t.bPairs)
	t.zeroSums()
	t.aPairs.start("A")
	t.aSingles.start("A")
	t.loadGPR(t.k, t.arg("Paired"))
	t.sum(t.k, "", t.k, log2(t.size))
	t.aSingles.moveBy(t.k)
	t.loadGPR(t.bPairs, t.arg("B"))
	t.loadGPR(t.bSingles, t.arg("BSingles"))
	t.sum(t.bSingles, t.bSingles, t.bPairs, 0)

	if t.size == 4 { // as stored weights are
		t.branch("Ahead", t.k, t.steps, t.stepsThatPrefetch)
	} else {
		t.steps()
	}
	t.loadGPR(t.k, t.arg("Rest"))
	t.repeat(t.k, 1, func() {
		t.addSingle(0)
		t.aSingles.move(t.size)
	})

	t.applyTrailer(0, addF) // the corrections
	t.applyTrailer(1, mulF) // the scales
	t.updateC(t.bPairs)
}

func (t *winogradTile) steps() {
	t.loadGPR(t.k, t.arg("Steps"))
	t.repeat(t.k, 1, t.mixedStep)
}

// stepsThatPrefetch asks for a little of each of the next panels in every step. A burst for each tile would stall.
func (t *winogradTile) stepsThatPrefetch() {
	x, next := t.machine.(*x86), t.bRow
	t.prefetching = true
	t.loadGPR(next, t.arg("NextPanel"))
	t.loadGPR(t.k, t.arg("Steps"))
	t.repeat(t.k, 1, func() {
		t.prefetchFar(mem{base: next})
		if t.cols > panelCols {
			x.put("ADDQ", t.arg("PanelBytes"), next)
			t.prefetchFar(mem{base: next})
			x.put("SUBQ", t.arg("PanelBytes"), next)
		}
		x.put("ADDQ", t.arg("Ahead"), next)
		t.mixedStep()
	})
	t.storeGPR(t.arg("NextPanel"), next)
	t.prefetching = false
	t.loadGPR(t.bRow, t.arg("BRow"))
}

func (t *winogradTile) mixedStep() {
	for i := range max(t.pairs, t.singles) {
		// With registers for all three rows of B, a pair and a single term can take turns row by row.
		together := i < min(t.pairs, t.singles) && t.single[0] != t.b1[0]
		if i < t.pairs {
			t.addPair(i, together)
		}
		if i < t.singles && !together {
			t.addSingle(i)
		}
	}
	t.aPairs.move(2 * t.pairs * t.size)
	t.aSingles.move(t.singles * t.size)
}

// nextRowOfB loads the row at a pointer, and moves that on.
func (t *winogradTile) nextRowOfB(dst []vec, b gpr) {
	for v := range dst {
		t.loadVector(dst[v], b, v)
	}
	if t.prefetching {
		t.machine.(*x86).put("ADDQ", t.arg("BRow"), b)
	} else {
		t.sum(b, b, t.bRow, 0)
	}
}

// addPair adds (a₀ + b₁)(a₁ + b₀) for the step's i-th pair, and if asked its i-th single term.
func (t *winogradTile) addPair(i int, withSingle bool) {
	t.nextRowOfB(t.b0, t.bPairs)
	t.nextRowOfB(t.b1, t.bPairs)
	if withSingle {
		t.nextRowOfB(t.single, t.bSingles)
	}
	for row, sums := range t.sums {
		t.broadcast(t.a0, t.aPairs.at(row, 2*i*t.size))
		t.broadcast(t.a1, t.aPairs.at(row, (2*i+1)*t.size))
		for v, sum := range sums {
			t.do(addF, t.x, t.a0, t.b1[v])
			t.do(addF, t.y, t.a1, t.b0[v])
			t.do(fma, sum, t.x, t.y)
		}
		if withSingle {
			t.addSingleToRow((row+t.rows/2)%t.rows, i) // another row, whose sums do not wait for the FMAs above
		}
	}
}

func (t *winogradTile) addSingle(i int) {
	t.nextRowOfB(t.single, t.bSingles)
	for row := range t.rows {
		t.addSingleToRow(row, i)
	}
}

func (t *winogradTile) addSingleToRow(row, i int) {
	t.broadcast(t.a0, t.aSingles.at(row, i*t.size))
	for v, sum := range t.sums[row] {
		t.do(fma, sum, t.a0, t.single[v])
	}
}

// applyTrailer combines each sum with the i-th element of its column's trailer, and then of its row's.
func (t *winogradTile) applyTrailer(i int, o op) {
	t.nextRowOfB(t.b0, t.bSingles)
	for row, sums := range t.sums {
		t.broadcast(t.a0, t.aSingles.at(row, i*t.size))
		for v, sum := range sums {
			t.do(o, sum, sum, t.b0[v])
			t.do(o, sum, sum, t.a0)
		}
	}
}

// A scaler holds the registers of the routines that scale lines. Several sums of each kind hide the latency.
type scaler struct {
	gen
	squares, products []vec
	bits, x, y        vec
	scale, inverse    vec
	src, dst, count   gpr
}

func (g gen) newScaler() *scaler {
	const sums = 4
	r := g.newVecs(5)
	return &scaler{
		gen: g, squares: g.newVecs(sums), products: g.newVecs(sums),
		bits: r[0], x: r[1], y: r[2], scale: r[3], inverse: r[4],
		src: g.newGPR(), dst: g.newGPR(), count: g.newGPR(),
	}
}

// element returns an operand with a number in every lane, given as a float32 and as a float64.
func (s *scaler) element(narrow float32, wide float64) operand {
	if s.size == 4 {
		return s.constant(math.Float32bits(narrow))
	}
	lane := binary.LittleEndian.AppendUint64(nil, math.Float64bits(wide))
	return s.machine.(*x86).hoist(fmt.Sprintf("every%016x", math.Float64bits(wide)), bytes.Repeat(lane, s.lanes()))
}

func (s *scaler) clearSums() {
	for _, sum := range slices.Concat(s.squares, s.products, []vec{s.bits}) {
		s.zero(sum)
	}
}

// note adds a vector to the i-th sum of squares, and to the bits seen.
func (s *scaler) note(i int, x vec) {
	s.do(fma, s.squares[i], x, x)
	s.do(or, s.bits, s.bits, x)
}

// unrolled goes through count elements in units of so many. It calls body with the number of each unit in a round, and
// then endRound with how many the round had.
func (s *scaler) unrolled(unit int, body func(i int), endRound func(units int)) {
	for _, units := range []int{len(s.squares), 1} {
		s.repeat(s.count, units*unit, func() {
			for i := range units {
				body(i)
			}
			endRound(units)
		})
	}
}

// countUnpaired sets count to the number of terms that are in no pair.
func (s *scaler) countUnpaired() {
	s.loadGPR(s.count, s.arg("Paired"))
	s.negate(s.count)
	s.loadGPR(s.dst, s.arg("K"))
	s.sum(s.count, s.count, s.dst, 0)
}

// deriveTrailer turns the first sums into the scale, its inverse, and the correction, which has a factor.
func (s *scaler) deriveTrailer(factor float64) (trailer []vec) {
	exponentBits := s.element(float32(math.Inf(1)), math.Inf(1))
	leastNormal := s.element(0x1p-126, 0x1p-1022)
	s.machine.(*x86).put("VSQRTP#", s.squares[0], s.scale)
	s.do(and, s.scale, s.scale, exponentBits)
	s.do(addF, s.x, s.scale, leastNormal) // so that a line of zeros is not multiplied by Inf
	s.do(divF, s.inverse, s.element(1, 1), s.x)
	correction := s.products[0]
	s.do(mulF, correction, correction, s.element(float32(factor), factor))
	s.do(mulF, correction, correction, s.inverse)
	s.do(mulF, correction, correction, s.inverse)
	return []vec{correction, s.scale, s.bits}
}

// scaleRows writes the routine of micro.Winograd.ScaleRows.
func (g gen) scaleRows() {
	s := g.newScaler()
	g.loadGPR(s.count, g.arg("Cols"))
	g.preparePart(s.count, s.src)
	ahead := g.argGPR("Ahead")
	at := func(row gpr, i int) mem { return mem{base: row, disp: i * g.vectorBytes} }
	moveSource := func(vectors int) { g.addImmediate(s.src, vectors*g.vectorBytes) }
	g.each("Rows", s.count, func() { g.advance(s.src, s.dst, []string{"A", "C"}, "Row") }, func() {
		s.clearSums()
		g.loadGPR(s.src, g.arg("A"))
		g.loadGPR(s.count, g.arg("Paired"))
		s.unrolled(g.lanes(), func(i int) {
			g.load(s.x, at(s.src, i))
			s.note(i, s.x)
			g.exchange(s.y, s.x, g.size)
			g.do(fma, s.products[i], s.x, s.y) // which counts each pair twice
		}, moveSource)
		s.countUnpaired()
		s.unrolled(g.lanes(), func(i int) {
			g.load(s.x, at(s.src, i))
			s.note(i, s.x)
		}, moveSource)
		g.zero(s.y)
		g.unlessZero(s.count, func() { g.loadPart(s.y, at(s.src, 0)) })
		s.note(0, s.y)
		g.fold(addF, s.squares, s.x)
		g.fold(addF, s.products, s.x)
		g.fold(or, []vec{s.bits}, s.x)
		trailer := s.deriveTrailer(-0.5)

		g.loadGPR(s.src, g.arg("A"))
		g.loadGPR(s.dst, g.arg("C"))
		g.loadGPR(s.count, g.arg("K"))
		s.unrolled(g.lanes(), func(i int) {
			if i*g.vectorBytes%lineBytes == 0 {
				g.prefetch(mem{base: s.src, index: ahead, scale: 1, disp: i * g.vectorBytes})
			}
			g.do(mulF, s.x, s.inverse, at(s.src, i))
			g.store(at(s.dst, i), s.x)
		}, func(vectors int) {
			moveSource(vectors)
			g.addImmediate(s.dst, vectors*g.vectorBytes)
		})
		g.do(mulF, s.y, s.y, s.inverse)
		g.store(at(s.dst, 0), s.y)
		for i, value := range trailer {
			g.storeElement(mem{base: s.dst, index: s.count, scale: g.size, disp: i * g.size}, value)
		}
	})
}

// scaleColumns writes the routine of micro.Winograd.ScaleColumns.
func (g gen) scaleColumns() {
	s := g.newScaler()
	aRow, cRow := g.argGPR("ARow"), g.argGPR("CRow")
	next := func(dst vec) {
		g.load(dst, mem{base: s.src})
		g.sum(s.src, s.src, aRow, 0)
	}
	nothing := func(int) {}
	g.eachTile(s.src, s.dst, []string{"A", "C"}, func() {
		s.clearSums()
		g.loadGPR(s.src, g.arg("A"))
		g.loadGPR(s.count, g.arg("Paired"))
		s.unrolled(2, func(i int) {
			next(s.x)
			next(s.y)
			s.note(i, s.x)
			s.note(i, s.y)
			g.do(fma, s.products[i], s.x, s.y)
		}, nothing)
		s.countUnpaired()
		s.unrolled(1, func(i int) {
			next(s.x)
			s.note(i, s.x)
		}, nothing)
		g.foldVectors(addF, s.squares)
		g.foldVectors(addF, s.products)
		trailer := s.deriveTrailer(-1)

		storeNext := func(src vec) {
			g.store(mem{base: s.dst}, src)
			g.sum(s.dst, s.dst, cRow, 0)
		}
		g.loadGPR(s.src, g.arg("A"))
		g.loadGPR(s.dst, g.arg("C"))
		g.loadGPR(s.count, g.arg("K"))
		s.unrolled(1, func(int) {
			next(s.x)
			g.do(mulF, s.x, s.x, s.inverse)
			storeNext(s.x)
		}, nothing)
		for _, value := range trailer {
			storeNext(value)
		}
	})
}

// winograd writes the routines that scale a family's operands, and returns that part of its row of the table.
func (f *file) winograd(fam family) string {
	name, size := fam.routinePrefix(), fam.format.size
	return fmt.Sprintf(" Winograd: &Winograd{Pairs: %d, Singles: %d, ScaleRows: %d, ScaleColumns: %d},", fam.mix.pairs, fam.mix.singles,
		f.add(name+"_scale_rows", size, gen.scaleRows), f.add(name+"_scale_columns", size, gen.scaleColumns))
}
