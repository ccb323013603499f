package schedule

import "github.com/autotune/autotune/internal/micro"

// A Tiling says how a kernel's tiles cover a block of C.
//
//	┌──────┬──────┬──┐
//	│      │      │  │   Whole tiles are Kernel.Rows tall. The columns that are left over at the right
//	├──────┼──────┤  │   get the tallest tile of their width, so that it still has enough independent
//	│      │      ├──┤   sums to keep the FMA units busy.
//	├──────┼──────┤  │
//	└──────┴──────┴──┘
type Tiling struct {
	Kernel *micro.Kernel
	// EdgeRows is the most rows of a tile at the right edge.
	EdgeRows int
	// CallTiles is the most tiles in one call of assembly, which keeps the call under about 100 µs.
	CallTiles int
	// Down has the tiles walked down each column, and not along each row.
	Down bool
	// SpansRows says that one call of assembly can take several rows of tiles.
	SpansRows bool
}

// NewTiling returns the plain tiling of blocks of a depth.
func NewTiling(k *micro.Kernel, depth int) Tiling {
	const fullChainTiles = 16
	chain := k.Chain()
	startAndEnd := chain / 16 // of a tile, which take as long as so many steps
	tiles := fullChainTiles * chain / min(chain, depth+startAndEnd)
	if k.Form == micro.Dot {
		tiles /= 4 // its tiles wait for memory
	}
	return Tiling{Kernel: k, EdgeRows: k.Rows, CallTiles: tiles, SpansRows: k.Form == micro.Outer && k.ISA != micro.Portable}
}

// WalksDown reports whether a block of so many columns is walked down each column of tiles.
func (t *Tiling) WalksDown(cols int) bool { return t.Down || cols < 2*t.Kernel.Cols }

// Tallest returns the most rows of a tile of so many columns.
func (t *Tiling) Tallest(cols int) int {
	if cols == t.Kernel.Cols {
		return t.Kernel.Rows
	}
	return min(t.Kernel.Strip(cols).Tallest, t.EdgeRows)
}

// RowsInCall returns how many rows of so many tiles one call of assembly takes, when it walks along them.
func (t *Tiling) RowsInCall(tilesAcross int) int {
	if !t.SpansRows {
		return 1
	}
	return max(int(uint32(t.CallTiles)/uint32(tilesAcross)), 1)
}

// NextTiles returns the height of the next tile when so many rows are left, and how many have that height.
func NextTiles(left, tallest int) (rows, count int) {
	rows = nextHeight(left, tallest)
	if left < 2*rows {
		return rows, 1
	}
	count = int(uint32(left) / uint32(rows))
	if nextHeight(left-(count-1)*rows, tallest) != rows {
		count--
	}
	return rows, count
}

// nextHeight returns the height of the next tile when so many rows are left. A last tile of a row
// or two would wait on FMA latency, so it takes some rows from the one before.
func nextHeight(left, tallest int) int {
	switch {
	case left <= tallest:
		return left
	case left <= tallest+tallest/2:
		return (left + 1) / 2
	}
	return tallest
}
