package main

import "slices"

// The size of micro.Block, and the places of its fields.
const (
	blockValues  = 32
	blockScale   = 32
	blockSum     = 36
	blockLess8   = 40
	blockLess128 = 44
	blockBytes   = 48
)

// A quantisedTile keeps a block's exact integer sums in its registers. The float32 sums, which are
// touched once a block, stay at Args.Spill.
type quantisedTile struct {
	*tile
	a     *cursor
	w     *stream
	spill gpr
	// codes, if there are registers for them, keep each vector's bytes from one nibble to the other.
	codes []vec
}

// quantisedKernel multiplies by quantised weights.
func (g gen) quantisedKernel(f format, s shape) {
	signed := f.Signed
	perB, extra, _ := g.byteDotNeeds(signed)
	stepRegisters := g.stepRegisters(s, perB)
	t := quantisedTile{g.newTile(s, stepRegisters+extra), g.newCursor(s.rows, "ARow", 0), g.newStream(f, s.cols), g.argGPR("Spill"), nil}
	t.panels = t.w.panels
	const constants = 2
	if !signed && g.usedVecs+t.vectors+constants <= g.vectors {
		t.codes = g.newVecs(t.vectors)
	}
	free, sums := t.w.b.pointers[0], slices.Concat(t.sums...)
	quads := []int{0, 4, 1, 5, 2, 6, 3, 7}
	if signed {
		slices.Sort(quads)
	}
	g.eachTile(free, t.k, []string{"A", "B", "C"}, func() {
		t.prefetchC(free)
		g.zero(sums[0])
		for _, sum := range sums {
			g.store(t.spilled(sum), sums[0])
		}
		t.a.start("A")
		t.w.eachStep(t.k, 1, func() {
			for i, quad := range quads {
				t.w.prefetchPart(i, len(quads))
				t.outerProduct(perB,
					func(dst vec, row int) { g.loadActivations(dst, t.a.at(row, 4*quad)) },
					func(dst []vec, v int) { t.loadWeights(dst, v, quad) },
					func(sum vec, b []vec, a vec) { g.byteDot(sum, b, a, t.temps[stepRegisters:], signed, i == 0) })
			}
			t.scaleSums()
		}, func(int) { t.a.move(blockBytes) })
		for _, sum := range sums {
			g.load(sum, t.spilled(sum))
		}
		t.updateC(free)
	})
}

func (t quantisedTile) spilled(sum vec) mem {
	return mem{base: t.spill, disp: int(sum) * t.vectorBytes}
}

// loadWeights loads the quad-th four values of the v-th vector's columns, as bytes.
func (t quantisedTile) loadWeights(dst []vec, v, quad int) {
	// The codes end the step, a line for each quad. A byte's high nibble is 16 values further on.
	switch lowNibbles := t.w.at(v, t.w.StepBytes-(4-quad%4)*lineBytes, 4); {
	case t.w.Signed:
		t.load(dst[0], t.w.at(v, t.w.StepBytes-(8-quad)*lineBytes, 4))
	case t.codes != nil && quad < 4:
		t.load(t.codes[v], lowNibbles)
		t.do(and, dst[0], t.codes[v], t.constant(everyByte(0x0f)))
	case t.codes != nil:
		t.nibbleDown(dst[0], t.codes[v])
	case quad < 4:
		t.do(and, dst[0], t.constant(everyByte(0x0f)), t.source(dst[0], lowNibbles))
	default:
		t.load(dst[0], lowNibbles)
		t.nibbleDown(dst[0], dst[0])
	}
	t.prepareWeights(dst, t.w.Signed)
}

// scaleSums adds (sum·d + Block.Sum·m)·Block.Scale to the float32 sums.
func (t quantisedTile) scaleSums() {
	f, x, y := t.w.format, t.temps[0], t.temps[1]
	_, _, offset := t.byteDotNeeds(f.Signed)
	for row, sums := range t.sums {
		corrected := f.Offset != 0 || offset
		if corrected {
			t.broadcast(x, t.a.at(row, map[int]int{8: blockLess8, 0: blockLess128}[f.Offset]))
		}
		for _, sum := range sums {
			if t.finishByteDot(sum, f.Signed); corrected {
				t.do(add32, sum, sum, x)
			}
			t.toFloat(sum, sum)
		}
	}
	for v := range t.vectors {
		t.loadF16(x, t.w.at(v, 0, 2))
		for _, sums := range t.sums {
			t.do(mulF, sums[v], sums[v], x)
		}
	}
	if f.HasMin {
		t.outerProduct(1,
			func(dst vec, row int) { t.loadFactor(dst, t.a.at(row, blockSum)) },
			func(dst []vec, v int) { t.loadF16(dst[0], t.w.at(v, 2*panelCols, 2)) },
			func(sum vec, m []vec, a vec) { t.fmaFactor(sum, m[0], a) })
	}
	for row, sums := range t.sums {
		t.loadFactor(x, t.a.at(row, blockScale))
		for _, sum := range sums {
			t.accumulate(t.spilled(sum), sum, x, y)
		}
	}
}

func (g gen) integerPeak() {
	sums, x, temps := g.newVecs(g.peakFMAs()), g.newVecs(1), g.newVecs(2)
	for _, r := range slices.Concat(sums, x) {
		g.zero(r)
	}
	g.repeat(g.argGPR("K"), 1, func() {
		for _, sum := range sums {
			g.byteDot(sum, x, x[0], temps, false, false)
		}
	})
}
