package engine

import (
	"github.com/autotune/autotune/internal/loops"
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

func (s *Signature) hash() uint64 {
	return uint64(s.C.Height+s.A.Stride<<20)*0x9e3779b97f4a7c15 + uint64(s.C.Width+s.B.Stride<<20)*0xc2b2ae3d27d4eb4f +
		uint64(s.A.Width+s.A.Height+s.C.Stride<<20)*0xd6e8feb86659fd93 + uint64(s.Batch<<8+int(s.Type))*0xa0761d6478bd642f
}

// equal spares the call that == would make.
func (s *Signature) equal(t *Signature) bool {
	return s.A == t.A && s.B == t.B && s.C == t.C && s.Kind == t.Kind
}

// problem describes the call, whose C is not a transposed view.
func (s *Signature) problem() (profiles.Problem, loops.Strides) {
	a, b, c := s.A, s.B, s.C
	_, k := a.Dims()
	p := profiles.Problem{
		M: c.Height, N: c.Width, K: k, Op: s.Op, Type: s.Type,
		TransA: a.Transposed(), TransB: b.Transposed(), BF16Input: s.BF16Input,
		Batch: s.Batch, SharedA: s.SharedA, SharedB: s.SharedB,
	}
	sizes := p.Sizes()
	aliases := func(l view.Layout, size int) bool { return profiles.Aliases(l.Height, l.Pitch()*size) }
	p.Aliased = p.Single().Op == profiles.MatMul && (aliases(a, sizes[0]) || aliases(b, sizes[1]) || aliases(c, sizes[2]))
	return p, loops.Strides{A: a.Pitch(), B: b.Pitch(), C: c.Pitch()}
}

// record counts the call in the record.
func (s *Signature) record() {
	p, strides := s.problem()
	record(p, strides.A, strides.B, strides.C)
}
