package main

import "fmt"

// A pairMachine is a machine that can also multiply pairs of bfloat16.
type pairMachine interface {
	// dotPairs adds to each lane of sum the product of the high halves of x and y, and then that of
	// their low halves. Each is a fused multiply-add that takes subnormal numbers for zero.
	dotPairs(sum, x, y vec)
	// packPairs writes the routine behind micro.Family.PackPairs.
	packPairs(g gen)
}

// packPairs writes the routine that packs a family's activations, if it multiplies pairs, and returns
// that part of its row of the table.
func (f *file) packPairs(fam family) string {
	if _, ok := f.newMachine(nil).(pairMachine); !ok {
		return ""
	}
	return fmt.Sprintf(" packPairs: %d,", f.add(fam.format.name+"_pack_pairs", 4, func(g gen) { g.machine.(pairMachine).packPairs(g) }))
}

// pairKernel multiplies bfloat16 activations by weights that are bfloat16, or decode to it.
func (g gen) pairKernel(m pairMachine, f format, s shape) {
	const pairBytes = 4
	t := g.newTile(s, 1+g.vectorsIn(s.cols))
	a, w, x := g.newCursor(s.rows, "ARow", 0), g.newStream(f, s.cols), t.temps[0]
	t.panels = w.panels
	free, pairs := w.b.pointers[0], f.depth()/2
	g.eachTile(free, t.k, []string{"A", "B", "C"}, func() {
		t.prefetchC(free)
		t.zeroSums()
		a.start("A")
		w.eachStep(t.k, 1, func() {
			w.decode(t.temps)
			for pair := range pairs {
				b := make([]vec, t.vectors)
				for v := range b {
					b[v] = w.pair(t.temps[1+v], v, pair)
				}
				for row, sums := range t.sums {
					g.broadcast(x, a.at(row, pair*pairBytes))
					for v, sum := range sums {
						m.dotPairs(sum, b[v], x)
					}
				}
			}
		}, func(int) { a.move(pairs * pairBytes) })
		t.updateC(free)
	})
}

// bf16Dot is AVX-512 with VDPBF16PS.
type bf16Dot struct{ vbmi }

// dotPairs encodes the instruction, which Go's assembler lacks. EVEX stores most register bits inverted.
func (x *bf16Dot) dotPairs(sum, a, b vec) {
	prefix := 0x62 | (^sum>>3&1<<7|^b>>3&3<<5|^sum&16|0x02)<<8 | (^a&15<<3|0x06)<<16
	x.emit("LONG $0x%02x%06x; WORD $0x%02x52 // vdpbf16ps zmm%d, zmm%d, zmm%d", 0x40|^a>>4&1<<3, prefix, 0xc0|sum&7<<3|b&7, sum, a, b)
}

func (x *bf16Dot) packPairs(g gen) {
	const lessThan = 1
	regs, a, c, k := g.newVecs(4), g.argGPR("A"), g.argGPR("C"), g.argGPR("K")
	values, swapped, least, limit := regs[0], regs[1], regs[2], regs[3]
	pack := func() {
		x.put("VPROLD", 16, values, swapped)
		x.store(mem{base: c}, swapped)
		// Taking one from the magnitudes makes zero the largest.
		x.do(and, values, values, x.constant(0x7fff7fff))
		x.put("VPSUBW", x.constant(everyWordOne), values, values)
		x.put("VPMINUW", values, least, least)
	}
	x.put("VPBROADCASTW", g.arg("Alpha"), limit)
	x.put("VPSUBW", x.constant(everyWordOne), limit, limit)
	x.copyVector(least, limit)
	g.repeat(k, x.vectorBytes/2, func() {
		x.load(values, mem{base: a})
		pack()
		x.addImmediate(a, x.vectorBytes)
		x.addImmediate(c, x.vectorBytes)
	})
	g.branch("Beta", k, nil, func() {
		x.put("KMOVD", k, "K1")
		x.put("VMOVDQU16.Z", mem{base: a}, "K1", values)
		pack()
	})
	x.put("VPCMPUW", lessThan, limit, least, "K1")
	x.put("KMOVD", "K1", k)
	x.storeGPR(g.arg("Rows"), k)
}
