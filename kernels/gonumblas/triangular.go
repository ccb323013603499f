package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// A triangle is a square view of which only one half is read.
type triangle[T kernels.Float] struct {
	view.Matrix[T]
	kind
}

type kind struct {
	upper   bool
	unit    bool // the diagonal is taken to be ones
	inverse bool // it stands for its inverse, which is applied by substitution
}

// trsm computes B = alpha·op(A)⁻¹·B, or else alpha·op(A)·B. A triangle on the right is brought to the
// left by transposing both operands.
func trsm[T kernels.Float](e *kernels.Engine, inverse bool, s blas.Side, ul blas.Uplo, tA blas.Transpose, d blas.Diag, m, n int, alpha T, a []T, lda int, b []T, ldb int) {
	right := isRight(s)
	upper := isUpper(ul)
	transposed := isTransposed(tA)
	unit := isUnit(d)
	require(m >= 0, mLT0)
	require(n >= 0, nLT0)
	k, cols := m, n
	if right {
		k, cols, transposed = n, m, !transposed
	}
	va := operand(k, k, transposed, a, lda, badLdA)
	vb := operand(m, n, false, b, ldb, badLdB).TransposedIf(right)
	if m == 0 || n == 0 {
		return
	}
	requireData(va, a, shortA)
	requireData(vb, b, shortB)

	switch t := (triangle[T]{va, kind{upper != transposed, unit, inverse}}); {
	case alpha == 0:
		view.Scale(vb, 0)
	case cols == 1 && hasVectors():
		t.applyToVector(alpha, firstColumn(vb))
	default:
		t.apply(e, alpha, vb)
	}
}

func firstColumn[T kernels.Float](m view.Matrix[T]) vector[T] {
	rows, _ := m.Dims()
	step, _ := m.Steps()
	return vector[T]{m.Data, rows, step}
}

// A transposed operand goes through scratch in panels of at most so many rows and elements.
const (
	panelRows     = 64
	panelElements = 4096
)

// apply computes b = alpha·a·b.
func (a triangle[T]) apply(e *kernels.Engine, alpha T, b view.Matrix[T]) {
	switch {
	case a.Height <= micro.TriangleRows && (!hasVectors() || b.Transposed() && b.Height*b.Width < smallPanel):
		a.applyByElements(alpha, b)
	case a.Height <= panelRows && b.Transposed():
		a.applyToPanels(e, alpha, b)
	case a.Height <= micro.TriangleRows:
		for j := 0; j < b.Width; j += longestRow {
			hostRoutines[T]().applyLeaf(a, alpha, firstColumn(b.Block(0, j, b.Height, 1)), min(longestRow, b.Width-j))
		}
	case a.inverse:
		a1, a2, a21, b1, b2 := a.split(b)
		a1.apply(e, alpha, b1)
		multiplyAdd(e, -1, a21, b1, alpha, b2)
		a2.apply(e, 1, b2)
	default:
		a1, a2, a21, b1, b2 := a.split(b)
		a2.apply(e, alpha, b2)
		multiplyAdd(e, alpha, a21, b1, 1, b2)
		a1.apply(e, alpha, b1)
	}
}

// applyByElements is apply in plain loops.
//
//nolint:unconvert // The conversions keep arm64 from fusing, and so rounding differently.
func (a triangle[T]) applyByElements(alpha T, b view.Matrix[T]) {
	n, cols := b.Dims()
	aRow, aCol := a.Steps()
	bRow, bCol := b.Steps()
	factors, x := a.Elements(), b.Elements()
	for step := range n {
		i := step // Solving needs the rows that are finished, and multiplying those that are not yet touched.
		if a.upper == a.inverse {
			i = n - 1 - step
		}
		from, to, diagonal := 0, i, T(1)
		if a.upper {
			from, to = i+1, n
		}
		if !a.unit {
			diagonal = factors[i*(aRow+aCol)]
		}
		for j := range cols {
			var others T
			for k := from; k < to; k++ {
				others += T(factors[i*aRow+k*aCol] * x[k*bRow+j*bCol])
			}
			if own := &x[i*bRow+j*bCol]; a.inverse {
				*own = (T(alpha**own) - others) / diagonal
			} else {
				*own = alpha * (T(diagonal**own) + others)
			}
		}
	}
}

// applyToPanels is apply for a transposed b, whose rows the leaves need to be contiguous.
func (a triangle[T]) applyToPanels(e *kernels.Engine, alpha T, b view.Matrix[T]) {
	const line = 16 // elements that fill whole cache lines
	r := hostRoutines[T]()
	rows, cols := b.Dims()
	width := min(cols, panelElements/rows&-line)
	stride := (width+line-1)&-line | line // An odd multiple spreads the rows over the cache.
	work, loan := borrow[T](rows*stride, rows, cols, rows)
	defer loan.Return()
	for j := 0; j < cols; j += width {
		block := b.Block(0, j, rows, min(width, cols-j))
		panel := view.Of(work, view.Stored(rows, block.Height, stride, false))
		r.move(panel, block)
		a.apply(e, alpha, panel)
		r.move(block, panel)
	}
}

// split cuts a and b in two, such that a·b has the parts a1·b1 and a21·b1 + a2·b2.
// For an upper triangle, part 1 is the one at the bottom.
func (a triangle[T]) split(b view.Matrix[T]) (a1, a2 triangle[T], a21, b1, b2 view.Matrix[T]) {
	h := half(a.Height, micro.TriangleRows)
	topLeft, topRight, bottomLeft, bottomRight := a.Quarters(h)
	top, bottom := b.SplitRows(h)
	a1, a2 = a, a
	if a.upper {
		a1.Matrix, a2.Matrix = bottomRight, topLeft
		return a1, a2, topRight, bottom, top
	}
	a1.Matrix, a2.Matrix = topLeft, bottomRight
	return a1, a2, bottomLeft, top, bottom
}
