package loops

import "github.com/autotune/autotune/internal/micro"

const (
	// packRows is how many rows of B are dealt out to the panels at a time: few enough for the
	// hardware to prefetch them all.
	packRows = 8
	// callValues is the most values along a row that one call of assembly moves.
	callValues = 4096
)

// packA copies m rows of k values to contiguous rows of what the micro-kernel reads, and returns
// those. The layout does not depend on the tile.
func (r *runner) packA(packed, a Matrix, m, k int) Matrix {
	if r.stored {
		return r.packActivations(packed, a, m, k)
	}
	r.move(packed, a, m, k)
	return packed
}

// packedB returns the thread's own place for k rows of n columns of B: panels as wide as the tile,
// or one that is narrower. Dot gets contiguous columns, and a shallow product plain rows.
func (r *runner) packedB(k, n int) Matrix {
	packed, cols := r.scratch(r.areas.PackedB), r.Kernel.Cols
	switch {
	case r.areas.FlatB:
		return packed
	case r.Kernel.Form == micro.Dot:
		cols = 1
	case n < cols && !r.stored:
		cols = (n + r.Kernel.Unit - 1) &^ (r.Kernel.Unit - 1) // or its rows would use only some of the cache sets
	}
	if r.Kernel.Winograd != nil {
		k += micro.Trailer
	}
	return Matrix{packed.Data, cols * r.size, k * r.size}
}

// packB copies k rows of n columns of B, and returns the copy.
func (r *runner) packB(packed, b Matrix, k, n int) Matrix {
	cols := r.Kernel.Cols
	panel := func(j int) Matrix { return Matrix{packed.at(0, j), packed.Row, r.size} }
	switch {
	case r.Kernel.Form == micro.Dot || r.areas.FlatB:
		r.move(packed, b, k, n)
	case r.stored:
		for j := 0; j < n; j += micro.PanelCols {
			r.unpack(panel(j-j%cols).from(0, j%cols), b.from(0, j), k)
		}
	default:
		dealt := 0
		if b.Col == r.size && n >= cols {
			r.dealRows(packed, b, k, n/cols)
			dealt = n - n%cols
		}
		for j := dealt; j < n; j += cols {
			r.move(panel(j), b.from(0, j), k, min(cols, n-j))
		}
	}
	return packed
}

// dealRows fills whole panels. Going along the rows of B, and not down each panel, reads memory in order.
func (r *runner) dealRows(packed, b Matrix, k, panels int) {
	cols := r.Kernel.Cols
	r.tally.add(copyEvent, k*panels*cols)
	most, mover := callValues/cols, r.tools.Mover(packed.Row)
	args := micro.Args{
		ARow: b.Row, ANext: packed.Row, CRow: packed.Row, CNext: cols * packed.Col, K: packed.Row,
		Ahead: packRows * b.Row,
	}
	for i := 0; i < k; i += packRows {
		for first := 0; first < panels; first += most {
			args.A = b.at(i, first*cols)
			args.C = packed.at(i, first*cols)
			args.Rows = min(packRows, k-i)
			args.Tiles = min(most, panels-first)
			mover.Copy.Call(&args)
		}
	}
}
