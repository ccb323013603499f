package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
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

// packScaledB is packB for a block's columns, with scaling.
func (r *runner) packScaledB(b *block) {
	from := b.b
	b.b = r.packedB(b.k, b.n)
	pack := r.packScaledDense
	if r.stored {
		pack = r.packScaledWeights
	}
	b.sourceB = source{Matrix: from, depth: b.k, scaled: true, safe: pack(b.b, from, b.k, b.n)}
}

// packScaledDense takes a few panels at a time, which are then still in cache when they are scaled.
func (r *runner) packScaledDense(packed, b Matrix, k, n int) (safe bool) {
	const dealtPanels = 8 // rows of B are read in pieces that long
	cols := r.Kernel.Cols
	together := cols
	if b.Col == r.size {
		together *= dealtPanels
	}
	for j := 0; j < n; j += cols {
		if j%together == 0 {
			r.packB(packed.from(0, j), b.from(0, j), k, min(together, n-j))
		}
		panel := packed.from(0, j)
		if !r.scaleColumns(panel, panel, k, min(cols, n-j)) {
			return false
		}
	}
	return true
}

// packScaledWeights scales one stored panel at a time, which stays in L1 for the two passes that takes.
func (r *runner) packScaledWeights(packed, b Matrix, k, n int) (safe bool) {
	cols := r.Kernel.Cols
	for j := 0; j < n; j += micro.PanelCols {
		panel := b.from(0, j)
		if r.Problem.Type != profiles.F32 {
			panel = r.scratch(r.areas.Widened)
			r.unpack(panel, b.from(0, j), k)
		}
		place := Matrix{packed.at(0, j-j%cols), packed.Row, r.size}.from(0, j%cols)
		if !r.scaleColumns(place, panel, k, min(micro.PanelCols, n-j)) {
			return false
		}
	}
	return true
}

// scaleColumns scales k contiguous rows of n columns from src into dst, which may be the same. It reports whether that was safe.
func (r *runner) scaleColumns(dst, src Matrix, k, n int) (safe bool) {
	var args micro.Args
	args.A, args.ARow = src.Data, src.Row
	args.C, args.CRow = dst.Data, dst.Row
	args.ANext, args.CNext = r.Kernel.ISA.VectorBytes, r.Kernel.ISA.VectorBytes
	args.K, args.Paired = k, r.paired(k)
	args.Tiles = schedule.CeilDiv(n, r.Kernel.Unit)
	r.Kernel.Winograd.ScaleColumns.Call(&args)
	return micro.ScaledSafely(dst.at(k+1, 0), r.size, n, r.size, dst.Row)
}

// prefetchNextPanels has the tiles of the block at (pc, jc), which is one tile wide, fetch the weights that come after it.
func (r *runner) prefetchNextPanels(p *product, b *block, pc, jc int) {
	jc += b.n
	if jc == p.N {
		pc, jc = pc+r.Plan.KC, 0
	}
	if pc >= p.K {
		return
	}
	steps := schedule.CeilDiv(b.m, r.Kernel.Rows) * r.Kernel.Winograd.Steps(b.k, r.Kernel.Unit)
	bytes := r.layout.PanelBytes(min(r.Plan.KC, p.K-pc))
	b.args.Ahead = min(schedule.CeilDiv(bytes, max(steps, 1)), lineBytes)
	b.args.NextPanel = uintptr(p.B.at(pc>>r.layout.Shift, jc))
	b.args.PanelBytes = micro.PanelCols * p.B.Col
}

// chooseTiles gives a block the tiles that use the identity if both its operands are safe to scale, and otherwise the
// plain ones. It packs an operand again if its copy is for the other kind.
func (r *runner) chooseTiles(p *product, b *block, pc, jc int) {
	b.args.Ahead = 0
	if !b.sourceA.safe || !b.sourceB.safe {
		b.tiler = &r.fallback
		r.unscale(b)
		return
	}
	b.tiler = &r.tiler
	r.rescale(b)
	if r.PrefetchesPanels {
		r.prefetchNextPanels(p, b, pc, jc)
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
