package main

import (
	"slices"
	"unsafe"

	"github.com/autotune/autotune/internal/formats"
)

// The size of formats.Block, and the places of its fields.
const (
	blockValues    = formats.BlockValues
	blockBytes     = int(unsafe.Sizeof(formats.Block{}))
	blockScale     = int(unsafe.Offsetof(formats.Block{}.Scale))
	blockSum       = int(unsafe.Offsetof(formats.Block{}.Sum))
	blockLess8     = int(unsafe.Offsetof(formats.Block{}.Less8))
	blockLess128   = int(unsafe.Offsetof(formats.Block{}.Less128))
	blockHalfSums  = int(unsafe.Offsetof(formats.Block{}.HalfSums))
	blockHalfLess4 = int(unsafe.Offsetof(formats.Block{}.HalfLess4))
)

// A quantisedTile keeps a group's exact integer sums in its registers. What it touches only once a
// group is in slots: the registers that are left, and then the memory at Args.Spill.
//
// For each block of 32 activations, each of its groups adds sum·scale and then Sum·minimum to a
// term, and term·Block.Scale is added to the total.
type quantisedTile struct {
	*tile
	*formats.Integers
	codes
	a *cursor
	w *stream
	// slice is the offset of the current slice from the stream's cursor.
	slice int
	// superBlocks selects the way of superblocks.go.
	superBlocks bool

	spill   gpr
	spilled int
	// These are slots for each sum. partials hold what would overflow 16 bits, and terms the groups so far
	// that have the same activation scale.
	totals, partials, terms map[vec]operand
	// These are slots for each vector: Scale and −Min of a step that has several slices.
	scales, mins []operand
}

// quantisedKernel multiplies by quantised weights.
func (g gen) quantisedKernel(fam family, s shape) {
	f, t := fam.format, g.newQuantisedTile(fam, s)
	free, sums := t.w.b.pointers[0], slices.Concat(t.sums...)
	var count gpr
	if f.depth() > blockValues {
		count = g.newGPR()
	}
	g.eachTile(free, t.k, []string{"A", "B", "C"}, func() {
		t.prefetchC(free)
		g.zero(sums[0])
		for _, sum := range sums {
			t.put(t.totals[sum], sums[0])
		}
		t.a.start("A")
		t.w.start(t.k)
		g.repeat(t.k, 1, func() {
			if count == "" {
				t.multiplySlice(f.HeadBytes())
				return
			}
			if t.superBlocks {
				t.multiplySuperBlock(count, f.depth()/blockValues)
				return
			}
			t.readHead()
			g.clearGPR(count)
			g.addImmediate(count, f.depth()/blockValues)
			g.repeat(count, 1, func() { t.multiplySlice(0) })
		})
		for _, sum := range sums {
			t.get(sum, t.totals[sum])
		}
		t.updateC(free)
	})
}

func (g gen) newQuantisedTile(fam family, s shape) *quantisedTile {
	f := fam.format
	c := g.codesOf(f.Integers)
	step := g.stepRegisters(s, c.needs.weights)
	temps := step + max(c.needs.temps, 1)
	if fam.superBlocks {
		temps = max(temps, 1+g.vectorsIn(s.cols)) // for the scales of a row of vectors
	} else if g.vectors > 16 {
		temps = max(temps, 6) // to scale several vectors at a time
	}
	t := &quantisedTile{
		tile: g.newTile(s, temps), Integers: f.Integers, codes: c, superBlocks: fam.superBlocks,
		a: g.newCursor(s.rows, "ARow", 0), w: g.newStream(f, s.cols), spill: g.argGPR("Spill"),
	}
	t.panels, t.spare = t.w.panels, t.temps[step:]
	if f.Codes.Bits <= 4 && t.registersLeft() >= t.vectors {
		t.lines, t.held = g.newVecs(t.vectors), make([]int, t.vectors)
	}
	slots := func(needed bool) map[vec]operand {
		bySum := make(map[vec]operand)
		for _, sum := range slices.Concat(t.sums...) {
			if needed {
				bySum[sum] = t.newSlot()
			}
		}
		return bySum
	}
	t.partials = slots(t.run < f.Group/4)
	t.terms = slots(f.Group < blockValues || t.superBlocks)
	t.totals = slots(true)
	for range t.vectors {
		if f.Scales.Present() {
			t.scales = append(t.scales, t.newSlot())
		}
		if f.Mins.Present() {
			t.mins = append(t.mins, t.newSlot())
		}
	}
	return t
}

