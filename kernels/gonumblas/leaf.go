package gonumblas

import (
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/internal/view"
)

// triangleLeaf is the size of the triangles that are left to scalar code. A whole square, padded
// with zeros, cannot go to Gemm instead: 0·Inf would spoil rows that do not depend on the Inf.
const triangleLeaf = 8

// A quad is one row of four columns, which are worked on together to hide each other's latency.
type quad[T kernels.Float] struct{ v0, v1, v2, v3 T }

func (q quad[T]) times(s T) quad[T] {
	return quad[T]{T(s * q.v0), T(s * q.v1), T(s * q.v2), T(s * q.v3)} //nolint:unconvert // Keeps arm64 from fusing, and so rounding differently.
}

func (q quad[T]) plus(r quad[T]) quad[T] {
	return quad[T]{q.v0 + r.v0, q.v1 + r.v1, q.v2 + r.v2, q.v3 + r.v3}
}

func (q quad[T]) minus(r quad[T]) quad[T] {
	return quad[T]{q.v0 - r.v0, q.v1 - r.v1, q.v2 - r.v2, q.v3 - r.v3}
}

// applyLeaf computes b = alpha·a·b, or alpha·a⁻¹·b if invert is set.
func (a triangle[T]) applyLeaf(invert bool, alpha T, b view.Matrix[T]) {
	n, cols := b.Dims()
	aRow, aCol := a.Steps()
	bRow, bCol := b.Steps()
	var aStart, bStart int
	if a.upper { // Read backwards, it is a lower one.
		aStart, bStart = (n-1)*(aRow+aCol), (n-1)*bRow
		aRow, aCol, bRow = -aRow, -aCol, -bRow
	}
	var l [triangleLeaf][triangleLeaf]T
	for i := range n {
		for j := range i {
			l[i][j] = a.Elements()[aStart+i*aRow+j*aCol]
		}
		if l[i][i] = 1; !a.unit {
			l[i][i] = a.Elements()[aStart+i*(aRow+aCol)]
		}
	}
	for j := 0; j < cols; j += 4 {
		// Past the edge the last column repeats, and the same result is stored again.
		last := cols - 1 - j
		s := strip[T]{b.Elements(), bStart + j*bCol, bRow, min(1, last) * bCol, min(2, last) * bCol, min(3, last) * bCol}
		if invert {
			s.solve(l[:n], a.unit, alpha)
		} else {
			s.multiply(l[:n], alpha)
		}
	}
}

// A strip is four columns of a matrix.
type strip[T kernels.Float] struct {
	data             []T
	start, step      int // of its rows
	col1, col2, col3 int // from the start of a row
}

func (s *strip[T]) load(i int) quad[T] {
	at := s.start + i*s.step
	return quad[T]{s.data[at], s.data[at+s.col1], s.data[at+s.col2], s.data[at+s.col3]}
}

func (s *strip[T]) store(i int, q quad[T]) {
	at := s.start + i*s.step
	s.data[at], s.data[at+s.col1], s.data[at+s.col2], s.data[at+s.col3] = q.v0, q.v1, q.v2, q.v3
}

func (s *strip[T]) solve(l [][triangleLeaf]T, unit bool, alpha T) {
	var solved [triangleLeaf]quad[T]
	for i := range l {
		x := s.load(i).times(alpha)
		for j, earlier := range solved[:i] {
			x = x.minus(earlier.times(l[i][j]))
		}
		if d := l[i][i]; !unit {
			x = quad[T]{x.v0 / d, x.v1 / d, x.v2 / d, x.v3 / d}
		}
		s.store(i, x)
		solved[i] = x
	}
}

func (s *strip[T]) multiply(l [][triangleLeaf]T, alpha T) {
	var rows [triangleLeaf]quad[T]
	for i := range l {
		rows[i] = s.load(i)
		x := rows[i].times(l[i][i])
		for j, earlier := range rows[:i] {
			x = x.plus(earlier.times(l[i][j]))
		}
		s.store(i, x.times(alpha))
	}
}
