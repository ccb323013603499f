package main

import "math/bits"

// triangleRows is micro.TriangleRows.
const triangleRows = 8

// A subtractMachine is a machine that can also take a product from a sum, with one rounding.
type subtractMachine interface{ subtractProduct(sum, a, b vec) }

func (x *x86) subtractProduct(sum, a, b vec) { x.put("VFNMADD231P#", b, a, sum) }

func (n *neon) subtractProduct(sum, a, b vec) {
	n.word(0x4ea0cc00, "fmls v%d#., v%d#., v%d#.", sum, a, b)
}

// triangle multiplies the columns of C by a lower triangle, or solves for them, a vector at a time.
// It pads nothing with zeros: 0·Inf would spoil rows that do not depend on the Inf.
func (g gen) triangle(solve bool) {
	x, regs := g.newVecs(triangleRows), g.newVecs(3)
	alpha, sum, factor := regs[0], regs[1], regs[2]
	aRow, aCol, columns, cRow := g.argGPR("ARow"), g.argGPR("ACol"), g.argGPR("C"), g.argGPR("CRow")
	row, a, c, left, k, temp := g.newGPR(), g.newGPR(), g.newGPR(), g.newGPR(), g.newGPR(), g.newGPR()
	eachRow := func(body func(i int)) {
		done := g.newLabel("done")
		g.loadGPR(left, g.arg("Rows"))
		g.sum(c, "", columns, 0)
		for i := range triangleRows {
			g.step(left, -1, negative, done)
			body(i)
			g.sum(c, c, cRow, 0)
		}
		g.place(done)
	}
	addProduct, diagonal := func(sum, a, b vec) { g.do(fma, sum, a, b) }, mulF
	if solve {
		addProduct, diagonal = g.machine.(subtractMachine).subtractProduct, divF
	}
	apply := func(load func(vec, mem), store func(gpr, vec)) {
		eachRow(func(i int) {
			load(x[i], mem{base: c})
			g.do(mulF, x[i], x[i], alpha)
		})
		g.loadGPR(row, g.arg("A"))
		eachRow(func(i int) {
			applyDiagonal := func() {
				g.branch("Beta", temp, nil, func() {
					g.broadcast(factor, mem{base: a})
					g.do(diagonal, sum, sum, factor)
				})
			}
			g.do(or, sum, x[i], x[i])
			g.sum(a, "", row, 0)
			if !solve {
				for shift := range bits.Len(uint(i)) { // a += i·aCol
					if i>>shift&1 == 1 {
						g.sum(a, a, aCol, shift)
					}
				}
				applyDiagonal()
				g.sum(a, "", row, 0)
			}
			for j := range i {
				g.broadcast(factor, mem{base: a})
				addProduct(sum, factor, x[j])
				g.sum(a, a, aCol, 0)
			}
			if solve {
				applyDiagonal()
				g.do(or, x[i], sum, sum)
			}
			store(c, sum)
			g.sum(row, row, aRow, 0)
		})
	}
	g.broadcast(alpha, g.arg("Alpha"))
	g.eachVector(k, nil, nil, func() {
		apply(g.load, func(dst gpr, src vec) { g.store(mem{base: dst}, src) })
		g.addImmediate(columns, g.vectorBytes)
	})
	g.branch("Cols", k, nil, func() {
		// A lone column is most often a vector, whose elements masked stores would be slow to hand on.
		several, done := g.newLabel("several"), g.newLabel("done")
		g.step(k, -1, positive, several)
		g.narrowed(g.size, func() { apply(g.broadcast, func(dst gpr, src vec) { g.storeElement(mem{base: dst}, src) }) })
		g.jump(done)
		g.place(several)
		g.addImmediate(k, 1)
		g.preparePart(k, temp)
		apply(g.loadPart, g.storePart)
		g.place(done)
	})
}
