package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/pool"
)

// A runner is one thread's state while it follows a plan.
type runner struct {
	*Plan
	thread pool.Thread
	copies *copies // nil unless the threads share some
}

func (r *runner) scratch(a plans.Area) Grid {
	return Grid{unsafe.Pointer(&r.thread.Scratch[a.Offset]), a.Row, r.size}
}

// rectangle computes a product, by way of scratch memory where the micro-kernel cannot write C.
func (r *runner) rectangle(p *product) {
	if p.Aside.rows > 0 {
		r.aside(p)
		return
	}
	direct := p.N
	if r.staged {
		direct = 0
	} else if r.stored {
		direct -= p.N % micro.PanelCols // a tile writes whole panels
	}
	if direct == p.N {
		r.blocks(p)
		return
	}
	if direct > 0 {
		part := p.part(0, 0, p.M, direct)
		r.blocks(&part)
	}
	for j := direct; j < p.N; j += r.NC {
		for i := 0; i < p.M; i += r.MC {
			part := p.part(i, j, min(r.MC, p.M-i), min(r.NC, p.N-j))
			c := part.C
			part.C = r.scratch(r.areas.Stage)
			if p.Beta != 0 && p.Bias == nil {
				r.move(part.C, c, part.M, part.N)
			}
			r.blocks(&part)
			r.unstage(c, part.C, part.M, part.N)
		}
	}
}

// unstage writes a tall block to C a few columns at a time. Those are rows to the caller of a swapped product, and
// to write a little of many rows is slow, most of all where they alias.
func (r *runner) unstage(c, stage Grid, m, n int) {
	for j, cols := 0, lineBytes/r.size; j < n; j += cols {
		if n-j < 2*cols || m <= n {
			cols = n - j
		}
		r.move(c.from(0, j), stage.from(0, j), m, cols)
	}
}

// blocks computes a product one cache block at a time.
func (r *runner) blocks(p *product) {
	var b block
	b.tiling, b.args.Ahead, b.args.PrefetchC = &r.tiling, r.Prefetch*lineBytes, r.prefetchC
	if r.PrefetchA > 0 {
		b.args.Ahead = max(b.args.Ahead, 1)
	}
	if r.quantised {
		b.args.Spill = r.scratch(r.areas.Spill).Data
	}
	if r.Lookahead {
		b.args.Upcoming = (*micro.Upcoming)(r.scratch(r.areas.Upcoming).Data)
	}
	switch r.way {
	case byColumns:
		r.byColumns(p, &b)
	case byRows:
		r.byRows(p, &b)
	case carrying:
		r.carrying(p, &b)
	case streaming:
		r.streaming(p, &b)
	}
}

// byColumns has each block of B meet every block of rows of A.
func (r *runner) byColumns(p *product, b *block) {
	allOfA := p.M <= r.MC && p.K <= r.KC
	for jc := 0; jc < p.N; jc += r.NC {
		for pc := 0; pc < p.K; pc += r.KC {
			r.takeB(p, b, pc, jc)
			for ic := 0; ic < p.M; ic += r.MC {
				if jc == 0 || !allOfA {
					r.takeA(p, b, ic, pc)
				}
				r.lookAhead(p, b, ic, jc, pc)
				r.addToC(p, b, ic, jc, pc)
			}
		}
	}
}

// byRows has each block of A meet every block of columns of B.
func (r *runner) byRows(p *product, b *block) {
	for ic := 0; ic < p.M; ic += r.MC {
		for pc := 0; pc < p.K; pc += r.KC {
			r.takeA(p, b, ic, pc)
			for jc := 0; jc < p.N; jc += r.NC {
				r.takeB(p, b, pc, jc)
				r.addToC(p, b, ic, jc, pc)
			}
		}
	}
}

// carrying serves a single block of rows with blocks that are shallower than a chain. Their sums wait
// in scratch memory until the chain ends.
func (r *runner) carrying(p *product, b *block) {
	sums := r.scratch(r.areas.Carry)
	for jc := 0; jc < p.N; jc += r.NC {
		for pc := 0; pc < p.K; pc += r.KC {
			r.takeB(p, b, pc, jc)
			r.takeA(p, b, 0, pc)
			r.lookAhead(p, b, 0, jc, pc)
			if b.carry = sums; pc&(r.chain-1) == 0 {
				b.carry = Grid{}
			}
			if end := pc + b.k; end == p.K || end&(r.chain-1) == 0 {
				r.addToC(p, b, 0, jc, pc)
			} else {
				b.c, b.alpha, b.beta = sums, r.one, 0
				b.multiply()
			}
		}
	}
}

// takeA gives a block the rows of A at (ic, pc), packed if the plan says so.
func (r *runner) takeA(p *product, b *block, ic, pc int) {
	if r.widened.kernel != nil && r.takePairs(p, b, ic, pc) {
		return
	}
	k := min(r.KC, p.K-pc)
	if b.m = min(r.MC, p.M-ic); p.Rounded {
		b.a = p.A.from(ic, pc>>r.aShift)
		return
	}
	if b.a = p.A.from(ic, pc); r.halfA {
		b.a = r.widen(b.a, b.m, k)
	}
	if r.PackA && !r.sharedA(b, p.I+ic, pc, k) {
		packed := r.scratch(r.areas.PackedA)
		if r.ColumnsA {
			packed = packed.transposed()
		}
		b.a = r.packA(packed, b.a, b.m, k)
	}
	b.args.AheadA = r.PrefetchA * b.a.Col
}

// takeB gives a block its depth, and the columns of B at (pc, jc).
func (r *runner) takeB(p *product, b *block, pc, jc int) {
	b.k, b.n = r.layout.Padded(min(r.KC, p.K-pc)), min(r.NC, p.N-jc)
	if b.b = p.B.from(pc>>r.layout.Shift, jc); r.halfB {
		b.b = r.widen(b.b, b.k, b.n)
	}
	if r.PackB && !r.sharedB(b, p.J+jc, pc) {
		b.b = r.packB(r.packedB(b.k, b.n), b.b, b.k, b.n)
	}
}

// addToC multiplies a block, which starts at depth pc, into C at (ic, jc).
func (r *runner) addToC(p *product, b *block, ic, jc, pc int) {
	b.c, b.alpha, b.beta = p.C.from(ic, jc), p.Alpha, p.Beta
	if pc >= r.chain {
		b.beta = r.one
	} else if r.stored {
		r.begin(p, b, jc)
	}
	if p.finishes() && pc+b.k >= p.K {
		r.multiplyAndFinish(p, b, ic, jc)
	} else {
		b.multiply()
	}
	r.thread.Yield()
}
