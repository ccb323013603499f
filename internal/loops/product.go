// Package loops is the one set of loops around the micro-kernels. It serves every type, weight
// format and instruction set:
//
//	for each task: a rectangle of C, a range of K, or products   threads.go, batch.go
//	  for NC columns                                             blocks.go
//	    for KC of depth: pack B                                  pack.go, copies.go
//	      for MC rows: pack A
//	        for each run of tiles, for each chain                tiles.go, shallow.go
//
// Packing is optional wherever the micro-kernel can read the operand in place. Each thread packs for
// itself, unless the plan has them share. Small products skip the loops (small.go).
//
// The package trusts its caller to have checked the operands and the plan.
package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/view"
)

// A Grid is the addresses of an operand of any type: (i, j) lies i·Row + j·Col bytes from Data.
//
// For packed operands this holds where it is asked, at the first column of each tile, and the index
// along K counts steps (see [micro.Layout]).
type Grid struct {
	Data     unsafe.Pointer
	Row, Col int
}

func (m Grid) offset(i, j int) int { return i*m.Row + j*m.Col }

func (m Grid) at(i, j int) unsafe.Pointer { return unsafe.Add(m.Data, m.offset(i, j)) }

func (m Grid) from(i, j int) Grid { return Grid{m.at(i, j), m.Row, m.Col} }

func (m Grid) transposed() Grid { return Grid{m.Data, m.Col, m.Row} }

// A product is C = Alpha·A·B + Beta·C. No dimension is zero, and the rows of C are contiguous
// until it is swapped.
type product struct {
	M, N, K int
	// I and J are the first row and column, counted in the whole call.
	I, J        int
	A, B, C     Grid
	Alpha, Beta micro.Scalar

	// The rest is for stored weights.
	Fused
	// Aside, unless zero, has the sums kept apart from C. Within a piece, C is those and Out the result.
	Aside piece
	Out   Grid
	// Rounded says that A is already quantised blocks.
	Rounded bool
	// LeastExponent is that of the weights, for [micro.Family.PackPairs].
	LeastExponent int
}

// swap turns p into Cᵀ = Bᵀ·Aᵀ.
func (p *product) swap() {
	p.M, p.N = p.N, p.M
	p.A, p.B, p.C = p.B.transposed(), p.A.transposed(), p.C.transposed()
}

// part returns the product for m rows and n columns of C, from (i, j).
func (p *product) part(i, j, m, n int) product {
	part := *p
	part.M, part.N, part.I, part.J = m, n, p.I+i, p.J+j
	part.A, part.B, part.C = p.A.from(i, 0), p.B.from(0, j), p.C.from(i, j)
	part.shift(i, j)
	return part
}

// GridOf returns the grid of a view, or the zero one if that is empty.
func GridOf[T any](m view.Matrix[T]) Grid {
	if m.Empty() {
		return Grid{}
	}
	row, col := m.Steps()
	size := int(unsafe.Sizeof(*m.Data))
	return Grid{unsafe.Pointer(m.Data), row * size, col * size}
}
