package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/pool"
	"github.com/autotune/autotune/internal/schedule"
)

// A runner is one thread's state while it follows a schedule.
type runner struct {
	*Call
	thread pool.Thread
	copies *copies // nil unless the threads share some
}

func (r *runner) scratch(a schedule.Area) Matrix {
	return Matrix{unsafe.Pointer(&r.thread.Scratch[a.Offset]), a.Row, r.size}
}

// rectangle computes a product, by way of scratch memory where the micro-kernel cannot write C.
func (r *runner) rectangle(p *product) {
	if p.Aside.rows > 0 {
		r.aside(p)
		return
	}
	if !r.Staged {
		r.blocks(p)
		return
	}
	for j := 0; j < p.N; j += r.Plan.NC {
		for i := 0; i < p.M; i += r.Plan.MC {
			r.stage(new(p.part(i, j, min(r.Plan.MC, p.M-i), min(r.Plan.NC, p.N-j))))
		}
	}
}

// stage computes one block of C in scratch memory, and then writes it to its place. It changes p.
func (r *runner) stage(p *product) {
	c := p.C
	p.C = r.scratch(r.areas.Stage)
	if p.Beta != 0 {
		r.move(p.C, c, p.M, p.N)
	}
	r.blocks(p)

	// A tall block goes a line's worth of columns at a time. Those are rows to the caller of a swapped product, and
	// to write a little of many rows is slow, most of all where they alias.
	cols := lineBytes / r.size
	for j := 0; j < p.N; j += cols {
		if p.N-j < 2*cols || p.M <= p.N {
			cols = p.N - j
		}
		r.move(c.from(0, j), p.C.from(0, j), p.M, cols)
	}
}

// blocks computes a product one cache block at a time.
func (r *runner) blocks(p *product) {
	var b block
	b.tiler = &r.tiler
	b.args.Ahead = r.Plan.Prefetch * lineBytes
	if r.Plan.PrefetchA > 0 {
		b.args.Ahead = max(b.args.Ahead, 1) // or the micro-kernel would take its loop without prefetches
	}
	if r.PrefetchesC {
		b.args.PrefetchC = 1
	}
	if r.quantised {
		b.args.Spill = r.scratch(r.areas.Spill).Data
	}
	if r.Plan.Lookahead {
		b.args.Upcoming = (*micro.Upcoming)(r.scratch(r.areas.Upcoming).Data)
	}
	switch {
	case r.Route == schedule.Shallow:
		r.shallow(p, &b)
	case r.Route == schedule.Carrying:
		r.carrying(p, &b)
	case r.Plan.RowsFirst:
		r.byRows(p, &b)
	default:
		r.byColumns(p, &b)
	}
}

