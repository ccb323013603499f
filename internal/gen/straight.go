package main

import "slices"

// straightRows returns how many rows' factors and sums fit in registers beside a vector of B, up to micro.StraightRows.
func (isa *isa) straightRows(depth int) int { return min((isa.vectors-1)/(depth+1), 3) }

// straightVectors returns how many vectors of each row of B fit in registers beside their sums and a factor, up to
// micro.StraightVectors.
func (isa *isa) straightVectors(depth int) int { return min((isa.vectors-1)/(depth+1), 6) }

// straightDepth returns the greatest K that leaves room for two rows. Beyond eight, tiles lose little.
func (isa *isa) straightDepth() int { return min((isa.vectors-1)/2-1, 8) }

// A straightRoutine keeps a few rows of A in registers while it goes along those of C, so that it has no tiles to
// start and to end.
type straightRoutine struct {
	gen
	factors [][]vec
	sums    []vec
	temp    vec
	b, c    *cursor
	// a and top are the next rows of A and of C.
	a, top, k gpr
}

// straight is documented at micro.Family.Straight.
func (g gen) straight(depth int) {
	g.argStruct = "SmallArgs"
	widths := []width{{g.lanes() - 1, true}}
	for cols := g.lanes(); cols <= g.straightVectors(depth)*g.lanes(); cols += g.widthStep(g.size) {
		widths = append(widths, width{cols, false})
	}
	excess, taken := g.argGPR("Cols"), 0
	g.usedGPRs = 0 // the comparisons are over once a way is taken, so that may use their register too
	for _, w := range widths {
		wider := g.newLabel("wider")
		g.step(excess, taken-w.cols, positive, wider)
		g.straightDown(depth, w)
		g.ret()
		g.place(wider)
		taken = w.cols
	}
	g.straightAlong(depth)
}

// straightDown keeps all of a narrow B in registers while it goes down the rows.
func (g gen) straightDown(depth int, w width) {
	defer func(vecs, gprs int) { g.usedVecs, g.usedGPRs = vecs, gprs }(g.usedVecs, g.usedGPRs)
	vectors := g.vectorsIn(w.cols)
	t := &tile{gen: g, rows: 1, cols: w.cols, vectors: vectors, sums: [][]vec{g.newVecs(vectors)}, k: g.newGPR(), partial: w.partial}
	if w.partial {
		t.cols = g.lanes()
	}
	row := g.newGPR()
	t.last = g.prepareEdge(t.cols, w.partial, t.k, row)

	rowsOfB := slices.Collect(slices.Chunk(g.newVecs(depth*vectors), vectors))
	stride := g.argGPR("BRow")
	g.loadGPR(row, g.arg("B"))
	for _, b := range rowsOfB {
		for v := range b {
			t.loadVector(b[v], row, v)
		}
		g.sum(row, row, stride, 0)
	}

	a, aRow := g.newCursor(depth, "ACol", 0).shareOffset(), g.argGPR("ARow")
	a.start("A")
	g.loadGPR(row, g.arg("C"))
	g.loadGPR(stride, g.arg("CRow"))
	g.loadGPR(t.k, g.arg("Rows"))
	factor := g.newVecs(1)[0]
	oneRow := func() {
		t.zeroSums()
		for step, b := range rowsOfB {
			g.loadFactor(factor, a.at(step, 0))
			for v, sum := range t.sums[0] {
				t.onSum(sum, func() { g.fmaFactor(sum, b[v], factor) })
			}
		}
		for v, sum := range t.sums[0] {
			t.storeVector(row, v, sum)
		}
		a.moveBy(aRow)
		g.sum(row, row, stride, 0)
	}
	g.repeat(t.k, 2, func() {
		oneRow()
		oneRow()
	})
	g.unlessZero(t.k, oneRow)
}

// straightAlong takes any wider B.
func (g gen) straightAlong(depth int) {
	most := g.straightRows(depth)
	r := straightRoutine{
		gen: g, factors: slices.Collect(slices.Chunk(g.newVecs(most*depth), depth)), sums: g.newVecs(most), temp: g.newVecs(1)[0],
		b: g.newCursor(depth, "BRow", 0), c: g.newCursor(most, "CRow", 0), a: g.argGPR("A"), top: g.argGPR("C"), k: g.newGPR(),
	}
	left := g.argGPR("Rows")
	for rows := most; rows > 0; rows-- {
		g.repeat(left, rows, func() { r.along(rows) })
	}
}

func (r straightRoutine) along(rows int) {
	at, aRow := r.c.pointers[0], r.b.pointers[0]
	r.loadGPR(r.k, r.arg("ACol"))
	r.loadGPR(aRow, r.arg("ARow"))
	for _, factors := range r.factors[:rows] {
		r.broadcast(factors[0], mem{base: r.a})
		from := r.a
		for _, factor := range factors[1:] {
			r.sum(at, from, r.k, 0)
			r.broadcast(factor, mem{base: at})
			from = at
		}
		r.sum(r.a, r.a, aRow, 0)
	}
	r.b.start("B")
	for row := range rows {
		if row%r.c.reach() == 0 {
			r.sum(r.c.pointers[row/r.c.reach()], "", r.top, 0)
		}
		r.sum(r.top, r.top, r.c.stride, 0)
	}
	c := r.c.firstRows(rows)
	r.loadGPR(r.k, r.arg("Cols"))
	for _, vectors := range []int{2, 1} {
		r.repeat(r.k, vectors*r.lanes(), func() {
			for v := range vectors {
				r.vector(rows, v*r.vectorBytes)
			}
			r.b.move(vectors * r.vectorBytes)
			c.move(vectors * r.vectorBytes)
		})
	}
	r.unlessZero(r.k, func() { // the last vector moves back to end at the edge
		r.sum(r.k, "", r.k, log2(r.size))
		r.addImmediate(r.k, -r.vectorBytes)
		r.b.moveBy(r.k)
		c.moveBy(r.k)
		r.vector(rows, 0)
	})
}

func (r straightRoutine) vector(rows, disp int) {
	for _, sum := range r.sums[:rows] {
		r.zero(sum)
	}
	for step := range r.factors[0] {
		r.load(r.temp, r.b.at(step, disp))
		for row, sum := range r.sums[:rows] {
			r.do(fma, sum, r.temp, r.factors[row][step])
		}
	}
	for row, sum := range r.sums[:rows] {
		r.store(r.c.at(row, disp), sum)
	}
}
