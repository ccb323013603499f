package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
)

// A tiler covers blocks with tiles, as its tiling says.
type tiler struct {
	schedule.Tiling
	size  int          // of an element of C
	one   micro.Scalar // in C's type
	chain int
	// straight has the Straight routines take the blocks that they can.
	straight bool
	// stored says that B is stored weights.
	stored bool
	// aShift and bShift turn a position along K into an index of what the micro-kernel reads.
	aShift, bShift int
	tally          *tally
}

func newTiler(tiling schedule.Tiling, size int) tiler {
	return tiler{Tiling: tiling, size: size, one: one(size), chain: tiling.Kernel.Chain()}
}

// one returns 1 in the element type of a size.
func one(size int) micro.Scalar {
	if size == 8 {
		return micro.ScalarOf[float64](1)
	}
	return micro.ScalarOf[float32](1)
}

// A tileRun is count equal tiles from (i, j), each di rows and dj columns from the one before. One that goes
// along a row of tiles may stand for several such rows, one below the other.
type tileRun struct {
	tile          micro.Routine
	rows, cols    int
	i, j          int
	count, di, dj int
	tileRows      int
}

// cover divides m×n elements into runs.
func (t *tiler) cover(m, n int, yield func(tileRun)) {
	cols := t.Kernel.Cols
	across := int(uint32(n) / uint32(cols)) // 32 bits divide faster
	whole := across * cols
	if t.WalksDown(n) {
		for j := 0; j < whole; j += cols {
			t.coverColumn(m, j, cols, yield)
		}
	} else {
		t.coverRows(m, across, yield)
	}
	if whole < n {
		t.coverColumn(m, whole, n-whole, yield)
	}
}

// coverRows goes along each row of so many whole tiles.
func (t *tiler) coverRows(m, across int, yield func(tileRun)) {
	cols := t.Kernel.Cols
	strip, most := t.Kernel.Strip(cols), t.RowsInCall(across)
	for i := 0; i < m; {
		rows, count := schedule.NextTiles(m-i, t.Kernel.Rows)
		count = min(count, most)
		yield(tileRun{tile: strip.Tile(rows), rows: rows, cols: cols, i: i, count: across, dj: cols, tileRows: count})
		i += count * rows
	}
}

// coverColumn goes down one column of tiles.
func (t *tiler) coverColumn(m, j, cols int, yield func(tileRun)) {
	strip, tallest := t.Kernel.Strip(cols), t.Tallest(cols)
	for i := 0; i < m; {
		rows, count := schedule.NextTiles(m-i, tallest)
		yield(tileRun{tile: strip.Tile(rows), rows: rows, cols: cols, i: i, j: j, count: count, di: rows, tileRows: 1})
		i += count * rows
	}
}

// A block is a product whose operands the micro-kernel can read.
type block struct {
	*tiler
	m, n, k        int
	a, b, c, carry Matrix
	alpha, beta    micro.Scalar
	args           micro.Args
	// These serve only tiles that use Winograd's identity.
	sourceA, sourceB source
}

func (b *block) multiply() {
	b.tally.add(blockEvent, 1)
	if b.straight && b.beta == 0 && b.alpha == b.one {
		b.goStraight()
		return
	}
	b.prepare()
	b.cover(b.m, b.n, b.tiles)
}

func (b *block) goStraight() {
	const callElements = 64 << 10
	callRows := schedule.CeilDiv(callElements/micro.StraightRows, b.n) * micro.StraightRows
	args := micro.SmallArgs{B: b.b.Data, Cols: b.n, ARow: b.a.Row, ACol: b.a.Col, BRow: b.b.Row, CRow: b.c.Row}
	for i := 0; i < b.m; i += callRows {
		args.A = b.a.at(i, 0)
		args.C = b.c.at(i, 0)
		args.Rows = min(callRows, b.m-i)
		b.Kernel.Straight.Tile(b.k).CallSmall(&args)
	}
}

// prepare sets the arguments that are the same for all runs.
func (b *block) prepare() {
	args := &b.args
	args.ACol = b.a.Col
	args.BRow = b.b.Row
	args.CCol = b.c.Col
	args.CarryRow = b.carry.Row
	args.Alpha = b.alpha
	args.Scaled = b.alpha ^ b.one
	if b.Kernel.Winograd != nil {
		b.prepareSteps()
	}
}

// tiles computes a run, a few tiles and one chain at a time.
func (b *block) tiles(r tileRun) {
	b.aim(&r)
	callTiles := b.CallTiles
	if b.stored && r.dj > 0 && b.k > b.chain {
		callTiles = 1 // so that each panel of weights is read from end to end
	}
	args := &b.args
	for first := 0; first < r.count; first += callTiles {
		i, j := r.i+first*r.di, r.j+first*r.dj
		tiles := min(callTiles, r.count-first)
		args.Beta = b.beta
		for k := 0; k == 0 || k < b.k; k += b.chain { // a block of no depth still adds its carried sums to C
			args.A = b.a.at(i, k>>b.aShift)
			args.B = b.b.at(k>>b.bShift, j)
			args.C = b.c.at(i, j)
			args.Carry = b.carry.at(i, j)
			args.K = min(b.chain, b.k-k) >> b.bShift
			args.Tiles = tiles
			args.Runs = r.tileRows
			r.tile.Call(args)
			args.Beta = b.one
			b.tally.add(assemblyEvent, 1)
			b.tally.add(tileEvent, tiles*r.tileRows)
		}
	}
}

// aim sets the arguments that lead through a run: within a tile, to the next tile, and to the next row of tiles.
func (b *block) aim(r *tileRun) {
	args := &b.args
	args.Rows, args.Cols = r.rows, r.cols
	args.ARow = b.a.Row
	args.BCol = b.b.Col
	args.CRow = b.c.Row
	args.CPanel = micro.PanelCols * b.size

	// A tile takes rows or panels that lie far apart, so that each is followed in memory by the next
	// tile's, and the hardware's prefetching never has to start anew.
	switch form := b.Kernel.Form; {
	case form == micro.Dot && r.di > 0:
		args.ARow *= r.count
		args.CRow *= r.count
		r.di = 1
	case form == micro.Panels && r.dj > 0:
		args.BCol *= r.count
		args.CPanel *= r.count
		r.dj = micro.PanelCols
	}

	args.ANext = r.di * b.a.Row
	args.BNext = r.dj * b.b.Col
	args.CNext = b.c.offset(r.di, r.dj)
	args.CarryNext = r.di*b.carry.Row + r.dj*b.size
	if r.tileRows == 1 {
		return
	}
	back := 1 - r.count
	args.RunTiles = r.count
	args.ADown = r.rows * b.a.Row
	args.BDown = back * args.BNext
	args.CDown = r.rows*b.c.Row + back*args.CNext
	args.CarryDown = r.rows*b.carry.Row + back*args.CarryNext
}
