package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/view"
)

// A Matrix is the addresses of an operand of any type: (i, j) lies i·Row + j·Col bytes from Data.
//
// For packed operands this holds where it is asked, at the first column of each tile, and the index
// along K counts steps (see [micro.Layout]).
type Matrix struct {
	Data     unsafe.Pointer
	Row, Col int
}

func (m Matrix) offset(i, j int) int { return i*m.Row + j*m.Col }

func (m Matrix) at(i, j int) unsafe.Pointer { return unsafe.Add(m.Data, m.offset(i, j)) }

func (m Matrix) from(i, j int) Matrix { return Matrix{m.at(i, j), m.Row, m.Col} }

func (m Matrix) transposed() Matrix { return Matrix{m.Data, m.Col, m.Row} }

// MatrixOf returns the addresses of a view, or the zero matrix if that is empty.
func MatrixOf[T any](m view.Matrix[T]) Matrix {
	if m.Empty() {
		return Matrix{}
	}
	row, col := m.Steps()
	size := int(unsafe.Sizeof(*m.Data))
	return Matrix{unsafe.Pointer(m.Data), row * size, col * size}
}

// A product is C = Alpha·A·B + Beta·C. No dimension is zero, and the rows of C are contiguous
// until it is swapped.
type product struct {
	M, N, K int
	// I and J are the first row and column, counted in the whole call.
	I, J        int
	A, B, C     Matrix
	Alpha, Beta micro.Scalar

	// The rest is for stored weights.
	Fused
	// Aside, unless zero, has the sums kept apart from C. Within a piece, C is those and Out the result.
	Aside piece
	Out   Matrix
	// Rounded says that A is already quantised blocks.
	Rounded bool
	// LeastExponent is that of the weights, for [micro.Family.PackPairs].
	LeastExponent int
}

// result returns where the finished sums go.
func (p *product) result() Matrix {
	if p.Out.Data != nil {
		return p.Out
	}
	return p.C
}

// swap turns p into Cᵀ = Bᵀ·Aᵀ.
func (p *product) swap() {
	p.M, p.N = p.N, p.M
	p.A, p.B = p.B.transposed(), p.A.transposed()
	p.C = p.C.transposed()
}

// place gives the operands their addresses.
func (p *product) place(a, b, c unsafe.Pointer) {
	p.A.Data = a
	p.B.Data = b
	p.C.Data = c
}

// part returns the product for m rows and n columns of C, from (i, j).
func (p *product) part(i, j, m, n int) product {
	part := *p
	part.M, part.N = m, n
	part.I += i
	part.J += j
	part.A = p.A.from(i, 0)
	part.B = p.B.from(0, j)
	part.C = p.C.from(i, j)
	part.shift(i, j)
	return part
}

// takeDepth makes p the terms of a whole product from depth pc, of which it takes at most so many.
func (p *product) takeDepth(whole *product, pc, most int) {
	p.A = whole.A.from(0, pc)
	p.B = whole.B.from(pc, 0)
	p.K = min(most, whole.K-pc)
}
