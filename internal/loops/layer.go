package loops

import (
	"time"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
)

// asideBytes is about the most sums that a thread keeps apart from C.
const asideBytes = 1 << 20

// A Layer is a product with stored weights that is ready to run.
type Layer struct {
	call    *Call
	product product
	// If Timed is set, [RunLayers] adds the time that it spends on this layer to Took.
	Timed bool
	Took  time.Duration
}

// Layer binds a call to its operands: out is alpha·a·panels, with f fused in.
func (c *Call) Layer(a, panels unsafe.Pointer, leastExponent int, out unsafe.Pointer, alpha micro.Scalar, f Fused) Layer {
	l := Layer{call: c, product: c.product}
	p := &l.product
	p.place(a, panels, out)
	p.Alpha = alpha
	p.Fused = f
	p.LeastExponent = leastExponent
	if f.Bias != nil {
		p.Beta = c.one
	}
	if f.Gate.Data == out || f.Residual.Data == out {
		p.Aside = c.pieceOf(p)
	}
	return l
}

// Run computes the layer.
func (l *Layer) Run() { l.call.multiply(&l.product, l.call.alone()) }

// A piece is the part of C whose sums a thread keeps in scratch memory at one time.
type piece struct{ rows, cols int }

// rowBytes leaves room for the whole panels that tiles write.
func (p piece) rowBytes() int { return schedule.OddLines(4 * p.cols) }

func (p piece) bytes() int {
	if p.rows == 0 {
		return 0
	}
	return p.rows * p.rowBytes()
}

// pieceOf returns how much of a product to sum aside at a time: a block of the plan, narrowed if it
// does not fit, or else as many as do, since neighbours share what they pack.
func (c *Call) pieceOf(p *product) piece {
	const tallest = 512 // so that a piece is still many tiles wide
	rows := min(c.Plan.MC, p.M, tallest)
	tilesThatFit := asideBytes / c.size / rows / c.Kernel.Cols
	block := piece{rows, min(c.Plan.NC, p.N, tilesThatFit*c.Kernel.Cols)}
	blocks := max(asideBytes/block.bytes(), 1)
	down := min(blocks, schedule.CeilDiv(p.M, rows))
	return piece{min(down*rows, p.M), min(blocks/down*block.cols, p.N)}
}

// aside computes a product whose gate or residual is C. The chains cannot add up in C, as those need
// its old values after the last one, so they add up in scratch memory.
func (r *runner) aside(p *product) {
	rows, cols := p.Aside.rows, p.Aside.cols
	end := len(r.thread.Scratch) - p.Aside.bytes() // after the plan's areas, of which the caller has more
	sums := Matrix{unsafe.Pointer(&r.thread.Scratch[end&^(lineBytes-1)]), p.Aside.rowBytes(), r.size}
	for j := 0; j < p.N; j += cols {
		for i := 0; i < p.M; i += rows {
			part := p.part(i, j, min(rows, p.M-i), min(cols, p.N-j))
			part.Out, part.C = part.C, sums
			r.blocks(&part)
		}
	}
}
