package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// A tiling says how a kernel's tiles cover a block.
type tiling struct {
	kernel    *micro.Kernel
	size      int          // of an element of C
	one       micro.Scalar // in C's type
	chain     int
	callTiles int // the most tiles in a call of assembly
	edgeRows  int // the most rows of a tile at the right edge
	// columnsFirst walks down each column of tiles, and not along each row.
	columnsFirst bool
	// straight has the Straight routines take the blocks that they can.
	straight bool
	// stored says that B is stored weights.
	stored bool
	// aShift and bShift turn a position along K into an index of what the micro-kernel reads.
	aShift, bShift int
}

// newTiling returns the tiling for blocks of a depth.
func newTiling(kernel *micro.Kernel, size, depth int) tiling {
	return tiling{kernel: kernel, size: size, one: one(size), chain: kernel.Chain(), edgeRows: kernel.Rows, callTiles: plans.CallTiles(kernel, depth)}
}

// one returns 1 in the element type of a size.
func one(size int) micro.Scalar {
	if size == 8 {
		return micro.ScalarOf[float64](1)
	}
	return micro.ScalarOf[float32](1)
}

// A run is count equal tiles from (i, j), each di rows and dj columns from the one before. One that goes
// along a row of tiles may stand for several rows.
type run struct {
	tile                micro.Routine
	rows, cols          int
	i, j, count, di, dj int
	repeats             int
}

// cover divides m×n elements into runs. Columns left over at the right get the tallest tile of their
// width, so that it still has enough independent sums to keep the FMA units busy.
func (c *tiling) cover(m, n int, yield func(run)) {
	kernel := c.kernel
	across := int(uint32(n) / uint32(kernel.Cols))
	whole := across * kernel.Cols
	strip := kernel.Strip(kernel.Cols)
	strip.Tallest = kernel.Rows
	if c.columnsFirst || across <= 1 {
		for j := 0; j < whole; j += kernel.Cols {
			coverColumn(strip, m, j, kernel.Cols, yield)
		}
	} else {
		most := c.repeats(across)
		for i := 0; i < m; {
			rows, count := nextTiles(m-i, kernel.Rows)
			count = min(count, most)
			yield(run{strip.Tile(rows), rows, kernel.Cols, i, 0, across, 0, kernel.Cols, count})
			i += count * rows
		}
	}
	if whole < n {
		strip = kernel.Strip(n - whole)
		strip.Tallest = min(strip.Tallest, c.edgeRows)
		coverColumn(strip, m, whole, n-whole, yield)
	}
}

// repeats returns how many rows of so many tiles one call takes. Only the Outer form in assembly takes several.
func (c *tiling) repeats(across int) int {
	if c.kernel.Form != micro.Outer || c.kernel.ISA == micro.Portable || c.stored {
		return 1
	}
	return max(int(uint32(c.callTiles)/uint32(across)), 1)
}

func coverColumn(strip micro.Strip, m, j, cols int, yield func(run)) {
	for i := 0; i < m; {
		rows, count := nextTiles(m-i, strip.Tallest)
		yield(run{strip.Tile(rows), rows, cols, i, j, count, rows, 0, 1})
		i += count * rows
	}
}

// nextTiles returns the height of the next tile when so many rows are left, and how many have that height.
func nextTiles(left, tallest int) (rows, count int) {
	if rows, count = nextHeight(left, tallest), 1; left >= 2*rows {
		if count = int(uint32(left) / uint32(rows)); nextHeight(left-(count-1)*rows, tallest) != rows {
			count--
		}
	}
	return rows, count
}

// nextHeight returns the height of the next tile when so many rows are left. A last tile of a row
// or two would wait on FMA latency, so it shares the rows of the one before.
func nextHeight(left, tallest int) int {
	switch {
	case left <= tallest:
		return left
	case left <= tallest+tallest/2:
		return (left + 1) / 2
	}
	return tallest
}

// A block is a product whose operands the micro-kernel can read.
type block struct {
	*tiling
	m, n, k        int
	a, b, c, carry Grid
	alpha, beta    micro.Scalar
	args           micro.Args
}

