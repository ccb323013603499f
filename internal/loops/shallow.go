package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
)

// shallow serves a few rows with the kernel's Shallow routines, one chain at a time.
func (r *runner) shallow(p *product, b *block) {
	b.m = p.M
	b.alpha = p.Alpha
	for jc := 0; jc < p.N; jc += r.Plan.NC {
		b.n = min(r.Plan.NC, p.N-jc)
		b.c = p.C.from(0, jc)
		b.beta = p.Beta
		for pc := 0; pc < p.K; pc += r.chain {
			b.k = min(r.chain, p.K-pc)
			b.a = p.A.from(0, pc)
			b.b = p.B.from(pc, jc)
			r.shallowChain(b)
			b.beta = r.one
			r.thread.Yield()
		}
	}
}

// shallowChain sums whole lines in scratch memory, [micro.ShallowDepth] rows of B at a time, and leaves
// the rest of a block to the tiles.
func (r *runner) shallowChain(b *block) {
	depth := b.k - b.k%micro.ShallowDepth
	cols := b.n - b.n%(lineBytes/r.size)
	sums := r.shallowSums(b.b)
	for i := range b.m {
		clear(unsafe.Slice((*byte)(sums.at(i, 0)), cols*r.size))
	}
	routine := r.Kernel.Shallow.Tile(b.m)
	args := micro.Args{ARow: b.a.Row, ACol: b.a.Col, BRow: b.b.Row, CRow: sums.Row}
	for k := 0; k < depth; k += micro.ShallowDepth {
		for j := 0; j < cols; j += callValues {
			args.A = b.a.at(0, k)
			args.B = b.b.at(k, j)
			args.C = sums.at(0, j)
			args.Cols = min(callValues, cols-j)
			routine.Call(&args)
		}
	}
	r.tally.add(carryEvent, b.m*cols*depth/micro.ShallowDepth)

	if cols > 0 { // the tiles add the last terms to those sums, and the sums to C
		rest := *b
		rest.n = cols
		rest.k = b.k - depth
		rest.carry = sums
		if rest.k > 0 {
			rest.a = b.a.from(0, depth)
			rest.b = b.b.from(depth, 0)
		}
		rest.multiply()
	}
	if cols < b.n {
		edge := *b
		edge.n = b.n - cols
		edge.b = b.b.from(0, cols)
		edge.c = b.c.from(0, cols)
		edge.multiply()
	}
}

// shallowSums places the sums half a page from B, because a load waits for an earlier store to the same place in any page.
func (r *runner) shallowSums(b Matrix) Matrix {
	sums := r.scratch(r.areas.Carry)
	shift := (uintptr(b.Data) + pageBytes/2 - uintptr(sums.Data)) % pageBytes
	sums.Data = unsafe.Add(sums.Data, shift&^(lineBytes-1))
	return sums
}
