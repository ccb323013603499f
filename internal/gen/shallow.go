package main

import "slices"

// shallowDepth is micro.ShallowDepth.
const shallowDepth = 8

// shallowRows returns the most rows whose factors, sum and one vector of B fit in registers.
func (isa *isa) shallowRows() int { return (isa.vectors - 1) / (shallowDepth + 1) }

// shallow adds a shallow block's terms to the sums at C. It takes a line from each row of B in
// turn, which memory delivers faster than a tile's longer pieces.
func (g gen) shallow(rows int) {
	factors := slices.Collect(slices.Chunk(g.newVecs(rows*shallowDepth), shallowDepth))
	sums, temp := g.newVecs(rows), g.newVecs(1)[0]
	b, c, k := g.newCursor(shallowDepth, "BRow", 0), g.newCursor(rows, "CRow", 0), g.newGPR()
	for row, factors := range factors {
		a := c.pointers[0]
		g.loadGPR(a, g.arg("A"))
		g.loadGPR(k, g.arg("ARow"))
		for range row {
			g.sum(a, a, k, 0)
		}
		g.loadGPR(k, g.arg("ACol"))
		for _, factor := range factors {
			g.broadcast(factor, mem{base: a})
			g.sum(a, a, k, 0)
		}
	}
	b.start("B")
	c.start("C")
	g.loadGPR(k, g.arg("Cols"))
	g.repeat(k, lineBytes/g.size, func() {
		for disp := 0; disp < lineBytes; disp += g.vectorBytes {
			for row, sum := range sums {
				g.load(sum, c.at(row, disp))
			}
			for step := range shallowDepth {
				g.load(temp, b.at(step, disp))
				for row, sum := range sums {
					g.do(fma, sum, temp, factors[row][step])
				}
			}
			for row, sum := range sums {
				g.store(c.at(row, disp), sum)
			}
		}
		b.move(lineBytes)
		c.move(lineBytes)
	})
}
