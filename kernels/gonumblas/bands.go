package gonumblas

import (
	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// A band is a few rows of a triangle as it is stored: a small triangle at row and column first, and
// beside it a block of width columns that starts at column from.
type band struct{ first, rows, from, width int }

const bandRows = micro.TriangleRows

func bandCount(n int) int { return (n + bandRows - 1) / bandRows }

// bandOf counts from the triangle's tip, so that the blocks are whole vectors wide.
func bandOf(upper bool, n, k int) band {
	width := k * bandRows
	rows := min(bandRows, n-width)
	if upper {
		return band{n - width - rows, rows, n - width, width}
	}
	return band{width, rows, 0, width}
}

// trsv computes x = op(A)⁻¹·x, or else op(A)·x.
func trsv[T kernels.Float](inverse bool, ul blas.Uplo, tA blas.Transpose, d blas.Diag, n int, a []T, lda int, x []T, incX int) {
	upper, transposed, unit := isUpper(ul), isTransposed(tA), isUnit(d)
	va := operand(n, n, transposed, a, lda, badLdA)
	require(incX != 0, zeroIncX)
	requireData(va, a, shortA)
	triangle[T]{va, kind{upper != transposed, unit, inverse}}.applyToVector(1, vectorOf(n, x, incX, shortX))
}

// applyToVector computes x = alpha·a·x, in one pass over a.
func (a triangle[T]) applyToVector(alpha T, x vector[T]) {
	r, n := hostRoutines[T](), x.n
	if n <= bandRows {
		r.applyLeaf(a, alpha, x, 1)
		return
	}
	var work []T
	if x.inc != 1 {
		var loan *scratch.Buffer
		work, loan = borrow[T](n, n, n, 1)
		defer loan.Return()
	}
	z := x.gather(work)
	z.scale(alpha)

	transposed := a.Transposed()
	stored, leaf := a.TransposedIf(transposed), a
	// Solving needs the elements that are finished, and multiplying those that are not yet touched.
	fromTip := a.inverse != transposed
	for i, count := 0, bandCount(n); i < count; i++ {
		k := count - 1 - i
		if fromTip {
			k = i
		}
		b := bandOf(a.upper != transposed, n, k)
		own := z.part(b.first, b.rows)
		leaf.Matrix = a.Block(b.first, b.first, b.rows, b.rows)
		if !fromTip {
			r.applyLeaf(leaf, 1, own, 1)
		}
		if b.width > 0 {
			block, others := stored.Block(b.first, b.from, b.rows, b.width), z.part(b.from, b.width)
			if transposed {
				r.sumRows(sign[T](a.inverse), block, own, 1, others)
			} else {
				r.dotRows(sign[T](a.inverse), block, others, 1, own)
			}
		}
		if fromTip {
			r.applyLeaf(leaf, 1, own, 1)
		}
	}
	x.scatter(z)
}

func symv[T kernels.Float](ul blas.Uplo, n int, alpha T, a []T, lda int, x []T, incX int, beta T, y []T, incY int) {
	upper := isUpper(ul)
	va := operand(n, n, false, a, lda, badLdA)
	require(incX != 0, zeroIncX)
	require(incY != 0, zeroIncY)
	requireData(va, a, shortA)
	vx, vy := vectorOf(n, x, incX, shortX), vectorOf(n, y, incY, shortY)

	work, loan := borrow[T](2*n, n, n, 1)
	defer loan.Return()
	sum := vy.gather(work)
	sum.scale(beta)
	if alpha != 0 {
		addSymmetric(upper, alpha, va, vx.gather(work[n:]), sum)
	}
	vy.scatter(sum)
}

// addSymmetric adds alpha·a·x to y, in one pass over a triangle of a.
func addSymmetric[T kernels.Float](upper bool, alpha T, a view.Matrix[T], x, y vector[T]) {
	r := hostRoutines[T]()
	for k := range bandCount(x.n) {
		b := bandOf(upper, x.n, k)
		if b.width > 0 {
			r.mirror(alpha, a.Block(b.first, b.from, b.rows, b.width), b.first, b.from, x, y)
		}
		addSquare(upper, alpha, a.Block(b.first, b.first, b.rows, b.rows), x.part(b.first, b.rows).elements(), y.part(b.first, b.rows).elements())
	}
}

//nolint:unconvert // The conversions keep arm64 from fusing, and so rounding differently.
func addSquare[T kernels.Float](upper bool, alpha T, a view.Matrix[T], x, y []T) {
	for i, xi := range x {
		line, from, to := a.Line(i), 0, i
		if upper {
			from, to = i+1, len(x)
		}
		sum, scaled := T(line[i]*xi), T(alpha*xi)
		xs, ys := x[from:to], y[from:to]
		for j, v := range line[from:to] {
			sum += T(v * xs[j])
			ys[j] += T(v * scaled)
		}
		y[i] += T(alpha * sum)
	}
}

func syr2[T kernels.Float](ul blas.Uplo, n int, alpha T, x []T, incX int, y []T, incY int, a []T, lda int) {
	upper := isUpper(ul)
	va := operand(n, n, false, a, lda, badLdA)
	require(incX != 0, zeroIncX)
	require(incY != 0, zeroIncY)
	vx, vy := vectorOf(n, x, incX, shortX), vectorOf(n, y, incY, shortY)
	requireData(va, a, shortA)
	if alpha == 0 {
		return
	}

	work, loan := borrow[T](2*n, n, n, 1)
	defer loan.Return()
	vx, vy = vx.gather(work), vy.gather(work[n:])
	r := hostRoutines[T]()
	for k := range bandCount(n) {
		b := bandOf(upper, n, k)
		xb, yb := vx.part(b.first, b.rows), vy.part(b.first, b.rows)
		if b.width > 0 {
			block := va.Block(b.first, b.from, b.rows, b.width)
			r.rankOne(alpha, xb, vy.part(b.from, b.width), block)
			r.rankOne(alpha, yb, vx.part(b.from, b.width), block)
		}
		addRankTwo(upper, alpha, xb.elements(), yb.elements(), va.Block(b.first, b.first, b.rows, b.rows))
	}
}

//nolint:unconvert // The conversions keep arm64 from fusing, and so rounding differently.
func addRankTwo[T kernels.Float](upper bool, alpha T, x, y []T, a view.Matrix[T]) {
	for i := range x {
		from, to := triangleRow(upper, i, len(x))
		xi, yi := T(alpha*x[i]), T(alpha*y[i])
		line, xs, ys := a.Line(i)[from:to], x[from:to], y[from:to]
		for j := range line {
			line[j] += T(xi*ys[j]) + T(yi*xs[j])
		}
	}
}
