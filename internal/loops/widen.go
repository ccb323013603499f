package loops

import (
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/profiles"
)

// Widen converts m rows of n values of F16 or BF16 to float32.
func Widen(tools *micro.Tools, format profiles.Type, dst, src Grid, m, n int) {
	const aheadBytes = 2048
	args := micro.Args{ARow: src.Row, CRow: dst.Row, Ahead: aheadBytes}
	if 2*n < src.Row { // the values between the rows are of no use
		args.Ahead = ceilDiv(aheadBytes, 2*n) * src.Row
	}
	for j := 0; j < n; j += args.K {
		routine := tools.Widen[format]
		if args.K = min(n-j, callValues) &^ (micro.Granule - 1); args.K == 0 {
			routine, args.K = micro.Portable.Widen[format], n-j
		}
		for i, most := 0, 8*callValues/args.K; i < m; i += most {
			args.A, args.C, args.Rows = src.at(i, j), dst.at(i, j), min(m-i, most)
			routine.Call(&args)
		}
	}
}

// widen returns a block of the 16-bit operand as float32. The copy lies as the operand does, so it is packed or
// read in place like any other.
func (r *runner) widen(src Grid, m, n int) Grid {
	dst := r.scratch(r.areas.Widened)
	if r.halfTransposed {
		Widen(r.tools, r.format, dst, src.transposed(), n, m)
		return dst.transposed()
	}
	Widen(r.tools, r.format, dst, src, m, n)
	return dst
}
