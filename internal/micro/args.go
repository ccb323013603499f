// Package micro holds the micro-kernels, the routines that feed them, and the table that lists them.
//
// Every routine takes one [Args]. A micro-kernel computes a run of equal tiles:
//
//	for each of Tiles tiles:
//		sum = the tile at Carry, or zero if Carry is nil
//		for k < K: sum = fma(A[·,k], B[k,·], sum)
//		C = Alpha·sum if Beta is zero, else fma(Alpha, sum, Beta·C)
//		A, B, C and Carry move on by their Next strides
//
// K is at most one chain (see [Family.Chain]), so the order of summation is fixed by the problem
// and not by the tile, the blocking or the instruction set.
//
// A tile need not be a whole number of vectors wide. Its last vector is moved left until it ends at
// the tile's edge, and computes a few columns a second time; with AVX-512 it may be half as wide. A
// tile narrower than one vector uses partial loads and stores. Either way nothing outside the
// operands is touched, so they can be read where they lie.
//
// The table has no build tags: any machine can check any other's plans.
package micro

import (
	"math"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

//go:generate go run -C ../gen . ../micro

// Args is the argument of every routine. Strides are in bytes. A routine may change A, B, C, Carry,
// Tiles, Runs, StepsLeft and NextPanel. The panels of a tile lie PanelCols·BCol apart in B, and CPanel apart in C.
type Args struct {
	A, B, C, Carry unsafe.Pointer
	// Spill is SpillBytes of memory for the sums of a quantised tile, which do not fit in registers.
	Spill unsafe.Pointer

	Rows, Cols, K, Tiles int

	ARow, ACol, ANext   int
	BRow, BCol, BNext   int
	CRow, CPanel, CNext int
	// Runs, if above one, has the Outer form go on to more runs of RunTiles tiles. The Down strides lead from
	// the last tile of one to the first of the next.
	Runs, RunTiles                 int
	ADown, BDown, CDown, CarryDown int
	// CCol is for the Dot form. The others need the rows of C to be contiguous.
	CCol                int
	CarryRow, CarryNext int
	// Ahead is the distance from the streamed operand to the address to prefetch.
	Ahead int
	// AheadA is the same for the first row of A, in the Outer form. It needs an Ahead that is not zero.
	AheadA int
	// PrefetchC, if not zero, asks for each tile of C before its sum begins.
	PrefetchC int

	Alpha, Beta Scalar
	// Scaled may be zero if Alpha is one, which spares the multiplications.
	Scaled Scalar

	// Upcoming, if not nil, has a tile of the Outer form fetch a burst of it every BurstSteps steps.
	// The tile counts in StepsLeft, which must not be positive at the call.
	Upcoming  *Upcoming
	StepsLeft int

	// A chain of a [Winograd] family has Steps, whose pairs are its first Paired terms, and then Rest single terms.
	// BSingles is the bytes from B to the row after the pairs.
	Steps, Paired, Rest, BSingles int
	// Unless Ahead is zero, each of those steps prefetches from a tile's worth of stored panels, which lie PanelBytes
	// apart, and moves NextPanel on by Ahead.
	NextPanel  uintptr
	PanelBytes int
}

// Upcoming is the blocks that come next.
type Upcoming struct{ A, B Region }

// BurstSteps is the number of steps along K from one burst of prefetches to the next.
const BurstSteps = 64

// A Region is rows of memory that will be needed soon. It is only prefetched, so it may run on
// past its operand. The micro-kernels keep their place in it from call to call.
type Region struct {
	// Next is the next line to fetch, and Left the number of lines left in its row.
	Next uintptr
	Left int
	// Width is the number of lines in a row, and Gap the bytes from its end to the next one's start.
	Width, Gap int
	// PerBurst is the number of lines to fetch in each burst.
	PerBurst int
}

// Scalar holds the bits of a float32 or a float64, whichever the routine works on.
type Scalar uint64

// ScalarOf returns x as a Scalar. Both zeros give 0.
func ScalarOf[T float32 | float64](x T) Scalar {
	switch {
	case x == 0:
		return 0
	case unsafe.Sizeof(x) == 4:
		return Scalar(math.Float32bits(float32(x)))
	}
	return Scalar(math.Float64bits(float64(x)))
}

// A Routine is a place in the assembly's jump table or, if negative, a portable routine.
// Zero is none, so that calling one that a table lacks does not run another.
type Routine int16

// Call runs the routine. Assembly is not preempted, so callers keep each call short.
//
//go:noinline // its prologue is where a long loop of calls yields to the garbage collector
func (r Routine) Call(args *Args) {
	if r <= 0 {
		callPortable(r, args)
		return
	}
	callAssembly(int(r), unsafe.Pointer(args))
}

// SmallArgs is the argument of the Small form, which has only what a whole small product needs.
// The fields are as in [Args], but Rows may be any number, and K at least one. A routine may change A,
// C and Rows.
//
// If Cols is the most that the routine serves, and more than one vector, it covers a row of such
// tiles: B and C are at the last, and Back is the bytes from there to the first.
type SmallArgs struct {
	A, B, C                      unsafe.Pointer
	Alpha, Beta, Scaled          Scalar
	Rows, Cols, K                int
	ARow, ACol, BRow, BCol, CRow int
	Back                         int
}

// CallSmall runs a routine of the Small form.
func (r Routine) CallSmall(args *SmallArgs) { callAssembly(int(r), unsafe.Pointer(args)) }

// Tools are the routines of an instruction set that are not micro-kernels.
// Each writes C and, unless it says otherwise, reads A.
type Tools struct {
	// Movers has one for each size of vector, the widest first.
	Movers []Mover
	// Interleave turns K float32 values, a multiple of four, from two rows at A and one at B into K rows of C.
	// It writes them in order, each with a fourth value that means nothing. Only vector instruction sets have it.
	Interleave Routine
	WeightTools
	ElementTools
	VectorTools
	// Peak, by element type, runs K rounds of PeakFMAs independent vector FMAs.
	Peak     [profiles.F64 + 1]Routine
	PeakFMAs int
	// Read loads K bytes, a multiple of 64, from each of four rows.
	Read Routine
}

// A Mover copies with vectors of one size.
type Mover struct {
	VectorBytes int
	// Copy copies Tiles blocks of Rows rows of K bytes. K is at least one vector.
	Copy Routine
	// Transpose, by element type, turns Tiles blocks of one vector's worth of rows, each of K
	// values, into K rows of one vector. K values fill at least 16 bytes.
	Transpose [profiles.F64 + 1]Routine
	// TransposeNarrow is Transpose for two or three float32 values. It reads four from each row.
	TransposeNarrow Routine
}

// Mover returns the widest mover whose vectors fit in so many bytes, or else the portable one, which
// only copies.
func (t *Tools) Mover(bytes int) *Mover {
	for i := range t.Movers {
		if m := &t.Movers[i]; m.VectorBytes <= bytes {
			return m
		}
	}
	return &Portable.Movers[0]
}

const (
	// Granule is the number of values in which the element-wise routines work.
	Granule = 16
	// LeastTransposeBytes is the shortest row that [Mover.Transpose] takes.
	LeastTransposeBytes = 16
	// LeastOverreadRows is the number of shorter rows above which they go to TransposeNarrow and Interleave, which
	// read or write past each.
	LeastOverreadRows = 8
	// ReadBytes is the number of bytes that a step of [Tools.Read] loads.
	ReadBytes = 256
)
