package gonumblas

import (
	"unsafe"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/kernels"
)

// The functions here call the routines of [micro.VectorRoutines]. They go along a matrix's lines,
// whether or not its view is transposed, and a vector that runs along the lines must be contiguous.
// Each sets its Args field by field, as a composite literal would be built aside and copied.

var hostISA = plans.BestISA(new(plans.Host()))

func hasVectors() bool { return hostISA != micro.Portable }

// routines are those of one instruction set for elements of type T.
type routines[T kernels.Float] struct{ isa *micro.ISA }

func hostRoutines[T kernels.Float]() routines[T] { return routines[T]{hostISA} }

func (r routines[T]) table() *micro.VectorRoutines { return &r.isa.Vector[sizeOf[T]()/8] }

// split returns the bytes of the whole vectors in n elements, and the number of elements left.
func (r routines[T]) split(n int) (bytes, rest int) {
	bytes = n * sizeOf[T]() & -r.isa.VectorBytes
	return bytes, n - bytes/sizeOf[T]()
}

// dotRows sets y = alpha·a·x + beta·y.
func (r routines[T]) dotRows(alpha T, a view.Matrix[T], x vector[T], beta T, y vector[T]) {
	var args micro.Args
	args.A = unsafe.Pointer(a.Data)
	args.ARow = a.Pitch() * sizeOf[T]()
	args.Rows = a.Height
	args.K = a.Width
	_, args.Cols = r.split(a.Width)
	args.B, args.C, args.CRow = unsafe.Pointer(x.first), unsafe.Pointer(y.first), y.step()
	args.Alpha, args.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
	r.table().DotRows.Call(&args)
}

// sumRows sets y = alpha·aᵀ·x + beta·y.
func (r routines[T]) sumRows(alpha T, a view.Matrix[T], x vector[T], beta T, y vector[T]) {
	var args micro.Args
	args.A, args.ARow, args.Rows = unsafe.Pointer(a.Data), a.Pitch()*sizeOf[T](), a.Height
	args.K, args.Cols = r.split(a.Width)
	args.B, args.BRow, args.C = unsafe.Pointer(x.first), x.step(), unsafe.Pointer(y.first)
	args.Alpha, args.Beta = micro.ScalarOf(alpha), micro.ScalarOf(beta)
	r.table().SumRows.Call(&args)
}

// mirror adds alpha·s·x to y, where s has a at row i and column j, aᵀ at row j and column i, and
// nothing else.
func (r routines[T]) mirror(alpha T, a view.Matrix[T], i, j int, x, y vector[T]) {
	var args micro.Args
	args.A = unsafe.Pointer(a.Data)
	args.ARow = a.Pitch() * sizeOf[T]()
	args.Rows = a.Height
	args.K = a.Width
	_, args.Cols = r.split(a.Width)
	args.B, args.C, args.CRow = unsafe.Pointer(x.at(j)), unsafe.Pointer(y.at(i)), sizeOf[T]()
	args.Spill, args.Carry = unsafe.Pointer(x.at(i)), unsafe.Pointer(y.at(j))
	args.Alpha, args.Beta = micro.ScalarOf(alpha), micro.ScalarOf[T](1)
	r.table().Mirror.Call(&args)
}

// rankOne adds alpha·x·yᵀ to a.
func (r routines[T]) rankOne(alpha T, x, y vector[T], a view.Matrix[T]) {
	rowBytes := a.Width * sizeOf[T]()
	if rowBytes < micro.LeastVectorBytes {
		rankOneByElements(alpha, x, y, a)
		return
	}
	halvings := 0
	for r.isa.VectorBytes>>halvings > rowBytes {
		halvings++
	}
	var args micro.Args
	args.A, args.ARow = unsafe.Pointer(x.first), x.step()
	args.B = unsafe.Pointer(y.first)
	args.C, args.CRow = unsafe.Pointer(a.Data), a.Pitch()*sizeOf[T]()
	args.Rows = a.Height
	args.K = rowBytes & -(r.isa.VectorBytes >> halvings)
	args.Cols = a.Width - args.K/sizeOf[T]()
	args.Alpha = micro.ScalarOf(alpha)
	r.table().RankOne[halvings].Call(&args)
}

// applyLeaf multiplies by alpha and by the triangle a, of at most [micro.TriangleRows] rows. The
// operand has cols contiguous columns, and b is the first.
func (r routines[T]) applyLeaf(a triangle[T], alpha T, b vector[T], cols int) {
	var args micro.Args
	row, col := a.Steps()
	args.A, args.ARow, args.ACol = unsafe.Pointer(a.Data), row*sizeOf[T](), col*sizeOf[T]()
	args.C, args.CRow, args.Rows = unsafe.Pointer(b.first), b.step(), b.n
	if last := b.n - 1; a.upper { // Read backwards, it is a lower one.
		args.A, args.C = unsafe.Add(args.A, last*(args.ARow+args.ACol)), unsafe.Pointer(b.at(last))
		args.ARow, args.ACol, args.CRow = -args.ARow, -args.ACol, -args.CRow
	}
	args.K, args.Cols = r.split(cols)
	args.Alpha = micro.ScalarOf(alpha)
	if !a.unit {
		args.Beta = 1
	}
	if a.inverse {
		r.table().Solve.Call(&args)
	} else {
		r.table().Multiply.Call(&args)
	}
}

// move copies src to a view of its size, either of which may be transposed.
func (r routines[T]) move(dst, src view.Matrix[T]) {
	rows, cols := src.Dims()
	loops.Move(&r.isa.Tools, sizeOf[T](), loops.MatrixOf(dst), loops.MatrixOf(src), rows, cols)
}
