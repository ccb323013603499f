package main

import "slices"

// A dotTile multiplies rows of A by columns of B, with vectors along K.
type dotTile struct {
	gen
	shape
	// sums holds a line of vectors for each element, row by row.
	sums  [][]vec
	temps []vec
	a, b  *cursor
}

func (g gen) dotKernel(s shape) {
	parts := lineBytes / g.vectorBytes
	t := dotTile{
		g, s, slices.Collect(slices.Chunk(g.newVecs(s.rows*s.cols*parts), parts)), g.newVecs(max(s.cols+1, 3)),
		g.newCursor(s.rows, "ARow", 0), g.newCursor(s.cols, "BCol", 0),
	}
	ahead, k, free := t.a.twin(), g.newGPR(), t.b.pointers[0]
	g.eachTile(free, k, []string{"A", "B", "C"}, func() {
		for _, sum := range slices.Concat(t.sums...) {
			g.zero(sum)
		}
		t.a.start("A")
		t.b.start("B")
		g.loadGPR(k, g.arg("K"))
		g.branch("Ahead", ahead.pointers[0], func() { t.wholeLines(k, nil) }, func() {
			ahead.startAhead("A", k)
			g.loadGPR(k, g.arg("K"))
			t.wholeLines(k, ahead)
		})
		t.lastLine(k, ahead.pointers[0])
		g.foldSums(t.sums, t.temps[0])
		g.narrowed(g.size, func() { t.updateC(free, k, ahead.pointers[0]) })
	})
}

// wholeLines sums the whole lines of k values, and prefetches A at ahead unless that is nil.
func (t dotTile) wholeLines(k gpr, ahead *cursor) {
	t.repeat(k, lineBytes/t.size, func() {
		if ahead != nil {
			for row := range t.rows {
				t.prefetch(ahead.at(row, 0))
			}
			ahead.move(lineBytes)
		}
		for part := range t.sums[0] {
			t.multiply(part, t.source)
		}
		t.a.move(lineBytes)
		t.b.move(lineBytes)
	})
}

// multiply adds the products of one vector of each row and column, which fetch gives as operands.
func (t dotTile) multiply(part int, fetch func(temp vec, src mem) operand) {
	load := func(dst vec, src mem) {
		if m, inMemory := fetch(dst, src).(mem); inMemory {
			t.load(dst, m)
		}
	}
	for col := range t.cols {
		load(t.temps[1+col], t.b.at(col, part*t.vectorBytes))
	}
	for row := range t.rows {
		at := t.a.at(row, part*t.vectorBytes)
		var a operand = t.temps[0]
		if t.cols == 1 { // it is used once, so it need not be loaded first
			a = fetch(t.temps[0], at)
		} else {
			load(t.temps[0], at)
		}
		for col := range t.cols {
			t.do(fma, t.sums[row*t.cols+col][part], t.temps[1+col], a)
		}
	}
}

// lastLine adds the k values that fill no whole line. It reads the line that ends with them, and
// clears the lanes that are already summed, on both sides because of Inf·0.
func (t dotTile) lastLine(k, masks gpr) {
	done := t.newLabel("whole")
	t.jumpIfZero(k, done)
	t.sum(k, "", k, log2(t.size))
	t.addImmediate(k, -lineBytes)
	t.a.moveBy(k)
	t.b.moveBy(k)
	t.addressOf(masks, risingMask)
	t.sum(masks, masks, k, 0)
	for part := range t.sums[0] {
		// x86 reads the mask from memory, and may have no register to spare.
		mask := t.source(vec(t.vectors-1), mem{base: masks, disp: part * t.vectorBytes})
		t.multiply(part, func(temp vec, src mem) operand {
			t.load(temp, src)
			t.do(and, temp, temp, mask)
			return temp
		})
	}
	t.place(done)
}

// updateC sets C = alpha·sums + beta·C, from the first lane of each sum. It changes the three registers.
func (t dotTile) updateC(row, at, step gpr) {
	eachSum := func(body func(sum vec, c mem)) {
		for col := range t.cols {
			if col == 0 {
				t.loadGPR(row, t.arg("C"))
			} else {
				t.loadGPR(step, t.arg("CCol"))
				t.sum(row, row, step, 0)
			}
			t.loadGPR(step, t.arg("CRow"))
			for i, from := 0, row; i < t.rows; i++ {
				if i > 0 {
					t.sum(at, from, step, 0)
					from = at
				}
				body(t.sums[i*t.cols+col][0], mem{base: from})
			}
		}
	}
	alpha, beta, old := t.temps[0], t.temps[1], t.temps[2]
	t.broadcast(alpha, t.arg("Alpha"))
	t.branch("Beta", step, func() {
		t.branch("Scaled", step, nil, func() {
			for _, sum := range t.sums {
				t.do(mulF, sum[0], sum[0], alpha)
			}
		})
		eachSum(func(sum vec, c mem) { t.storeElement(c, sum) })
	}, func() {
		t.broadcast(beta, t.arg("Beta"))
		eachSum(func(sum vec, c mem) {
			t.broadcast(old, c)
			t.do(mulF, old, old, beta)
			t.do(fma, old, sum, alpha)
			t.storeElement(c, old)
		})
	})
}
