package loops

import (
	"math/bits"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// move copies m×n elements. Each matrix is contiguous along its rows or along its columns.
func (r *runner) move(dst, src Grid, m, n int) {
	if src.Col != r.size || n == 1 && src.Row == r.size {
		dst, src, m, n = dst.transposed(), src.transposed(), n, m
	}
	// A call moves a few rows, so that its length does not depend on the size of the block:
	// 32, doubled for each halving of their length below 256.
	callRows := 32 << max(bits.LeadingZeros32(uint32(min(n, callValues)))-24, 0)
	for j := 0; j < n; j += callValues {
		for i := 0; i < m; i += callRows {
			rows, cols := min(callRows, m-i), min(callValues, n-j)
			if dst.Col == r.size || n == 1 {
				r.copyRows(dst.from(i, j), src.from(i, j), rows, cols)
			} else {
				r.transpose(dst.from(i, j), src.from(i, j), rows, cols)
			}
		}
	}
}

func (r *runner) copyRows(dst, src Grid, m, n int) {
	r.tools.Mover(n * r.size).Copy.Call(&micro.Args{A: src.Data, ARow: src.Row, C: dst.Data, CRow: dst.Row, Rows: m, K: n * r.size, Tiles: 1})
}

// transpose copies from contiguous rows to contiguous columns.
func (r *runner) transpose(dst, src Grid, m, n int) {
	element := profiles.F32
	if r.size == 8 {
		element = profiles.F64
	}
	mover, shift := r.tools.Mover(m*r.size), r.size/4+1
	lanes, side := mover.VectorBytes>>shift, 16>>shift
	args := micro.Args{ARow: src.Row, ANext: lanes * src.Row, CRow: dst.Col, CNext: lanes * dst.Row}
	if lanes == 0 || n < side {
		args.A, args.C, args.Rows, args.K = src.Data, dst.Data, m, n
		micro.Portable.Movers[0].Transpose[element].Call(&args)
		return
	}
	// Ragged ends are covered by moving a last block back over what is already done.
	for i, rows := 0, m&^(lanes-1); ; i, rows = m-lanes, lanes {
		for j, cols := 0, n&^(side-1); ; j, cols = n-side, side {
			args.A, args.C, args.K, args.Tiles = src.at(i, j), dst.at(i, j), cols, int(uint32(rows)/uint32(lanes))
			mover.Transpose[element].Call(&args)
			if j+cols == n {
				break
			}
		}
		if i+rows == m {
			return
		}
	}
}
