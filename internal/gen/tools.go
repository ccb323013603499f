package main

import (
	"fmt"
	"strings"
)

// These routines are documented at micro.Tools and micro.Mover.

const granule = 16

// tools writes the routines that are not micro-kernels, and returns their part of the table.
func (f *file) tools() string {
	if f.toolsOf != "" {
		return f.toolsOf + ".Tools"
	}
	var movers strings.Builder
	for _, bytes := range f.vectorSizes() {
		add := func(name string, size int, body func(gen, int)) int {
			return f.add(fmt.Sprintf("%s_%d", name, bytes), size, func(g gen) { g.narrowed(bytes, func() { body(g, bytes) }) })
		}
		fmt.Fprintf(&movers, "{%d, %d, [...]Routine{%d, %d}, %d},",
			bytes, add("copy", 4, gen.copyRows), add("transpose_f32", 4, gen.transpose), add("transpose_f64", 8, gen.transpose),
			add("transpose_narrow", 4, gen.transposeNarrow))
	}
	return fmt.Sprintf(`Tools{
Movers: []Mover{%s},
Interleave: %d,
WeightTools: %s,
ElementTools: %s,
VectorTools: %s,
Peak: [...]Routine{%d, %d}, PeakFMAs: %d, Read: %d,
}`,
		&movers, f.add("interleave", 4, gen.interleave),
		f.weightTools(), f.elementTools(), f.vectorTools(),
		f.add("peak_f32", 4, gen.peak), f.add("peak_f64", 8, gen.peak), f.peakFMAs(), f.add("read", 4, gen.read))
}

// vectorSizes returns the bytes of each size of vector, the widest first.
func (isa *isa) vectorSizes() (sizes []int) {
	for bytes := isa.vectorBytes; bytes >= pieceBytes; bytes /= 2 {
		sizes = append(sizes, bytes)
	}
	return sizes
}

func (g gen) copyRows(bytes int) {
	x := g.newVecs(1)[0]
	src, dst, rows, offset := g.newGPR(), g.newGPR(), g.newGPR(), g.newGPR()
	srcRow, dstRow, ahead, last := g.argGPR("ARow"), g.argGPR("CRow"), g.argGPR("Ahead"), g.argGPR("K")
	g.addImmediate(last, -bytes)
	first := g.newGPR()
	g.sum(first, "", last, 0)
	g.negate(first)
	g.eachTile(src, dst, []string{"A", "C"}, func() {
		// The pointers are at a row's last vector, which overlaps the one before it.
		g.loadGPR(src, g.arg("A"))
		g.loadGPR(dst, g.arg("C"))
		g.sum(src, src, last, 0)
		g.sum(dst, dst, last, 0)
		g.loadGPR(rows, g.arg("Rows"))
		g.repeat(rows, 1, func() {
			g.prefetch(mem{base: src, index: ahead, scale: 1})
			g.sum(offset, "", first, 0)
			vector := g.newLabel("vector")
			g.place(vector)
			g.load(x, mem{base: src, index: offset, scale: 1})
			g.store(mem{base: dst, index: offset, scale: 1}, x)
			g.step(offset, bytes, negative, vector)
			g.load(x, mem{base: src})
			g.store(mem{base: dst}, x)
			g.sum(src, src, srcRow, 0)
			g.sum(dst, dst, dstRow, 0)
		})
	})
}

// A transposer loads rows so that each 128 bits of a few vectors hold a small square, which zips
// then transpose with no traffic between lanes.
type transposer struct {
	gen
	side, rows int
	x, y       []vec
	a          *cursor
	c, cRow, k gpr
}

func (g gen) newTransposer(bytes int) transposer {
	side, rows := pieceBytes/g.size, bytes/g.size
	return transposer{g, side, rows, g.newVecs(side), g.newVecs(side), g.newCursor(rows, "ARow", 0), g.newGPR(), g.argGPR("CRow"), g.newGPR()}
}

// eachBlock runs body with the pointers at each block of rows.
func (t transposer) eachBlock(body func()) {
	t.eachTile(t.c, t.k, []string{"A", "C"}, func() {
		t.a.start("A")
		t.loadGPR(t.c, t.arg("C"))
		t.loadGPR(t.k, t.arg("K"))
		body()
	})
}

