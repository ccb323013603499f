package micro

import "github.com/autotune/autotune/profiles"

// VectorTools are the routines of a matrix and a vector. The portable instruction set has none.
type VectorTools struct {
	// Vector is indexed by element type.
	Vector [profiles.F64 + 1]VectorRoutines
	// Swap exchanges K bytes, whole vectors, of A and C.
	Swap Routine
	// Largest reads K bytes as rows of sixteen 32-bit words, and writes the largest word of each
	// column. It leaves out their top bits.
	Largest Routine
}

// VectorRoutines give the same bits on every instruction set. Their strides may be negative, and they
// change nothing in their Args. A split row is K bytes of whole vectors and Cols elements more.
type VectorRoutines struct {
	// DotRows sets element i of C to Alpha·sum + Beta·C, where sum is the product of row i of A and
	// the contiguous B, added up in 64 bytes of lanes. There are Rows rows of K elements, and Cols is what K
	// leaves over from whole vectors.
	DotRows Routine
	// Mirror is DotRows for a block of a symmetric matrix. In the same pass it adds each row, times
	// Alpha and the row's element of Spill, to the K elements at Carry. Spill has the stride of C.
	Mirror Routine
	// SumRows sets the contiguous C to Beta·C plus Rows split rows of A, each times Alpha and its
	// element of B. Like DotRows, it does not read C if Beta is zero.
	SumRows Routine
	// RankOne adds the contiguous B to Rows split rows of C, times Alpha and the row's element of A. There is one
	// for each size of vector, from the widest down to [LeastVectorBytes], and a row needs the widest that fits in it.
	RankOne [3]Routine
	// Solve sets C = A⁻¹·Alpha·C by substitution, and Multiply sets C = A·Alpha·C. C has Rows split
	// rows, at most [TriangleRows]. A is a lower triangle; if Beta is zero, its diagonal is taken as ones.
	Solve, Multiply Routine
}

// TriangleRows is the size of the largest triangle of [VectorRoutines].
const TriangleRows = 8

// LeastVectorBytes is the size of the narrowest vectors.
const LeastVectorBytes = 16