// byColumns has each block of B meet every block of rows of A.
func (r *runner) byColumns(p *product, b *block) {
	plan := &r.Plan
	oneBlockOfA := p.M <= plan.MC && p.K <= plan.KC
	for jc := 0; jc < p.N; jc += plan.NC {
		for pc := 0; pc < p.K; pc += plan.KC {
			r.takeB(p, b, pc, jc)
			for ic := 0; ic < p.M; ic += plan.MC {
				if jc == 0 || !oneBlockOfA {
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
	plan := &r.Plan
	for ic := 0; ic < p.M; ic += plan.MC {
		for pc := 0; pc < p.K; pc += plan.KC {
			r.takeA(p, b, ic, pc)
			for jc := 0; jc < p.N; jc += plan.NC {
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
	betweenChains := func(depth int) bool { return depth&(r.chain-1) == 0 }
	for jc := 0; jc < p.N; jc += r.Plan.NC {
		for pc := 0; pc < p.K; pc += r.Plan.KC {
			r.takeB(p, b, pc, jc)
			r.takeA(p, b, 0, pc)
			r.lookAhead(p, b, 0, jc, pc)
			r.tally.add(carryEvent, b.m*b.n)
			b.carry = sums
			if betweenChains(pc) {
				b.carry = Matrix{}
			}
			if end := pc + b.k; end == p.K || betweenChains(end) {
				r.addToC(p, b, 0, jc, pc)
				continue
			}
			b.c = sums
			b.alpha, b.beta = r.one, 0
			b.multiply()
		}
	}
}

// takeA gives a block the rows of A at (ic, pc), packed if the plan says so.
func (r *runner) takeA(p *product, b *block, ic, pc int) {
	plan := &r.Plan
	b.m = min(plan.MC, p.M-ic)
	if r.Kernel.MultipliesPairs() && r.takePairs(p, b, ic, pc) {
		return
	}
	if p.Rounded {
		b.a = p.A.from(ic, pc>>r.aShift)
		return
	}
	k := min(plan.KC, p.K-pc)
	b.a = p.A.from(ic, pc)
	if r.halfA {
		b.a = r.widen(b.a, b.m, k, r.Problem.TransA)
	}
	if r.Kernel.Winograd != nil {
		r.packScaledA(b, k)
		return
	}
	if plan.PackA && !r.takeSharedA(b, p.I+ic, pc, k) {
		packed := r.scratch(r.areas.PackedA)
		if plan.ColumnsA {
			packed = packed.transposed()
		}
		b.a = r.packA(packed, b.a, b.m, k)
	}
	b.args.AheadA = plan.PrefetchA * b.a.Col
}

// takeB gives a block its depth, and the columns of B at (pc, jc).
func (r *runner) takeB(p *product, b *block, pc, jc int) {
	b.k = r.layout.Padded(min(r.Plan.KC, p.K-pc))
	b.n = min(r.Plan.NC, p.N-jc)
	b.b = p.B.from(pc>>r.layout.Shift, jc)
	if r.halfB {
		b.b = r.widen(b.b, b.k, b.n, r.Problem.TransB)
	}
	if r.Kernel.Winograd != nil {
		r.packScaledB(b)
		return
	}
	if r.Plan.PackB && !r.takeSharedB(b, p.J+jc, pc) {
		b.b = r.packB(r.packedB(b.k, b.n), b.b, b.k, b.n)
	}
}

// addToC multiplies a block, which starts at depth pc, into C at (ic, jc).
func (r *runner) addToC(p *product, b *block, ic, jc, pc int) {
	if r.Kernel.Winograd != nil {
		r.chooseTiles(p, b, pc, jc)
	}
	b.c = p.C.from(ic, jc)
	b.alpha, b.beta = p.Alpha, p.Beta
	if pc >= r.chain {
		b.beta = r.one
	} else if r.stored {
		r.begin(p, b, jc)
	}
	finishes := p.finishes() && pc+b.k >= p.K
	ragged := 0
	if r.Kernel.Form == micro.Panels && b.n%micro.PanelCols != 0 {
		ragged = b.n % r.Kernel.Cols
	}
	b.n -= ragged
	if finishes {
		r.multiplyAndFinish(p, b, ic, jc)
	} else {
		b.multiply()
	}
	if ragged > 0 {
		r.addLastTiles(b, ragged)
		if finishes {
			p.finish(r.tools, p.result(), p.C, ic, jc+b.n, b.m, ragged)
		}
		b.n += ragged
	}
	r.thread.Yield()
}

// addLastTiles multiplies the columns just beyond a block, which end within a panel, by way of scratch memory.
// It takes the whole of their tile, since a panel by itself would have too few sums to keep the FMA units busy.
func (r *runner) addLastTiles(b *block, cols int) {
	c, weights, n := b.c, b.b, b.n
	b.c = r.scratch(r.areas.Stage)
	b.b = weights.from(0, n)
	b.n = cols
	if b.beta != 0 {
		r.move(b.c, c.from(0, n), b.m, cols)
	}
	b.multiply()
	r.move(c.from(0, n), b.c, b.m, cols)
	b.c, b.b, b.n = c, weights, n
}
