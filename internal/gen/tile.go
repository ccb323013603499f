package main

import (
	"math/bits"
	"slices"
)

const lineBytes = 64

func log2(n int) int { return bits.TrailingZeros(uint(n)) }

// A tile is a block of sums in registers, with vectors along its rows, and the way to and from C.
type tile struct {
	gen
	rows, cols, vectors int
	sums                [][]vec
	// temps are at least four registers. A step of the sum uses the first few.
	temps []vec
	// k counts steps. Outside the sum it is free.
	k gpr
	// last, if set, is the offset of a row's last vector. partial says that a row is part of one.
	last    gpr
	partial bool
	// stripOffset, if set, is added to the address of C.
	stripOffset gpr
	// panels is the number of parts of a row of C, which lie Args.CPanel apart.
	panels int
}

func (g gen) newTile(s shape, temps int) *tile { return g.tileOn(s, temps, g.newGPR()) }

// tileOn returns a tile that counts in k.
func (g gen) tileOn(s shape, temps int, k gpr) *tile {
	t := &tile{gen: g, rows: s.rows, cols: s.cols, vectors: g.vectorsIn(s.cols), k: k, panels: 1}
	t.sums = slices.Collect(slices.Chunk(g.newVecs(t.rows*t.vectors), t.vectors))
	t.temps = g.newVecs(max(temps, 4))
	return t
}

func (g gen) vectorsIn(cols int) int { return (cols + g.lanes() - 1) / g.lanes() }

// prepareEdge gets ready for rows of Args.Cols elements, at most cols. It returns the register for
// tile.last, if there is one, and may change the two that it is given.
func (g gen) prepareEdge(cols int, partial bool, x, y gpr) (last gpr) {
	if vectors := g.vectorsIn(cols); partial {
		g.loadGPR(x, g.arg("Cols"))
		g.preparePart(x, y)
	} else if vectors > 1 {
		last = g.argGPR("Cols")
		g.sum(last, "", last, log2(g.size))
		g.addImmediate(last, (vectors-1)*g.vectorBytes-cols*g.size)
	}
	return last
}

// bytesOf returns the size of a row's v-th vector. The last may be a half.
func (t *tile) bytesOf(v int) int { return min(t.vectorBytes, t.cols*t.size-v*t.vectorBytes) }

// onSum has write use vectors of the size of one of the sums.
func (t *tile) onSum(sum vec, write func()) {
	t.narrowed(t.bytesOf(int(sum-t.sums[0][0])%t.vectors), write)
}

// vectorAt returns the address of a row's v-th vector.
func (t *tile) vectorAt(row gpr, v int) mem {
	if t.last != "" && v == t.vectors-1 {
		return mem{base: row, index: t.last, scale: 1}
	}
	return mem{base: row, disp: v * t.vectorBytes}
}

func (t *tile) loadVector(dst vec, row gpr, v int) { t.loadVectorAt(dst, t.vectorAt(row, v), v) }

func (t *tile) loadVectorAt(dst vec, src mem, v int) {
	t.narrowed(t.bytesOf(v), func() {
		if t.partial {
			t.loadPart(dst, src)
		} else {
			t.load(dst, src)
		}
	})
}

func (t *tile) storeVector(row gpr, v int, src vec) {
	t.narrowed(t.bytesOf(v), func() {
		if t.partial {
			t.storePart(row, src)
		} else {
			t.store(t.vectorAt(row, v), src)
		}
	})
}

// eachRow calls body with the register row pointing at each row of a matrix in turn, panel by panel.
func (t *tile) eachRow(matrix string, row gpr, body func(sums []vec)) {
	width := t.vectors / t.panels
	for panel := range t.panels {
		if t.loadGPR(row, t.arg(matrix)); t.stripOffset != "" {
			t.sum(row, row, t.stripOffset, 0)
		}
		if panel > 0 {
			t.loadGPR(t.k, t.arg(matrix+"Panel"))
		}
		for range panel {
			t.sum(row, row, t.k, 0)
		}
		if t.rows > 1 {
			t.loadGPR(t.k, t.arg(matrix+"Row"))
		}
		for i, sums := range t.sums {
			if i > 0 {
				t.sum(row, row, t.k, 0)
			}
			body(sums[panel*width:][:width])
		}
	}
}

