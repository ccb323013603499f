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
func (r *runner) packA(packed, a Grid, m, k int) Grid {
	if r.stored {
		return r.packActivations(packed, a, m, k)
	}
	r.move(packed, a, m, k)
	return packed
}

// packedB returns the thread's own place for k rows of n columns of B: panels as wide as the tile,
// or one that is narrower. Dot gets contiguous columns, and a shallow product plain rows.
func (r *runner) packedB(k, n int) Grid {
	packed, cols := r.scratch(r.areas.PackedB), r.kernel.Cols
	switch {
	case r.areas.FlatB:
		return packed
	case r.kernel.Form == micro.Dot:
		cols = 1
	case n < cols && !r.stored:
		cols = (n + r.kernel.Unit - 1) &^ (r.kernel.Unit - 1) // or its rows would use only some of the cache sets
	}
	return Grid{packed.Data, cols * r.size, k * r.size}
}

// packB copies k rows of n columns of B, and returns the copy.
func (r *runner) packB(packed, b Grid, k, n int) Grid {
	cols, j := r.kernel.Cols, 0
	panel := func(j int) Grid { return Grid{packed.at(0, j), packed.Row, r.size} }
	switch {
	case r.kernel.Form == micro.Dot || r.areas.FlatB:
		r.move(packed, b, k, n)
		return packed
	case r.stored:
		for ; j < n; j += micro.PanelCols {
			r.unpack(panel(j-j%cols).from(0, j%cols), b.from(0, j), k)
		}
	case b.Col == r.size && n >= cols:
		j = n - n%cols
		r.dealRows(packed, b, k, n/cols)
	}
	for ; j < n; j += cols {
		r.move(panel(j), b.from(0, j), k, min(cols, n-j))
	}
	return packed
}

// dealRows fills whole panels. Going along the rows of B, and not down each panel, reads memory in order.
func (r *runner) dealRows(packed, b Grid, k, panels int) {
	cols := r.kernel.Cols
	most, mover := callValues/cols, r.tools.Mover(packed.Row)
	args := micro.Args{
		ARow: b.Row, ANext: packed.Row, CRow: packed.Row, CNext: cols * packed.Col, K: packed.Row,
		Ahead: packRows * b.Row,
	}
	for i := 0; i < k; i += packRows {
		for first := 0; first < panels; first += most {
			args.A, args.C = b.at(i, first*cols), packed.at(i, first*cols)
			args.Rows, args.Tiles = min(packRows, k-i), min(most, panels-first)
			mover.Copy.Call(&args)
		}
	}
}
