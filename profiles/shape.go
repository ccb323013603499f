package profiles

import "fmt"

// A Shape is a problem together with the strides of its operands. Make one with [ShapeOf].
type Shape struct {
	Problem Problem
	Strides Strides
}

// Strides holds the elements from one stored row to the next of A, B and C. It has 0 for an operand
// that is dense, with nothing between its rows.
type Strides [3]int

// ShapeOf returns the shape of a call with the given strides, of which any may be 0 for dense rows.
func ShapeOf(p Problem, strideA, strideB, strideC int) Shape {
	shape := Shape{Problem: p}
	if p.Op.Elementwise() {
		return shape
	}
	for operand, stride := range [3]int{strideA, strideB, strideC} {
		rows, cols := p.Stored(operand)
		if rows > 1 && stride > cols {
			shape.Strides[operand] = stride
		}
	}
	return shape
}

// Stored returns the size of an operand as it lies in memory. The operand is 0 for A, 1 for B and 2 for C.
func (p Problem) Stored(operand int) (rows, cols int) {
	switch {
	case operand == 0 && p.TransA:
		return p.K, p.M
	case operand == 0:
		return p.M, p.K
	case operand == 1 && p.TransB:
		return p.N, p.K
	case operand == 1:
		return p.K, p.N
	}
	return p.M, p.N
}

// Extents holds the numbers in which the shapes of a range may differ.
type Extents [extentCount]int

// The places in [Extents]. The sizes come before the strides.
const (
	ExtentM = iota
	ExtentN
	ExtentK
	ExtentBatch
	ExtentStrideA
	ExtentStrideB
	ExtentStrideC
	extentCount
)

// Extents returns the shape's sizes and strides.
func (s Shape) Extents() Extents {
	p := &s.Problem
	return Extents{p.M, p.N, p.K, p.Batch, s.Strides[0], s.Strides[1], s.Strides[2]}
}

// WithExtents returns the shape with other sizes and strides.
func (s Shape) WithExtents(e Extents) Shape {
	s.Problem.M = e[ExtentM]
	s.Problem.N = e[ExtentN]
	s.Problem.K = e[ExtentK]
	s.Problem.Batch = e[ExtentBatch]
	s.Strides = Strides(e[ExtentStrideA:])
	return s
}

// Kind returns what the shapes of one range have in common: the problem without its sizes, and a stride of 1
// for each operand that is padded.
func (s Shape) Kind() Shape {
	s.Problem = s.Problem.Unsized()
	for operand, stride := range s.Strides {
		s.Strides[operand] = min(stride, 1)
	}
	return s
}

// strideNames are those that BLAS and shape lists use.
var strideNames = [3]string{"lda", "ldb", "ldc"}

// String returns a short label, such as "f32 64x64x64 NT, lda=80".
func (s Shape) String() string { return s.Problem.String() + s.Strides.Suffix() }

// Suffix returns what a label says of the padded operands, such as ", lda=80, ldc=96".
func (s Strides) Suffix() (suffix string) {
	for operand, stride := range s {
		if stride != 0 {
			suffix += fmt.Sprintf(", %s=%d", strideNames[operand], stride)
		}
	}
	return suffix
}
