package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
)

// Fused is what a product with stored weights does besides multiplying, in float32:
// C = Activation(Alpha·A·B + Bias)·Gate + Residual. Operands with no address are left out.
type Fused struct {
	// Bias is a row that takes the place of every row of C, with a Beta of one.
	Bias       unsafe.Pointer
	Activation micro.Activation
	// Gate and Residual are each either C itself or apart from it.
	Gate, Residual Grid
}

// shift moves f to the part of C from (i, j).
func (f *Fused) shift(i, j int) {
	if f.Bias != nil {
		f.Bias = unsafe.Add(f.Bias, 4*j)
	}
	f.Gate, f.Residual = f.Gate.from(i, j), f.Residual.from(i, j)
}

// finishes reports whether anything is left to do once the sums are whole.
func (f *Fused) finishes() bool {
	return f.Activation != micro.Identity || f.Gate.Data != nil || f.Residual.Data != nil
}

// begin puts any bias into a block of C, whose first column is jc, before its first sums are added.
func (r *runner) begin(p *product, b *block, jc int) {
	if p.Bias != nil {
		r.move(b.c, Grid{unsafe.Add(p.Bias, jc*r.size), 0, r.size}, b.m, b.n)
	}
}

// multiplyAndFinish adds the last sums to the block of C at (ic, jc). It finishes a few tiles at a
// time, since a whole block of C may outgrow the cache.
func (r *runner) multiplyAndFinish(p *product, b *block, ic, jc int) {
	out := p.C
	if p.Out.Data != nil {
		out = p.Out
	}
	b.prepare()
	b.cover(b.m, b.n, func(tiles run) {
		most := tiles.count // tiles that lie side by side take their panels from the whole run
		if tiles.di > 0 {
			most = b.callTiles
		}
		for left := tiles.count; left > 0; left, tiles.i = left-most, tiles.i+most*tiles.di {
			tiles.count = min(left, most)
			b.tiles(tiles)
			more := tiles.count - 1
			p.finish(r.tools, out, p.C, ic+tiles.i, jc+tiles.j, tiles.rows+more*tiles.di, tiles.cols+more*tiles.dj)
		}
	})
}

// finish turns m×n whole sums, from (i, j), into results. out may be sums.
func (f *Fused) finish(tools *micro.Tools, out, sums Grid, i, j, m, n int) {
	args := micro.Args{ARow: sums.Row, BRow: f.Gate.Row, CarryRow: f.Residual.Row, CRow: out.Row}
	for end := j + n; j < end; j += args.Cols {
		args.Cols = min(callValues, end-j)
		args.Ahead = 4 * args.Cols // the tiles to the right come next
		for row := i; row < i+m; row += args.Rows {
			args.Rows = min(i+m-row, 4*callValues/args.Cols)
			args.A, args.B, args.Carry, args.C = sums.at(row, j), f.Gate.at(row, j), f.Residual.at(row, j), out.at(row, j)
			tools.Finish[f.Activation].Call(&args)
		}
	}
}

// zeros serves as a row of any length, since no call reads more of it.
var zeros [callValues]float32

// WithNoDepth writes the m×n results of a product that has no terms to sum.
func (f *Fused) WithNoDepth(tools *micro.Tools, out Grid, m, n int) {
	sums := Grid{Data: unsafe.Pointer(&zeros)}
	if f.Bias != nil {
		sums = Grid{f.Bias, 0, 4}
	}
	f.finish(tools, out, sums, 0, 0, m, n)
}
