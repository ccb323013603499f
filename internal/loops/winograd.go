package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
)

// A kernel that uses Winograd's identity needs its packed operands scaled; see [micro.Winograd]. A block that cannot
// be scaled safely, such as one with a NaN, is packed again as it is. It then goes to the plain tiles, and so does every
// block while it meets that one. So the choice depends on the two blocks alone, and not on the order that they come in.

// A source is where a packed block came from, and what has become of its copy.
type source struct {
	Matrix
	depth int
	// scaled says that the copy is no longer as the source is, and safe that scaling has done no harm.
	scaled, safe bool
}

// paired returns how many terms of a chain of k go by the identity.
func (t *tiler) paired(k int) int {
	w := t.Kernel.Winograd
	return 2 * w.Pairs * w.Steps(k, t.Kernel.Unit)
}

// packScaledA is packA for k values of a block's rows, with scaling.
func (r *runner) packScaledA(b *block, k int) {
	b.sourceA = source{Matrix: b.a, depth: k, scaled: true}
	packed, rows := r.scratch(r.areas.PackedA), b.a
	depth := r.layout.Padded(k)
	if r.Problem.TransA || r.Problem.BF16Input || depth != k {
		rows = r.packA(packed, b.a, b.m, k)
	}
	args := micro.Args{ARow: rows.Row, CRow: packed.Row, K: depth, Cols: depth & (r.Kernel.Unit - 1), Paired: r.paired(depth)}
	const callRows, aheadRows = 128, 4
	args.Ahead = aheadRows * rows.Row
	for i := 0; i < b.m; i += callRows {
		args.A = rows.at(i, 0)
		args.C = packed.at(i, 0)
		args.Rows = min(callRows, b.m-i)
		r.Kernel.Winograd.ScaleRows.Call(&args)
	}
	b.a = packed
	b.sourceA.safe = micro.ScaledSafely(packed.at(0, depth+1), r.size, b.m, packed.Row, r.size)
}

// packScaledB is packB for a block's columns, with scaling. It takes a few panels at a time, which are then still in
// cache when they are scaled.
func (r *runner) packScaledB(b *block) {
	const dealtPanels = 8 // rows of B are read in pieces that long
	from, cols := b.b, r.Kernel.Cols
	together := cols
	if from.Col == r.size && !r.stored {
		together *= dealtPanels
	}
	b.b = r.packedB(b.k, b.n)
	args := micro.Args{CRow: b.b.Row, CNext: r.Kernel.ISA.VectorBytes, K: b.k, Paired: r.paired(b.k)}
	safe := true
	for j := 0; j < b.n && safe; j += cols {
		if j%together == 0 {
			r.packB(b.b.from(0, j), from.from(0, j), b.k, min(together, b.n-j))
		}
		width := min(cols, b.n-j)
		args.C = b.b.at(0, j)
		args.Tiles = schedule.CeilDiv(width, r.Kernel.Unit)
		r.Kernel.Winograd.ScaleColumns.Call(&args)
		safe = micro.ScaledSafely(b.b.at(b.k+1, j), r.size, width, r.size, b.b.Row)
	}
	b.sourceB = source{Matrix: from, depth: b.k, scaled: true, safe: safe}
}

// chooseTiles gives a block the tiles that use the identity if both its operands are safe to scale, and otherwise the
// plain ones. It packs an operand again if its copy is for the other kind.
func (r *runner) chooseTiles(b *block) {
	if b.sourceA.safe && b.sourceB.safe {
		b.tiler = &r.tiler
		r.rescale(b)
	} else {
		b.tiler = &r.fallback
		r.unscale(b)
	}
}

func (r *runner) rescale(b *block) {
	if !b.sourceA.scaled {
		b.a = b.sourceA.Matrix
		r.packScaledA(b, b.sourceA.depth)
	}
	if !b.sourceB.scaled {
		b.b = b.sourceB.Matrix
		r.packScaledB(b)
	}
}

func (r *runner) unscale(b *block) {
	if b.sourceA.scaled {
		r.packA(b.a, b.sourceA.Matrix, b.m, b.sourceA.depth)
		b.sourceA.scaled = false
	}
	if b.sourceB.scaled {
		r.packB(b.b, b.sourceB.Matrix, b.sourceB.depth, b.n)
		b.sourceB.scaled = false
	}
}

// prepareSteps tells the tiles how the block's one chain is divided.
func (b *block) prepareSteps() {
	w, args := b.Kernel.Winograd, &b.args
	args.Steps = w.Steps(b.k, b.Kernel.Unit)
	args.Paired = 2 * w.Pairs * args.Steps
	args.Rest = b.k - args.Paired - w.Singles*args.Steps
	args.BSingles = args.Paired * b.b.Row
}
