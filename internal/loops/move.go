package loops

import (
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// A mover copies elements of a size. All packing and staging of floats, small products' too, ends here.
type mover struct {
	tools *micro.Tools
	size  int
}

// Move copies m×n elements of a size. Each matrix is contiguous along its rows or along its columns.
func Move(tools *micro.Tools, size int, dst, src Matrix, m, n int) {
	mover{tools, size}.move(dst, src, m, n)
}

func (r *runner) move(dst, src Matrix, m, n int) {
	r.tally.add(copyEvent, m*n)
	mover{r.tools, r.size}.move(dst, src, m, n)
}

func (v mover) move(dst, src Matrix, m, n int) {
	if src.Col != v.size || n == 1 && src.Row == v.size { // go along the source's columns
		dst, src = dst.transposed(), src.transposed()
		m, n = n, m
	}
	// A call moves a few rows, so that its length does not depend on the size of the block:
	// 32, doubled for each halving of their length below 256.
	halvings := max(8-bits.Len32(uint32(min(n, callValues))), 0)
	callRows := 32 << halvings
	for j := 0; j < n; j += callValues {
		for i := 0; i < m; i += callRows {
			rows, cols := min(callRows, m-i), min(callValues, n-j)
			if dst.Col == v.size && n > 1 {
				v.copyRows(dst.from(i, j), src.from(i, j), rows, cols)
			} else {
				v.transpose(dst.from(i, j), src.from(i, j), rows, cols)
			}
		}
	}
}

func (v mover) copyRows(dst, src Matrix, m, n int) {
	args := micro.Args{A: src.Data, ARow: src.Row, C: dst.Data, CRow: dst.Row, Rows: m, K: n * v.size, Tiles: 1}
	v.tools.Mover(args.K).Copy.Call(&args)
}

// transpose copies from contiguous rows to contiguous columns, or a single column with any strides.
func (v mover) transpose(dst, src Matrix, m, n int) {
	element, shift := profiles.F32, 2
	if v.size == 8 {
		element, shift = profiles.F64, 3
	}
	shortRows := n<<shift < micro.LeastTransposeBytes
	if shortRows {
		// Reading past a row's end is harmless where the next one follows it at once. So only the last goes one by one.
		canOverread := n > 1 && src.Row == n<<shift && m > micro.LeastOverreadRows
		if !canOverread {
			v.oneByOne(dst, src, m, n)
			return
		}
		m--
		for j := range n {
			*(*uint32)(dst.at(m, j)) = *(*uint32)(src.at(m, j))
		}
	}

	// Writing past a column's end is harmless where the next one, which is written later, follows it at once.
	shortColumns := m > 1 && m<<shift < micro.LeastTransposeBytes
	canOverwrite := dst.Col == m<<shift && n > micro.LeastOverreadRows
	if shortColumns && canOverwrite && v.tools.Interleave != 0 {
		whole := (n - 1) &^ 3
		v.tools.Interleave.Call(&micro.Args{A: src.Data, ARow: src.Row, B: src.at(m-1, 0), C: dst.Data, CRow: dst.Col, K: whole})
		dst, src = dst.from(0, whole), src.from(0, whole)
		n -= whole
	}

	vectors := v.tools.Mover(m << shift)
	lanes, routine := vectors.VectorBytes>>shift, vectors.Transpose[element]
	if lanes == 0 {
		v.oneByOne(dst, src, m, n)
		return
	}
	if shortRows {
		routine = vectors.TransposeNarrow
	}
	args := micro.Args{
		A: src.Data, ARow: src.Row, ANext: lanes * src.Row,
		C: dst.Data, CRow: dst.Col, CNext: lanes * dst.Row,
		K: n, Tiles: m >> bits.TrailingZeros(uint(lanes)),
	}
	routine.Call(&args)
	if m&(lanes-1) != 0 { // a last block moves back over what is already done
		args.A = src.at(m-lanes, 0)
		args.C = dst.at(m-lanes, 0)
		args.Tiles = 1
		routine.Call(&args)
	}
}

// oneByOne copies with any strides, with its inner loop along the longer side.
func (v mover) oneByOne(dst, src Matrix, m, n int) {
	if m > n {
		dst, src = dst.transposed(), src.transposed()
		m, n = n, m
	}
	for i := range m {
		if v.size == 8 {
			copyStrided[uint64](dst.at(i, 0), src.at(i, 0), dst.Col, src.Col, n)
		} else {
			copyStrided[uint32](dst.at(i, 0), src.at(i, 0), dst.Col, src.Col, n)
		}
	}
}

func copyStrided[T uint32 | uint64](dst, src unsafe.Pointer, dstStep, srcStep, n int) {
	end := n * dstStep // which may wrap around in 32 bits
	for to, from := 0, 0; to != end; to, from = to+dstStep, from+srcStep {
		*(*T)(unsafe.Add(dst, to)) = *(*T)(unsafe.Add(src, from))
	}
}
