package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// Widen converts m rows of n values of F16 or BF16 to float32.
func Widen(tools *micro.Tools, format profiles.Type, dst, src Matrix, m, n int) {
	const aheadBytes = 2048
	args := micro.Args{ARow: src.Row, CRow: dst.Row, Ahead: aheadBytes}
	if 2*n < src.Row { // the values between the rows are of no use
		args.Ahead = schedule.CeilDiv(aheadBytes, 2*n) * src.Row
	}
	for j := 0; j < n; j += args.K {
		routine := tools.Widen[format]
		args.K = min(n-j, callValues) &^ (micro.Granule - 1)
		if args.K == 0 {
			routine = micro.Portable.Widen[format]
			args.K = n - j
		}
		callRows := 8 * callValues / args.K
		for i := 0; i < m; i += callRows {
			args.A = src.at(i, j)
			args.C = dst.at(i, j)
			args.Rows = min(m-i, callRows)
			routine.Call(&args)
		}
	}
}

// widen returns a block of the 16-bit operand as float32. The copy lies as the operand does, so it is packed or
// read in place like any other.
func (r *runner) widen(src Matrix, m, n int, transposed bool) Matrix {
	r.tally.add(widenEvent, m*n)
	dst := r.scratch(r.areas.Widened)
	if transposed {
		Widen(r.tools, r.Problem.Type, dst, src.transposed(), n, m)
		return dst.transposed()
	}
	Widen(r.tools, r.Problem.Type, dst, src, m, n)
	return dst
}
