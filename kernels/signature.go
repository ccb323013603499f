package kernels

import (
	"fmt"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/view"
	"github.com/autotune/autotune/profiles"
)

// A signature is all of a call but its addresses and scalars. An engine checks it and plans for it
// once, and then finds the outcome by it.
type signature struct {
	a, b, c view.Layout
	kind    kind
}

type kind struct {
	op        profiles.Op
	typ       profiles.Type
	bf16Input bool
	// These describe a batch.
	sharedA, sharedB bool
	batch            int
}

func (s *signature) hash() uint64 {
	return uint64(s.c.Height+s.a.Stride<<20)*0x9e3779b97f4a7c15 + uint64(s.c.Width+s.b.Stride<<20)*0xc2b2ae3d27d4eb4f +
		uint64(s.a.Width+s.a.Height+s.c.Stride<<20)*0xd6e8feb86659fd93 + uint64(s.kind.batch<<8+int(s.kind.typ))*0xa0761d6478bd642f
}

// equal spares the call that == would make.
func (s *signature) equal(t *signature) bool {
	return s.a == t.a && s.b == t.b && s.c == t.c && s.kind == t.kind
}

func (s *signature) checkSizes() {
	m, k := s.a.Dims()
	depth, n := s.b.Dims()
	if rows, cols := s.c.Dims(); rows != m || cols != n || depth != k {
		panic(fmt.Sprintf("kernels: cannot multiply %d×%d by %d×%d into %d×%d", m, k, depth, n, rows, cols))
	}
}

// problem describes the call, whose C is not a transposed view.
func (s *signature) problem() (profiles.Problem, loops.Strides) {
	a, b, c := s.a, s.b, s.c
	_, k := a.Dims()
	p := profiles.Problem{
		M: c.Height, N: c.Width, K: k, Op: s.kind.op, Type: s.kind.typ,
		TransA: a.Transposed(), TransB: b.Transposed(), BF16Input: s.kind.bf16Input,
		Batch: s.kind.batch, SharedA: s.kind.sharedA, SharedB: s.kind.sharedB,
	}
	_, size := p.Type.Block()
	aliases := func(l view.Layout) bool { return profiles.Aliases(l.Height, l.Pitch()*size) }
	p.Aliased = p.Single().Op == profiles.MatMul && (aliases(a) || aliases(b) || aliases(c))
	return p, loops.Strides{A: a.Pitch(), B: b.Pitch(), C: c.Pitch()}
}

// record counts the call in the record.
func (s *signature) record() {
	p, strides := s.problem()
	record(p, strides.A, strides.B, strides.C)
}
