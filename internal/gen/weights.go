package main

import "slices"

func everyByte(b uint32) uint32 { return b * 0x01010101 }

// A stream reads adjacent panels of stored weights, one step at a time.
type stream struct {
	gen
	format
	panels   int
	b, ahead *cursor
	sfpPairs [][]vec
	// step counts the steps since the cursors moved.
	step int
}

func (g gen) newStream(f format, cols int) *stream {
	s := &stream{gen: g, format: f, panels: cols / panelCols}
	s.b = g.newCursor(s.panels, "BCol", log2(panelCols))
	s.ahead = s.b.twin()
	if f == sfp {
		s.sfpPairs = slices.Collect(slices.Chunk(g.newVecs(2*cols/g.lanes()), 2))
	}
	return s
}

// at returns the address of the v-th vector's columns in a part of the step that begins at start,
// and gives each column so many bytes.
func (s *stream) at(v, start, columnBytes int) mem {
	col := v * s.lanes()
	return s.b.at(col/panelCols, s.step*s.StepBytes+start+col%panelCols*columnBytes)
}

// start goes to the first step, and sets k to their number.
func (s *stream) start(k gpr) {
	s.b.start("B")
	s.ahead.startAhead("B", k)
	s.loadGPR(k, s.arg("K"))
}

func (s *stream) move(bytes int) {
	s.b.move(bytes)
	s.ahead.move(bytes)
}

// eachStep runs body for each of Args.K steps, counting in k, with unroll of them in a round where
// it can. After each round it calls moved with the number of steps.
func (s *stream) eachStep(k gpr, unroll int, body func(), moved func(steps int)) {
	s.start(k)
	for _, steps := range slices.Compact([]int{unroll, 1}) {
		s.repeat(k, steps, func() {
			for s.step = 0; s.step < steps; s.step++ {
				s.prefetchPart(s.step*s.StepBytes, s.StepBytes, 0, 1)
				body()
			}
			s.move(steps * s.StepBytes)
			moved(steps)
		})
	}
}

// prefetchPart asks for the i-th of n parts of what lies Args.Ahead bytes beyond so many bytes from
// start. Lines that are asked for evenly, and by turns from each panel, stream faster than in bursts.
func (s *stream) prefetchPart(start, bytes, i, n int) {
	for line := 0; line < start+bytes; line += lineBytes {
		if line >= start && (line-start)*n/bytes == i {
			for panel := range s.panels {
				s.prefetch(s.ahead.at(panel, line))
			}
		}
	}
}

// decode starts a step of a floating-point format, with two temporaries. It turns SFP bytes into
// pairs of bfloat16, whose bits are sign<<15 | 0x3400 + 16·(code + min(code, 64)), or only the sign
// for code 0.
func (s *stream) decode(temps []vec) {
	for v, pairs := range s.sfpPairs {
		low, high := temps[0], temps[1]
		if tables, ok := s.machine.(tableMachine); ok {
			s.lookUpSFP(tables, low, high, s.at(v, 0, 4))
		} else {
			s.computeSFP(low, high, pairs, s.at(v, 0, 4))
		}
		s.do(zipLow8, pairs[0], low, high)
		s.do(zipHigh8, pairs[1], low, high)
	}
}

func (s *stream) computeSFP(low, high vec, temps []vec, src mem) {
	sign, code := temps[0], temps[1]
	s.load(sign, src)
	s.do(and, code, sign, s.constant(everyByte(0x7f)))
	s.do(xor, sign, sign, code)
	s.do(minU8, low, code, s.constant(everyByte(64)))
	s.do(add8, low, low, code)
	s.nibbleDown(high, low)
	s.do(add8, high, high, s.constant(everyByte(0x34)))
	s.keepIfNonzero(high, code)
	s.do(or, high, high, sign)
	s.nibbleUp(low, low)
}

