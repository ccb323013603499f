package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
)

// Widen converts m rows of n values of F16 or BF16 to float32.
func Widen(tools *micro.Tools, format profiles.Type, dst, src Matrix, m, n int) {
	const aheadBytes = 2048
	if n < micro.Granule {
		widenShortRows(tools.Widen[format], dst, src, m, n)
		return
	}
	var args micro.Args
	args.ARow, args.CRow = src.Row, dst.Row
	args.Ahead = aheadBytes
	if 2*n < src.Row { // the values between the rows are of no use
		args.Ahead = schedule.CeilDiv(aheadBytes, 2*n) * src.Row
	}
	for j := 0; j < n; j += args.K {
		args.K = nextPiece(n-j, callValues)
		callRows := 8 * callValues / args.K
		for i := 0; i < m; i += callRows {
			args.A = src.at(i, j)
			args.C = dst.at(i, j)
			args.Rows = min(m-i, callRows)
			tools.Widen[format].Call(&args)
		}
	}
}

// nextPiece returns about the most that a call may take of the values left, so that it leaves a granule or nothing.
func nextPiece(left, most int) int {
	if left < most+micro.Granule {
		return left
	}
	return most
}

// widenShortRows passes rows of less than a granule through buffers of a whole one.
func widenShortRows(routine micro.Routine, dst, src Matrix, m, n int) {
	var narrow [micro.Granule]uint16
	var wide granule
	var args micro.Args
	args.K, args.Rows = micro.Granule, 1
	args.A, args.C = unsafe.Pointer(&narrow), unsafe.Pointer(&wide)
	for i := range m {
		copy(narrow[:], unsafe.Slice((*uint16)(src.at(i, 0)), n))
		routine.Call(&args)
		copy(unsafe.Slice((*float32)(dst.at(i, 0)), n), wide[:])
	}
}

// Narrow rounds float32 values to F16 or BF16.
func Narrow(tools *micro.Tools, format profiles.Type, dst []uint16, src []float32) {
	var args micro.Args
	if len(src) < micro.Granule {
		var wide granule
		var narrow [micro.Granule]uint16
		copy(wide[:], src)
		Narrow(tools, format, narrow[:], wide[:])
		copy(dst, narrow[:])
		return
	}
	for i := 0; i < len(src); i += args.K {
		args.A, args.C = unsafe.Pointer(&src[i]), unsafe.Pointer(&dst[i])
		args.K = nextPiece(len(src)-i, 8*callValues)
		tools.Narrow[format].Call(&args)
	}
}

// widen returns a block of the 16-bit operand as float32. The copy lies as the operand does, so it is packed or
// read in place like any other.
func (r *runner) widen(src Matrix, m, n int, transposed bool) Matrix {
	if transposed {
		return r.widen(src.transposed(), n, m, false).transposed()
	}
	r.tally.add(widenEvent, m*n)
	dst := r.scratch(r.areas.Widened)
	// A row of the copy has room for a granule. So a short row can be read on into the next ones, where there are enough.
	overread := 0
	if n < micro.Granule && src.Row == 2*n {
		overread = max(m-schedule.CeilDiv(micro.Granule, n), 0)
		Widen(r.tools, r.Problem.Type, dst, src, overread, micro.Granule)
	}
	Widen(r.tools, r.Problem.Type, dst.from(overread, 0), src.from(overread, 0), m-overread, n)
	return dst
}
