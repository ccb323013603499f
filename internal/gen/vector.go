package main

import (
	"fmt"
	"slices"
	"strings"
)

// These routines are documented at micro.VectorRoutines.

// rowGroup is the number of rows of a matrix that share one pass over a vector.
const rowGroup = 4

// vectorTools writes the routines of micro.VectorTools, and returns their part of the table.
func (f *file) vectorTools() string {
	var table strings.Builder
	for _, size := range []int{4, 8} {
		table.WriteString("{")
		add := func(name string, body func(gen)) {
			fmt.Fprintf(&table, "%s: %d,", name, f.add(fmt.Sprintf("%s_f%d", name, 8*size), size, body))
		}
		add("DotRows", func(g gen) { g.dotRows(false) })
		add("Mirror", func(g gen) { g.dotRows(true) })
		add("SumRows", gen.sumRows)
		table.WriteString("RankOne: [3]Routine{")
		for _, bytes := range f.vectorSizes() {
			name := fmt.Sprintf("rankone_f%d_%d", 8*size, bytes)
			fmt.Fprintf(&table, "%d,", f.add(name, size, func(g gen) { g.narrowed(bytes, g.rankOne) }))
		}
		table.WriteString("},")
		add("Solve", func(g gen) { g.triangle(true) })
		add("Multiply", func(g gen) { g.triangle(false) })
		table.WriteString("},\n")
	}
	return fmt.Sprintf("VectorTools{Vector: [...]VectorRoutines{\n%s},\nSwap: %d, Largest: %d}",
		&table, f.add("swap", 4, gen.swap), f.add("largest", 4, gen.largest))
}

// A rowWalk goes down the rows of Args.A, a group at a time and then one by one.
type rowWalk struct {
	*cursor
	first, left gpr
}

func (g gen) newRowWalk() rowWalk {
	return rowWalk{g.newCursor(rowGroup, "ARow", 0), g.argGPR("A"), g.argGPR("Rows")}
}

// each runs body with the cursor at the start of so many rows.
func (w rowWalk) each(body func(rows int)) {
	for _, rows := range []int{rowGroup, 1} {
		w.repeat(w.left, rows, func() {
			w.sum(w.pointers[0], "", w.first, 0)
			for i, p := range w.pointers[1:] {
				w.follow(p, w.pointers[i])
			}
			body(rows)
			for range rows {
				w.sum(w.first, w.first, w.stride, 0)
			}
		})
	}
}

// loadFactors fills each vector with alpha times the next element at x, and moves x on.
func (g gen) loadFactors(factors []vec, alpha vec, x, step gpr) {
	for _, f := range factors {
		g.broadcast(f, mem{base: x})
		g.do(mulF, f, f, alpha)
		g.sum(x, x, step, 0)
	}
}

// A rowDots holds the registers of dotRows.
type rowDots struct {
	gen
	a    rowWalk
	b, k gpr
	// sums has a line's worth of vectors for each row of a group.
	sums          [][]vec
	x, y, element vec
	// The rest serves only a mirror, which also adds each row, times its factor, to the vector at colY.
	mirror  bool
	factors []vec
	colY    gpr
}

// dotRows sums each row in a line's worth of lanes, and folds those as the Dot form does.
func (g gen) dotRows(mirror bool) {
	parts := lineBytes / g.vectorBytes
	allSums := slices.Collect(slices.Chunk(g.newVecs(rowGroup*parts), parts))
	temps := g.newVecs(3)
	d := rowDots{gen: g, a: g.newRowWalk(), b: g.newGPR(), k: g.argGPR("Cols"), mirror: mirror, factors: g.newVecs(rowGroup)}
	d.x, d.y, d.element = temps[0], temps[1], temps[2]
	c, cRow := g.argGPR("C"), g.argGPR("CRow")
	g.preparePart(d.k, d.b)
	var rowX gpr
	if mirror {
		rowX, d.colY = g.argGPR("Spill"), g.newGPR()
	}
	d.a.each(func(rows int) {
		d.sums = allSums[:rows]
		if mirror {
			g.broadcast(d.x, g.arg("Alpha"))
			g.loadFactors(d.factors[:rows], d.x, rowX, cRow)
			g.loadGPR(d.colY, g.arg("Carry"))
		}
		for _, sum := range slices.Concat(d.sums...) {
			g.zero(sum)
		}
		g.loadGPR(d.b, g.arg("B"))
		g.loadGPR(d.k, g.arg("K"))
		g.repeat(d.k, lineBytes/g.size, func() {
			for part := range parts {
				d.multiply(part, part*g.vectorBytes, false)
			}
			d.move(lineBytes)
		})
		g.unlessZero(d.k, func() { d.multiplyRest(parts) })
		g.foldSums(d.sums, d.x)
		g.narrowed(g.size, func() { g.storeDots(d.sums, temps, c, cRow, d.k) })
	})
}