func (t *tile) zeroSums() {
	for _, sum := range slices.Concat(t.sums...) {
		t.zero(sum)
	}
}

// prefetchC asks for the tile of C, which is needed once the sum is done.
func (t *tile) prefetchC(row gpr) {
	t.branch("PrefetchC", row, nil, func() {
		t.eachRow("C", row, func(sums []vec) {
			for v := range sums {
				if v*t.vectorBytes%lineBytes == 0 || v == len(sums)-1 {
					t.prefetch(t.vectorAt(row, v))
				}
			}
		})
	})
}

// updateC sets C = alpha·sums + beta·C.
func (t *tile) updateC(row gpr) {
	alpha, beta, old := t.temps[0], t.temps[1], t.temps[2:4]
	t.broadcast(alpha, t.arg("Alpha"))
	t.branch("Beta", row, func() {
		t.branch("Scaled", row, nil, func() {
			for _, sum := range slices.Concat(t.sums...) {
				t.do(mulF, sum, sum, alpha)
			}
		})
		t.eachRow("C", row, func(sums []vec) {
			for v, sum := range sums {
				t.storeVector(row, v, sum)
			}
		})
	}, func() {
		t.broadcast(beta, t.arg("Beta"))
		t.eachRow("C", row, func(sums []vec) {
			// Each store waits for the next load, because the last two vectors may overlap.
			for v, sum := range sums {
				t.onSum(sum, func() {
					if t.partial {
						t.loadPart(old[0], mem{base: row})
						t.do(mulF, old[0], beta, old[0])
					} else {
						t.do(mulF, old[v%2], beta, t.source(old[v%2], t.vectorAt(row, v)))
					}
					t.do(fma, old[v%2], sum, alpha)
				})
				if v > 0 {
					t.storeVector(row, v-1, old[(v-1)%2])
				}
			}
			t.storeVector(row, len(sums)-1, old[(len(sums)-1)%2])
		})
	})
}

// stepRegisters returns how many registers one outer product takes, if a vector of B takes perB.
func (g gen) stepRegisters(s shape, perB int) int {
	return min(g.vectorsIn(s.cols)*perB+1, s.rows+perB)
}

// outerProduct multiplies each row's element of A by each vector of B. It holds in registers
// whichever of the two takes fewer, and streams the other.
func (t *tile) outerProduct(perB int, loadA func(dst vec, row int), loadB func(dst []vec, v int), multiply func(sum vec, b []vec, a vec)) {
	if t.vectors*perB+1 <= t.rows+perB {
		a, b := t.temps[0], slices.Collect(slices.Chunk(t.temps[1:], perB))
		for v := range t.vectors {
			loadB(b[v], v)
		}
		for row, sums := range t.sums {
			loadA(a, row)
			for v, sum := range sums {
				multiply(sum, b[v], a)
			}
		}
		return
	}
	b, a := t.temps[:perB], t.temps[perB:]
	for row := range t.rows {
		loadA(a[row], row)
	}
	for v := range t.vectors {
		loadB(b, v)
		for row, sums := range t.sums {
			multiply(sums[v], b, a[row])
		}
	}
}

// floatStep adds the outer product of a column of A and a row of B to the sums.
func (t *tile) floatStep(a func(row int) mem, loadB func(dst vec, v int)) {
	if t.vectors == 1 {
		loadB(t.temps[1], 0)
		for row, sums := range t.sums {
			t.onSum(sums[0], func() { t.fmaFactor(sums[0], t.temps[1], t.factor(t.temps[0], a(row))) })
		}
		return
	}
	t.outerProduct(1,
		func(dst vec, row int) { t.loadFactor(dst, a(row)) },
		func(dst []vec, v int) { loadB(dst[0], v) },
		func(sum vec, b []vec, a vec) { t.onSum(sum, func() { t.fmaFactor(sum, b[0], a) }) })
}

// unroll returns how many steps along K share one round of loop instructions, which would otherwise take a
// tenth of a core that is shared with another thread. It takes addresses with both an index and a displacement.
func (t *tile) unroll() int {
	if t.indexes() && !t.embedsFactors(t.cols, t.size) {
		return 4
	}
	return 1
}