func (b *block) multiply() {
	if b.straight && b.beta == 0 && b.alpha == b.one && b.n >= b.kernel.Unit {
		b.goStraight()
		return
	}
	b.prepare()
	b.cover(b.m, b.n, b.tiles)
}

func (b *block) goStraight() {
	const callElements = 64 << 10
	args := micro.SmallArgs{B: b.b.Data, Cols: b.n, ARow: b.a.Row, ACol: b.a.Col, BRow: b.b.Row, CRow: b.c.Row}
	for i, most := 0, ceilDiv(callElements/micro.StraightRows, b.n)*micro.StraightRows; i < b.m; i += most {
		args.A, args.C, args.Rows = b.a.at(i, 0), b.c.at(i, 0), min(most, b.m-i)
		b.kernel.Straight.Tile(b.k).CallSmall(&args)
	}
}

// prepare sets the arguments that all runs share.
func (b *block) prepare() {
	args := &b.args
	args.ACol, args.BRow, args.CarryRow, args.Alpha = b.a.Col, b.b.Row, b.carry.Row, b.alpha
	args.Scaled, args.CCol = b.alpha^b.one, b.c.Col
}

// tiles computes a run, a few tiles and one chain at a time.
func (b *block) tiles(r run) {
	args := &b.args
	args.Rows, args.Cols = r.rows, r.cols
	args.ARow, args.BCol, args.CRow, args.CPanel = b.a.Row, b.b.Col, b.c.Row, micro.PanelCols*b.size
	// A tile takes rows or panels that lie far apart, so that each is followed in memory by the next
	// tile's, and the hardware's prefetching never has to start anew.
	switch form := b.kernel.Form; {
	case form == micro.Dot && r.di > 0:
		args.ARow, args.CRow, r.di = r.count*args.ARow, r.count*args.CRow, 1
	case form == micro.Panels && r.dj > 0:
		args.BCol, args.CPanel, r.dj = r.count*args.BCol, r.count*args.CPanel, micro.PanelCols
	}
	args.ANext, args.BNext = r.di*b.a.Row, r.dj*b.b.Col
	args.CNext, args.CarryNext = b.c.offset(r.di, r.dj), r.di*b.carry.Row+r.dj*b.size
	if back := 1 - r.count; r.repeats > 1 {
		args.RunTiles, args.ADown, args.BDown = r.count, r.rows*b.a.Row, back*args.BNext
		args.CDown, args.CarryDown = r.rows*b.c.Row+back*args.CNext, r.rows*b.carry.Row+back*args.CarryNext
	}
	most := b.callTiles
	if b.stored && r.dj > 0 && b.k > b.chain {
		most = 1 // so that each panel of weights is read from end to end
	}
	for i, j, left := r.i, r.j, r.count; left > 0; i, j, left = i+most*r.di, j+most*r.dj, left-most {
		args.Beta = b.beta
		for k := 0; ; args.Beta = b.one {
			args.A, args.B, args.C = b.a.at(i, k>>b.aShift), b.b.at(k>>b.bShift, j), b.c.at(i, j)
			args.Carry = b.carry.at(i, j)
			args.K, args.Tiles, args.Runs = min(b.chain, b.k-k)>>b.bShift, min(left, most), r.repeats
			r.tile.Call(args)
			if k += b.chain; k >= b.k {
				break
			}
		}
	}
}

// Bare returns a function that runs a kernel over operands that are already packed for it.
func Bare(p profiles.Problem, kernel string, a, b, c Grid) func() {
	plan := new(Plan)
	plan.compile(p, profiles.Plan{Kernel: kernel, KC: p.K, MC: p.M, NC: p.N, Threads: 1}, Strides{})
	whole := &block{tiling: &plan.tiling, m: p.M, n: p.N, k: p.K, a: a, b: b, c: c, alpha: plan.one, beta: plan.one}
	whole.args.Spill = unsafe.Pointer(&scratch.Allocate(micro.SpillBytes)[0])
	return whole.multiply
}