// multiply adds a vector of each row, which may be partial, to one part of its sums.
func (d rowDots) multiply(part, disp int, partial bool) {
	load, trim := d.load, func(vec) {}
	if partial {
		load, trim = d.loadPart, d.zeroRest
	}
	load(d.x, mem{base: d.b, disp: disp})
	trim(d.x)
	if d.mirror {
		load(d.y, mem{base: d.colY, disp: disp})
	}
	for row, sum := range d.sums {
		load(d.element, d.a.at(row, disp))
		if d.mirror {
			d.do(fma, d.y, d.element, d.factors[row])
		}
		trim(d.element)
		d.do(fma, sum[part], d.element, d.x)
	}
	if d.mirror && partial {
		d.storePart(d.colY, d.y)
	} else if d.mirror {
		d.store(mem{base: d.colY, disp: disp}, d.y)
	}
}

func (d rowDots) move(bytes int) {
	d.a.move(bytes)
	d.addImmediate(d.b, bytes)
	if d.mirror {
		d.addImmediate(d.colY, bytes)
	}
}

// multiplyRest takes the k elements that fill no line into the first lanes: any whole vectors, and then part of one.
func (d rowDots) multiplyRest(parts int) {
	done := d.newLabel("done")
	for part := range parts - 1 {
		whole := d.newLabel("whole")
		d.step(d.k, -d.lanes(), notNegative, whole)
		d.multiply(part, 0, true)
		d.jump(done)
		d.place(whole)
		d.multiply(part, 0, false)
		d.move(d.vectorBytes)
		d.jumpIfZero(d.k, done)
	}
	d.multiply(parts-1, 0, true)
	d.place(done)
}

// storeDots sets the next elements at c to alpha·sums + beta·c, and moves c on.
func (g gen) storeDots(sums [][]vec, temps []vec, c, step, temp gpr) {
	alpha, beta, y := temps[0], temps[1], temps[2]
	each := func(result func(sum vec)) {
		for _, sum := range sums {
			result(sum[0])
			g.storeElement(mem{base: c}, y)
			g.sum(c, c, step, 0)
		}
	}
	g.broadcast(alpha, g.arg("Alpha"))
	g.branch("Beta", temp, func() {
		each(func(sum vec) { g.do(mulF, y, sum, alpha) })
	}, func() {
		g.broadcast(beta, g.arg("Beta"))
		each(func(sum vec) {
			g.broadcast(y, mem{base: c})
			g.do(mulF, y, y, beta)
			g.do(fma, y, sum, alpha)
		})
	})
}

// withHead writes body twice: for rows that start with Args.Cols elements that are less than a vector,
// and for rows that do not. The odd part comes first because LAPACK's blocks shrink from the left,
// so their ends stay aligned. It changes both registers.
func (g gen) withHead(count, temp gpr, body func(head bool)) {
	g.branch("Cols", count, func() { body(false) }, func() {
		g.preparePart(count, temp)
		body(true)
	})
}

// headBytes returns a new register with the size of the head of a row.
func (g gen) headBytes() gpr {
	r := g.argGPR("Cols")
	g.sum(r, "", r, g.size/4+1)
	return r
}

// eachVector goes along the Args.K bytes of whole vectors in a row. It writes first once for each of
// those that are held in registers, and then a loop of rest, unless that is nil.
func (g gen) eachVector(k gpr, held []vec, first func(v vec, disp int), rest func()) {
	loop, done, bytes := g.newLabel("vector"), g.newLabel("done"), g.bytesInUse()
	g.loadGPR(k, g.arg("K"))
	for i, v := range held {
		g.step(k, -bytes, negative, done)
		first(v, i*bytes)
	}
	if rest != nil {
		g.jumpIfZero(k, done)
		g.place(loop)
		rest()
		g.step(k, -bytes, positive, loop)
	}
	g.place(done)
}

