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
	Gate, Residual Matrix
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
		r.move(b.c, Matrix{unsafe.Add(p.Bias, jc*r.size), 0, r.size}, b.m, b.n)
	}
}

// multiplyAndFinish adds the last sums to the block of C at (ic, jc). It finishes a few tiles at a
// time, since a whole block of C may outgrow the cache.
func (r *runner) multiplyAndFinish(p *product, b *block, ic, jc int) {
	out := p.result()
	r.tally.add(blockEvent, 1)
	b.prepare()
	b.cover(b.m, b.n, func(whole tileRun) {
		most := whole.count // tiles that lie side by side take their panels from the whole run
		if whole.di > 0 {
			most = b.CallTiles
		}
		for first := 0; first < whole.count; first += most {
			part := whole
			part.i += first * whole.di
			part.count = min(most, whole.count-first)
			b.tiles(part)
			rows := part.rows + (part.count-1)*part.di
			cols := part.cols + (part.count-1)*part.dj
			p.finish(r.tools, out, p.C, ic+part.i, jc+part.j, rows, cols)
		}
	})
}

// finish turns m×n whole sums, from (i, j), into results. out may be sums.
func (f *Fused) finish(tools *micro.Tools, out, sums Matrix, i, j, m, n int) {
	args := micro.Args{ARow: sums.Row, BRow: f.Gate.Row, CarryRow: f.Residual.Row, CRow: out.Row}
	for end := j + n; j < end; j += args.Cols {
		args.Cols = min(callValues, end-j)
		args.Ahead = 4 * args.Cols // the tiles to the right come next
		for row := i; row < i+m; row += args.Rows {
			args.Rows = min(i+m-row, 4*callValues/args.Cols)
			args.A = sums.at(row, j)
			args.B = f.Gate.at(row, j)
			args.Carry = f.Residual.at(row, j)
			args.C = out.at(row, j)
			tools.Finish[f.Activation].Call(&args)
		}
	}
}

// zeros serves as a row of any length, since no call reads more of it.
var zeros [callValues]float32

// WithNoDepth writes the m×n results of a product that has no terms to sum.
func (f *Fused) WithNoDepth(tools *micro.Tools, out Matrix, m, n int) {
	sums := Matrix{Data: unsafe.Pointer(&zeros)}
	if f.Bias != nil {
		sums = Matrix{f.Bias, 0, 4}
	}
	f.finish(tools, out, sums, 0, 0, m, n)
}
