package loops

import (
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// A mover copies elements of a size.
type mover struct {
	tools *micro.Tools
	size  int
}

// Move copies m×n elements of a size. Each matrix is contiguous along its rows or along its columns.
func Move(tools *micro.Tools, size int, dst, src Grid, m, n int) {
	mover{tools, size}.move(dst, src, m, n)
}

func (r *runner) move(dst, src Grid, m, n int) { mover{r.tools, r.size}.move(dst, src, m, n) }

func (v mover) move(dst, src Grid, m, n int) {
	if src.Col != v.size || n == 1 && src.Row == v.size {
		dst, src, m, n = dst.transposed(), src.transposed(), n, m
	}
	// A call moves a few rows, so that its length does not depend on the size of the block:
	// 32, doubled for each halving of their length below 256.
	callRows := 32 << max(bits.LeadingZeros32(uint32(min(n, callValues)))-24, 0)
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

func (v mover) copyRows(dst, src Grid, m, n int) {
	v.tools.Mover(n * v.size).Copy.Call(&micro.Args{A: src.Data, ARow: src.Row, C: dst.Data, CRow: dst.Row, Rows: m, K: n * v.size, Tiles: 1})
}

// transpose copies from contiguous rows to contiguous columns, or a single column with any strides.
func (v mover) transpose(dst, src Grid, m, n int) {
	element, shift := profiles.F32, 2
	if v.size == 8 {
		element, shift = profiles.F64, 3
	}
	narrow := n<<shift < 16
	if narrow && n > 1 && src.Row == n<<shift && m > 8 {
		// Reading past a row's end is harmless where the next one follows it at once.
		m--
		for j := range n {
			*(*uint32)(dst.at(m, j)) = *(*uint32)(src.at(m, j))
		}
	} else if narrow {
		v.oneByOne(dst, src, m, n)
		return
	}
	vectors := v.tools.Mover(m << shift)
	if m > 1 && m<<shift < 16 && dst.Col == m<<shift && n > 8 && v.tools.Movers[0].VectorBytes > 0 {
		// Writing past a column's end is harmless where the next one, which is written later, follows it at once.
		whole := (n - 1) &^ 3
		v.tools.Interleave.Call(&micro.Args{A: src.Data, ARow: src.Row, B: src.at(m-1, 0), C: dst.Data, CRow: dst.Col, K: whole})
		dst, src, n = dst.from(0, whole), src.from(0, whole), n-whole
	}
	lanes, routine := vectors.VectorBytes>>shift, vectors.Transpose[element]
	if lanes == 0 {
		v.oneByOne(dst, src, m, n)
		return
	}
	if narrow {
		routine = vectors.TransposeNarrow
	}
	args := micro.Args{
		A: src.Data, ARow: src.Row, ANext: lanes * src.Row, C: dst.Data, CRow: dst.Col, CNext: lanes * dst.Row,
		K: n, Tiles: m >> bits.TrailingZeros(uint(lanes)),
	}
	if routine.Call(&args); m&(lanes-1) != 0 { // a last block moves back over what is already done
		args.A, args.C, args.Tiles = src.at(m-lanes, 0), dst.at(m-lanes, 0), 1
		routine.Call(&args)
	}
}

// oneByOne copies with any strides, with its inner loop along the longer side. The offset of its
// end may wrap around in 32 bits.
func (v mover) oneByOne(dst, src Grid, m, n int) {
	if m > n {
		dst, src, m, n = dst.transposed(), src.transposed(), n, m
	}
	for i := range m {
		to, from := dst.at(i, 0), src.at(i, 0)
		if v.size == 8 {
			for j, k, end := 0, 0, n*dst.Col; j != end; j, k = j+dst.Col, k+src.Col {
				*(*uint64)(unsafe.Add(to, j)) = *(*uint64)(unsafe.Add(from, k))
			}
			continue
		}
		for j, k, end := 0, 0, n*dst.Col; j != end; j, k = j+dst.Col, k+src.Col {
			*(*uint32)(unsafe.Add(to, j)) = *(*uint32)(unsafe.Add(from, k))
		}
	}
}