// sumRows keeps the start of the sum in registers, which for LAPACK's panels is all of it.
func (g gen) sumRows() {
	factors, regs, held := g.newVecs(rowGroup), g.newVecs(4), g.newVecs(min(g.vectors-9, 8))
	alpha, headSum, sum, temp := regs[0], regs[1], regs[2], regs[3]
	a, x, step, c, k, skip := g.newRowWalk(), g.argGPR("B"), g.argGPR("BRow"), g.newGPR(), g.newGPR(), g.headBytes()
	startC := func() {
		g.loadGPR(c, g.arg("C"))
		g.sum(c, c, skip, 0)
	}
	// eachSum has update put each whole vector of the sum in y. Its place is disp bytes from c.
	eachSum := func(update func(y vec, disp int, inMemory bool)) {
		startC()
		g.eachVector(k, held, func(y vec, disp int) { update(y, disp, false) }, func() {
			disp := len(held) * g.vectorBytes
			update(sum, disp, true)
			g.store(mem{base: c, disp: disp}, sum)
			g.addImmediate(c, g.vectorBytes)
		})
	}
	g.broadcast(alpha, g.arg("Alpha"))
	g.withHead(k, c, func(head bool) {
		g.branch("Beta", k, func() {
			g.zero(headSum)
			eachSum(func(y vec, _ int, _ bool) { g.zero(y) })
		}, func() {
			beta := factors[0]
			g.broadcast(beta, g.arg("Beta"))
			if head {
				g.loadGPR(c, g.arg("C"))
				g.loadPart(headSum, mem{base: c})
				g.do(mulF, headSum, beta, headSum)
			}
			eachSum(func(y vec, disp int, _ bool) { g.do(mulF, y, beta, g.source(temp, mem{base: c, disp: disp})) })
		})
		a.each(func(rows int) {
			// A group is summed apart, so that only one addition waits for the group before.
			sumGroup := func(source func(vec, mem) operand, disp int) {
				g.do(mulF, sum, factors[0], source(temp, a.at(0, disp)))
				for row := 1; row < rows; row++ {
					g.do(fma, sum, factors[row], source(temp, a.at(row, disp)))
				}
			}
			g.loadFactors(factors[:rows], alpha, x, step)
			if head {
				sumGroup(func(temp vec, src mem) operand {
					g.loadPart(temp, src)
					return temp
				}, 0)
				g.do(addF, headSum, sum, headSum)
				a.moveBy(skip)
			}
			eachSum(func(y vec, disp int, inMemory bool) {
				sumGroup(g.source, disp)
				if !inMemory {
					g.do(addF, y, sum, y)
					return
				}
				g.do(addF, y, sum, g.source(temp, mem{base: c, disp: disp}))
				a.move(g.vectorBytes)
			})
		})
		startC()
		g.eachVector(k, held, func(y vec, disp int) { g.store(mem{base: c, disp: disp}, y) }, nil)
		if head {
			g.loadGPR(c, g.arg("C"))
			g.storePart(c, headSum)
		}
	})
}

// rankOne covers the head of a row with a whole vector, which overlaps the next. A masked store would hold up the
// loads of the next row.
func (g gen) rankOne() {
	bytes, heldVectors := g.bytesInUse(), 8
	if bytes < g.vectorBytes { // or a wider vector would serve
		heldVectors = 1
	}
	regs, held := g.newVecs(6), g.newVecs(heldVectors)
	alpha, factor, headB, headC, sum, temp := regs[0], regs[1], regs[2], regs[3], regs[4], regs[5]
	x, step, b, row, cRow, rows := g.argGPR("A"), g.argGPR("ARow"), g.argGPR("B"), g.argGPR("C"), g.argGPR("CRow"), g.argGPR("Rows")
	from, to, k, skip := g.newGPR(), g.newGPR(), g.newGPR(), g.headBytes()
	add := func(y operand, disp int) {
		g.load(sum, mem{base: to, disp: disp})
		g.do(fma, sum, factor, y)
		g.store(mem{base: to, disp: disp}, sum)
	}
	addWholeVectors := func() {
		g.sum(to, row, skip, 0)
		if bytes < g.vectorBytes {
			add(held[0], 0)
			return
		}
		g.sum(from, "", b, 0)
		g.eachVector(k, held, func(y vec, disp int) { add(y, disp) }, func() {
			disp := len(held) * bytes
			add(g.source(temp, mem{base: from, disp: disp}), disp)
			g.addImmediate(from, bytes)
			g.addImmediate(to, bytes)
		})
	}
	eachRow := func(head bool) {
		g.repeat(rows, 1, func() {
			g.loadFactors([]vec{factor}, alpha, x, step)
			if head {
				g.load(headC, mem{base: row})
				g.do(fma, headC, factor, headB)
			}
			addWholeVectors()
			if head {
				g.store(mem{base: row}, headC)
			}
			g.sum(row, row, cRow, 0)
		})
	}

	g.broadcast(alpha, g.arg("Alpha"))
	g.load(headB, mem{base: b})
	g.sum(b, b, skip, 0)
	g.eachVector(k, held, func(y vec, disp int) { g.load(y, mem{base: b, disp: disp}) }, nil)
	g.branchOn(skip, func() { eachRow(false) }, func() { eachRow(true) })
}

func (g gen) swap() {
	x, a, c := g.newVecs(2), g.argGPR("A"), g.argGPR("C")
	g.eachVector(g.newGPR(), nil, nil, func() {
		g.load(x[0], mem{base: a})
		g.load(x[1], mem{base: c})
		g.store(mem{base: a}, x[1])
		g.store(mem{base: c}, x[0])
		g.addImmediate(a, g.vectorBytes)
		g.addImmediate(c, g.vectorBytes)
	})
}

func (g gen) largest() {
	tops, x, a := g.newVecs(lineBytes/g.vectorBytes), g.newVecs(1)[0], g.argGPR("A")
	for _, top := range tops {
		g.zero(top)
	}
	g.repeat(g.argGPR("K"), lineBytes, func() {
		for i, top := range tops {
			g.do(and, x, g.constant(1<<31-1), g.source(x, mem{base: a, disp: i * g.vectorBytes}))
			g.do(max32, top, top, x)
		}
		g.addImmediate(a, lineBytes)
	})
	g.loadGPR(a, g.arg("C"))
	for i, top := range tops {
		g.store(mem{base: a, disp: i * g.vectorBytes}, top)
	}
}