// turn reads 16 bytes of each row, and returns a function that stores the i-th column as the next row of C.
func (t transposer) turn() (store func(i int)) {
	for i := range t.side {
		var pieces []mem
		for row := i; row < t.rows; row += t.side {
			pieces = append(pieces, t.a.at(row, 0))
		}
		t.loadPieces(t.x[i], pieces)
	}
	return t.zip()
}

// zip is turn for rows that are loaded.
func (t transposer) zip() (store func(i int)) {
	from, to := t.x, t.y
	if t.side == 4 {
		for i := range 2 {
			t.do(zipLow32, t.y[i], t.x[2*i], t.x[2*i+1])
			t.do(zipHigh32, t.y[i+2], t.x[2*i], t.x[2*i+1])
		}
		from, to = t.y, t.x
	}
	return func(i int) {
		t.do(zipLow64+op(i%2), to[i], from[i&^1], from[i|1])
		t.store(mem{base: t.c}, to[i])
		t.sum(t.c, t.c, t.cRow, 0)
	}
}

func (g gen) transpose(bytes int) {
	t := g.newTransposer(bytes)
	square := func() {
		store := t.turn()
		for i := range t.side {
			store(i)
		}
		t.a.move(pieceBytes)
	}
	t.eachBlock(func() {
		g.repeat(t.k, t.side, square)
		done, back := g.newLabel("done"), g.newLabel("back")
		g.jumpIfZero(t.k, done)
		// A ragged end is covered by moving a last square back over what is already done.
		g.negate(t.cRow)
		g.addImmediate(t.k, -t.side)
		g.place(back)
		t.a.move(-g.size)
		g.sum(t.c, t.c, t.cRow, 0)
		g.step(t.k, 1, negative, back)
		g.negate(t.cRow)
		square()
		g.place(done)
	})
}

func (g gen) transposeNarrow(bytes int) {
	t := g.newTransposer(bytes)
	t.eachBlock(func() {
		store, done := t.turn(), g.newLabel("done")
		store(0)
		store(1)
		g.step(t.k, -2, notPositive, done)
		store(2)
		g.place(done)
	})
}

func (g gen) interleave() {
	g.narrowed(pieceBytes, func() {
		t, third := g.newTransposer(pieceBytes), g.argGPR("B")
		t.a = t.a.firstRows(2)
		t.a.start("A")
		g.loadGPR(t.c, g.arg("C"))
		g.loadGPR(t.k, g.arg("K"))
		g.repeat(t.k, t.side, func() {
			g.load(t.x[0], t.a.at(0, 0))
			g.load(t.x[1], t.a.at(1, 0))
			g.load(t.x[2], mem{base: third})
			store := t.zip()
			for i := range t.side {
				store(i)
			}
			t.a.move(pieceBytes)
			g.addImmediate(third, pieceBytes)
		})
	})
}

// peakFMAs is enough independent sums to cover the latency of every FMA unit.
func (isa *isa) peakFMAs() int { return isa.vectors * 3 / 4 }

func (g gen) peak() {
	regs := g.newVecs(g.peakFMAs() + 1)
	for _, r := range regs {
		g.zero(r)
	}
	g.repeat(g.argGPR("K"), 1, func() {
		for _, sum := range regs[1:] {
			g.do(fma, sum, regs[0], regs[0])
		}
	})
}

func (g gen) read() {
	const streams = 4
	x, a := g.newVecs(1)[0], g.newCursor(streams, "ARow", 0)
	ahead, k := a.twin(), g.newGPR()
	a.start("A")
	ahead.startAhead("A", k)
	g.loadGPR(k, g.arg("K"))
	g.repeat(k, lineBytes, func() {
		for row := range streams {
			g.prefetch(ahead.at(row, 0))
			for disp := 0; disp < lineBytes; disp += g.vectorBytes {
				g.load(x, a.at(row, disp))
			}
		}
		a.move(lineBytes)
		ahead.move(lineBytes)
	})
}
