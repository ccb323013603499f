package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
)

// streaming serves a few rows with the kernel's Shallow routines, one chain at a time.
func (r *runner) streaming(p *product, b *block) {
	for jc := 0; jc < p.N; jc += r.NC {
		b.m, b.n, b.alpha, b.beta = p.M, min(r.NC, p.N-jc), p.Alpha, p.Beta
		for pc := 0; pc < p.K; pc += r.chain {
			b.k, b.a, b.b, b.c = min(r.chain, p.K-pc), p.A.from(0, pc), p.B.from(pc, jc), p.C.from(0, jc)
			r.streamChain(b)
			b.beta = r.one
			r.thread.Yield()
		}
	}
}

// streamChain sums whole lines in scratch memory, [micro.ShallowDepth] rows of B at a time, and leaves
// the rest of a block to the tiles.
func (r *runner) streamChain(b *block) {
	sums, routine := r.scratch(r.areas.Carry), r.kernel.Shallow.Tile(b.m)
	// A load waits for an earlier store to the same place in any page, so the sums keep half a page from B.
	sums.Data = unsafe.Add(sums.Data, (uintptr(b.b.Data)+pageBytes/2-uintptr(sums.Data))%pageBytes&^(lineBytes-1))
	depth, cols := b.k-b.k%micro.ShallowDepth, b.n-b.n%(lineBytes/r.size)
	for i := range b.m {
		clear(unsafe.Slice((*byte)(sums.at(i, 0)), cols*r.size))
	}
	args := micro.Args{ARow: b.a.Row, ACol: b.a.Col, BRow: b.b.Row, CRow: sums.Row}
	for k := 0; k < depth; k += micro.ShallowDepth {
		for j := 0; j < cols; j += callValues {
			args.A, args.B, args.C, args.Cols = b.a.at(0, k), b.b.at(k, j), sums.at(0, j), min(callValues, cols-j)
			routine.Call(&args)
		}
	}
	if cols > 0 {
		rest := *b
		if rest.n, rest.k, rest.carry = cols, b.k-depth, sums; rest.k > 0 {
			rest.a, rest.b = b.a.from(0, depth), b.b.from(depth, 0)
		}
		rest.multiply()
	}
	if cols < b.n {
		edge := *b
		edge.n, edge.b, edge.c = b.n-cols, b.b.from(0, cols), b.c.from(0, cols)
		edge.multiply()
	}
}