func (s *stream) lookUpSFP(m tableMachine, low, high vec, src mem) {
	var lows, highs [128]byte
	for code := 1; code < len(lows); code++ {
		bits := 0x3400 + 16*(code+min(code, 64))
		lows[code], highs[code] = byte(bits), byte(bits>>8)
	}
	s.load(low, src)
	s.load(high, src)
	m.lookUp(low, "sfpLow", lows)
	m.lookUp(high, "sfpHigh", highs)
	m.orSigns(high, src)
}

// value sets dst to the step's k-th value of the v-th vector's columns, as float32.
func (s *stream) value(dst vec, v, k int) {
	switch {
	case s.format == f32:
		s.load(dst, s.at(v, 0, 4))
	case s.format == f16:
		s.loadF16(dst, s.at(v, 0, 2))
	case k%2 == 0:
		s.do(and, dst, s.pair(dst, v, k/2), s.constant(0xffff0000))
	default:
		s.shiftLeft32(dst, s.pair(dst, v, k/2), 16)
	}
}

// pair returns the step's i-th pair of bfloat16 of the v-th vector's columns, which it may load into temp.
func (s *stream) pair(temp vec, v, i int) vec {
	if s.format == sfp {
		return s.sfpPairs[v][i]
	}
	s.load(temp, s.at(v, 0, 4))
	return temp
}

// panelKernel multiplies by floating-point weights, which it converts in registers.
func (g gen) panelKernel(f format, s shape) {
	if m, ok := g.machine.(pairMachine); ok {
		g.pairKernel(m, f, s)
		return
	}
	t := g.newTile(s, g.stepRegisters(s, 1))
	a, w, unroll := g.newCursor(s.rows, "ARow", 0), g.newStream(f, s.cols), max(t.unroll()/f.depth(), 1)
	t.panels = w.panels
	if f.depth()*unroll == 1 {
		a.shareOffset()
	}
	free := w.b.pointers[0]
	g.eachTile(free, t.k, []string{"A", "B", "C"}, func() {
		t.prefetchC(free)
		t.zeroSums()
		a.start("A")
		w.eachStep(t.k, unroll, func() {
			w.decode(t.temps)
			for k := range f.depth() {
				t.floatStep(
					func(row int) mem { return a.at(row, (w.step*f.depth()+k)*g.size) },
					func(dst vec, v int) { w.value(dst, v, k) })
			}
		}, func(steps int) { a.move(steps * f.depth() * g.size) })
		t.updateC(free)
	})
}

// unpack decodes a panel to rows of float32.
func (g gen) unpack(f format) {
	temps := g.newVecs(2)
	w, k, c, cRow := g.newStream(f, panelCols), g.newGPR(), g.argGPR("C"), g.argGPR("CRow")
	w.eachStep(k, 1, func() {
		w.decode(temps)
		for k := range f.depth() {
			for v := range panelCols / g.lanes() {
				w.value(temps[0], v, k)
				g.store(mem{base: c, disp: v * g.vectorBytes}, temps[0])
			}
			g.sum(c, c, cRow, 0)
		}
	}, func(int) {})
}

// moveBits is micro.WeightTools.MoveBits.
func (g gen) moveBits() {
	regs, a, aRow, c, cRow := g.newVecs(5), g.argGPR("A"), g.argGPR("ARow"), g.argGPR("C"), g.argGPR("CRow")
	x, temp, mask, left, right := regs[0], regs[1], regs[2], regs[3], regs[4]
	g.broadcast(mask, g.arg("Alpha"))
	g.broadcast(left, g.arg("Beta"))
	g.broadcast(right, g.arg("Scaled"))
	g.repeat(g.argGPR("K"), 1, func() {
		for disp := 0; disp < lineBytes; disp += g.vectorBytes {
			g.load(x, mem{base: a, disp: disp})
			g.shiftLanes(x, left, right, temp)
			g.do(and, x, x, mask)
			g.do(or, x, x, g.source(temp, mem{base: c, disp: disp}))
			g.store(mem{base: c, disp: disp}, x)
		}
		g.sum(a, a, aRow, 0)
		g.sum(c, c, cRow, 0)
	})
}
