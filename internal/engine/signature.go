package engine

import (
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// A Signature is all of a call but its addresses and scalars. An engine checks it and plans for it
// once, and then finds the outcome by it.
type Signature struct {
	A, B, C view.Layout
	Kind
}

// Kind is what a signature has besides its layouts.
type Kind struct {
	Op        profiles.Op
	Type      profiles.Type
	BF16Input bool
	// These describe a batch.
	SharedA, SharedB bool
	Batch            int
}

// hash multiplies each group of numbers by a large odd constant of its own, so that calls which differ in any one
// spread over the sets of the plan cache.
func (s *Signature) hash() uint64 {
	return uint64(s.C.Height+s.A.Stride<<20)*0x9e3779b97f4a7c15 +
		uint64(s.C.Width+s.B.Stride<<20)*0xc2b2ae3d27d4eb4f +
		uint64(s.A.Width+s.A.Height+s.C.Stride<<20)*0xd6e8feb86659fd93 +
		uint64(s.Batch<<8+int(s.Type))*0xa0761d6478bd642f
}

// equal spares the call that == would make.
func (s *Signature) equal(t *Signature) bool {
	return s.A == t.A && s.B == t.B && s.C == t.C && s.Kind == t.Kind
}

// problem describes the call, whose C is not a transposed view.
func (s *Signature) problem() profiles.Problem {
	_, k := s.A.Dims()
	p := profiles.Problem{
		M: s.C.Height, N: s.C.Width, K: k,
		Op: s.Op, Type: s.Type, BF16Input: s.BF16Input,
		TransA: s.A.Transposed(), TransB: s.B.Transposed(),
		Batch: s.Batch, SharedA: s.SharedA, SharedB: s.SharedB,
	}
	return p.WithStrides(profiles.Strides{s.A.Pitch(), s.B.Pitch(), s.C.Pitch()})
}

func (s *Signature) shape() profiles.Shape {
	return profiles.ShapeOf(s.problem(), s.A.Pitch(), s.B.Pitch(), s.C.Pitch())
}
