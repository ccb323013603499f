package plans

import (
	"unsafe"

	"github.com/autotune/autotune/kernels/internal/micro"
	"github.com/autotune/autotune/profiles"
)

const (
	lineBytes = 64
	// flatDepth is the greatest K at which B is packed to plain rows.
	flatDepth = 32
	// partialBytes bounds the sums that a split along K keeps for a thread before it adds them to C.
	partialBytes = 1 << 20
)

// An Area is a buffer within scratch memory, and the bytes from one of its rows to the next.
type Area struct{ Offset, Row int }

// Scratch lays out the memory that a plan needs.
type Scratch struct {
	// Each thread has these, in its first ThreadBytes.
	PackedA, PackedB, Stage, Carry, Spill, Upcoming Area
	ThreadBytes                                     int
	// FlatB says that B is packed to plain rows, in one go, as it has too few to gain from panels.
	FlatB bool

	// Partials is where the caller keeps RoundChains chains of a split along K.
	Partials    Area
	RoundChains int
	CallerBytes int
}

// reserve adds an area, if it is needed.
func (s *Scratch) reserve(needed bool, rows, rowBytes int) Area {
	if !needed {
		return Area{}
	}
	// An odd number of lines spreads the rows over all cache sets.
	a := Area{s.CallerBytes, (ceilDiv(rowBytes, lineBytes) | 1) * lineBytes}
	s.CallerBytes = int(min(int64(s.CallerBytes)+int64(rows)*int64(a.Row), 1<<30)) // an int may have 32 bits
	return a
}

// ScratchFor lays out the scratch memory of a fitted plan, whose kernel is k.
func ScratchFor(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) (s Scratch) {
	if k.Form == micro.Elementwise {
		return s
	}
	size, chain, kc := ElementBytes(p), k.Chain(), min(plan.KC, p.K)
	staged := plan.Swap && p.M > 1
	if p = Swapped(p, plan.Swap); p.Op == profiles.Weights {
		kc = micro.LayoutOf(p.Type).Padded(kc)
		s.Stage = s.reserve(p.N%micro.PanelCols != 0, plan.MC, micro.PanelCols*size)
	} else {
		s.Stage = s.reserve(staged, plan.MC, plan.NC*size)
	}
	if micro.Quantised(p.Type) {
		s.PackedA = s.reserve(true, plan.MC, kc/len(micro.Block{}.Q)*int(unsafe.Sizeof(micro.Block{})))
		s.Spill = s.reserve(true, 1, micro.SpillBytes)
	} else {
		s.PackedA = s.reserve(plan.PackA, plan.MC, kc*size)
	}
	if s.FlatB = p.K <= flatDepth && p.Op == profiles.MatMul && k.Form == micro.Outer; s.FlatB {
		s.PackedB = s.reserve(plan.PackB, kc, plan.NC*size)
	} else {
		s.PackedB = s.reserve(plan.PackB, plan.NC, kc*size)
	}
	s.Carry = s.reserve(plan.KC < chain, plan.MC, plan.NC*size)
	s.reserve(Streams(p, k, plan), 1, pageBytes) // room to shift the carry
	s.Upcoming = s.reserve(plan.Lookahead, 1, int(unsafe.Sizeof(micro.Upcoming{})))
	s.ThreadBytes = s.CallerBytes

	if plan.Split == profiles.SplitK {
		room := partialBytes * min(plan.Threads, 16)
		s.RoundChains = min(ceilDiv(p.K, chain), max(2, room/(p.M*p.N*size)))
		s.Partials = Area{s.CallerBytes, p.N * size}
		s.CallerBytes += s.RoundChains * p.M * s.Partials.Row
	}
	return s
}

// Streams reports whether the kernel's Shallow routines run a problem, as the loops see it.
func Streams(p profiles.Problem, k *micro.Kernel, plan profiles.Plan) bool {
	return plan.KC == micro.ShallowDepth && p.M <= k.Shallow.Tallest && !plan.PackA && !plan.PackB && !plan.Lookahead
}