// registersLeft leaves some for constants.
func (t *quantisedTile) registersLeft() int {
	constants := 2
	if t.Table != nil || t.Group < blockValues {
		constants = 4
	}
	return t.file.vectors - t.usedVecs - constants
}

func (t *quantisedTile) newSlot() operand {
	if t.registersLeft() > 0 {
		return t.newVecs(1)[0]
	}
	if t.spilled += t.vectorBytes; t.spilled > formats.SpillBytes {
		panic("a quantised tile needs more than Args.Spill holds")
	}
	return mem{base: t.spill, disp: t.spilled - t.vectorBytes}
}

func (t *quantisedTile) put(slot operand, src vec) {
	if m, ok := slot.(mem); ok {
		t.store(m, src)
	} else {
		t.copyVector(slot.(vec), src)
	}
}

func (t *quantisedTile) get(dst vec, slot operand) {
	if m, ok := slot.(mem); ok {
		t.load(dst, m)
	} else {
		t.copyVector(dst, slot.(vec))
	}
}

// read returns a slot as the last operand of an op.
func (t *quantisedTile) read(temp vec, slot operand) operand {
	if m, ok := slot.(mem); ok {
		return t.source(temp, m)
	}
	return slot
}

// multiplySlice multiplies one block of activations by the slice at an offset, and moves past both.
func (t *quantisedTile) multiplySlice(offset int) {
	t.slice = offset
	clear(t.held)
	for group := range blockValues / t.Group {
		if m, ok := t.machine.(*i8mm); ok && t.rows > 1 {
			m.sumGroup(t, group)
		} else {
			t.sumGroup(group)
		}
		if t.superBlocks {
			t.addScaledSums(group)
		} else {
			t.scaleSums(group)
		}
	}
	t.w.move(offset + t.SliceBytes())
	t.a.move(blockBytes)
}

// sumGroup sets the sums to those of one group of the slice.
func (t *quantisedTile) sumGroup(group int) {
	quads, seeded := t.Group/4, t.offset != 0 && !t.needs.narrow
	if seeded {
		t.seedSums(group)
	}
	for i := range quads {
		quad := group*quads + i
		t.prefetchQuad(quad)
		t.outerProduct(t.needs.weights,
			func(dst vec, row int) { t.loadActivations(dst, t.a.at(row, 4*quad)) },
			func(dst []vec, v int) { t.loadCodes(dst, v, quad) },
			func(sum vec, w []vec, a vec) { t.byteDot(sum, w, a, t.spare, t.signed, i%t.run == 0 && !seeded) })
		if t.needs.narrow && (i+1)%t.run == 0 {
			t.widenSums(group, i < t.run, i+1 == quads)
		}
	}
}

func (t *quantisedTile) prefetchQuad(quad int) {
	t.w.prefetchPart(0, t.slice+t.SliceBytes(), quad, blockValues/4)
}

// loadCorrection sets dst to what undoes the offset of the codes in a row's sum over a group.
func (t *quantisedTile) loadCorrection(dst vec, row, group int) {
	field, factor := blockLess8, 8
	if t.Group < blockValues {
		field, factor = blockHalfLess4+4*group, 4
	} else if t.offset == 128 {
		field, factor = blockLess128, 128
	}
	if t.broadcast(dst, t.a.at(row, field)); t.offset != factor {
		t.shiftLeft32(dst, dst, log2(t.offset/factor))
	}
}

// seedSums starts the sums from their correction, which then costs no addition.
func (t *quantisedTile) seedSums(group int) {
	for row, sums := range t.sums {
		t.loadCorrection(sums[0], row, group)
		for _, sum := range sums[1:] {
			t.copyVector(sum, sums[0])
		}
	}
}

// widenSums ends a run of 16-bit sums, which may be the first and the last of a group.
func (t *quantisedTile) widenSums(group int, first, last bool) {
	x := t.temps[0]
	for row, sums := range t.sums {
		if first && t.offset != 0 {
			t.loadCorrection(x, row, group)
		}
		for _, sum := range sums {
			if t.widenByteDot(sum); !first {
				t.do(add32, sum, sum, t.read(x, t.partials[sum]))
			} else if t.offset != 0 {
				t.do(add32, sum, sum, x)
			}
			if !last {
				t.put(t.partials[sum], sum)
			}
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
